-- Every run. The record is the truth; the other columns are there to be searched.
CREATE TABLE runs (
    number      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    parent      TEXT,
    -- What the run counts against: its session, or else its tree.
    account     TEXT NOT NULL,
    -- Who would know that it has ended: 'manager', 'client' or 'host'.
    carrier     TEXT NOT NULL,
    -- 'asking', 'reserved', 'started' or 'finished'.
    stage       TEXT NOT NULL,
    host        TEXT NOT NULL,
    agent       TEXT NOT NULL,
    project     TEXT NOT NULL,
    model       TEXT,
    thinking    TEXT,
    by_operator INTEGER NOT NULL,
    mismatch    INTEGER NOT NULL,
    ungated     INTEGER NOT NULL,
    cost        REAL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    -- What is needed to hold and price the run, and is no part of its record, as JSON.
    control     TEXT NOT NULL,
    record      TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX live_runs ON runs (account, stage) WHERE stage != 'finished';
CREATE INDEX chosen_runs ON runs (host, created_at) WHERE by_operator;
CREATE INDEX costed_runs ON runs (agent, host, created_at) WHERE stage = 'finished' AND cost > 0;
CREATE INDEX marked_runs ON runs (created_at) WHERE mismatch OR ungated;

-- The files of runs that have not finished, in case they never do.
CREATE TABLE touches (run TEXT NOT NULL, touch TEXT NOT NULL) STRICT;
CREATE INDEX touches_by_run ON touches (run);

-- What each run used on each local day.
CREATE TABLE spend (
    day              TEXT NOT NULL,
    run              TEXT NOT NULL,
    model            TEXT NOT NULL,
    host             TEXT NOT NULL,
    agent            TEXT NOT NULL,
    project          TEXT NOT NULL,
    at               INTEGER NOT NULL,
    input            INTEGER NOT NULL,
    output           INTEGER NOT NULL,
    usd              REAL NOT NULL,
    has_unknown      INTEGER NOT NULL,
    -- What the same tokens cost on the proposed model, or else the same as `usd`.
    usd_as_proposed  REAL NOT NULL,
    PRIMARY KEY (day, run, model)
) STRICT, WITHOUT ROWID;

-- Running totals for sessions, trees and quarters of an hour, so that a check costs the same however much is stored.
CREATE TABLE totals (
    account     TEXT PRIMARY KEY,
    usd         REAL NOT NULL DEFAULT 0,
    has_unknown INTEGER NOT NULL DEFAULT 0,
    starts      INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- When each account's nth run started, so that counting the last hour's takes one look-up.
CREATE TABLE starts (
    account TEXT NOT NULL,
    at      INTEGER NOT NULL,
    nth     INTEGER NOT NULL,
    PRIMARY KEY (account, at, nth)
) STRICT, WITHOUT ROWID;

-- Named values: what hosts note between events, the requests counted so far, imported journals.
CREATE TABLE notes (
    scope TEXT NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (scope, name)
) STRICT, WITHOUT ROWID;

PRAGMA user_version = 1;
