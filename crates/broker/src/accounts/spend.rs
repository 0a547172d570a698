//! Booking what runs use, and the running totals that limits go by.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use subagents::{Record, Spend, Usage};

use super::database::Fault;
use super::row::{Row, signed};

/// Tokens that a run used on one model, and their cost if that is known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Booking<'a> {
    pub model: &'a str,
    pub usage: Usage,
    pub cost: Option<f64>,
    /// When, in milliseconds since 1970.
    pub at: u64,
}

/// Every time zone's midnight falls on a quarter of an hour.
const QUARTER_SECONDS: i64 = 900;

/// A local day.
pub(super) struct Day {
    /// Such as `2026-01-31`.
    pub date: String,
    /// In seconds since 1970.
    start: i64,
}

impl Day {
    /// The day of a time in milliseconds since 1970.
    ///
    /// SQLite asks the C library, which reads one zone's file. jiff would first list them all.
    pub fn of(db: &Connection, at: u64) -> Result<Self, Fault> {
        let mut query = db.prepare_cached(
            "SELECT date(?1, 'unixepoch', 'localtime'),
                    unixepoch(?1, 'unixepoch', 'localtime', 'start of day', 'utc')",
        )?;
        let read = |row: &rusqlite::Row<'_>| Ok(Self { date: row.get(0)?, start: row.get(1)? });
        Ok(query.query_row([seconds(at)], read)?)
    }
}

/// SQLite's calendar ends with the year 9999.
fn seconds(at: u64) -> i64 {
    (signed(at) / 1000).min(250_000_000_000)
}

pub(super) fn start_of_quarter(at: u64) -> i64 {
    seconds(at) / QUARTER_SECONDS * QUARTER_SECONDS
}

/// A day's total is kept by the quarter of an hour, since processes may be in different zones.
fn account_from(second: i64) -> String {
    format!("from {second:012}")
}

/// The USD that has been spent since local midnight.
pub(super) fn spent_today(db: &Connection) -> Result<f64, Fault> {
    let midnight = account_from(Day::of(db, Record::now())?.start);
    let mut query =
        db.prepare_cached("SELECT total(usd) FROM totals WHERE account BETWEEN ? AND 'from ~'")?;
    Ok(query.query_row([midnight], |row| row.get(0))?)
}

pub(crate) fn book(db: &Connection, row: &Row, booking: Booking<'_>) -> Result<(), Fault> {
    let Booking { model, usage, cost, at } = booking;
    if usage.total() == 0 && cost.is_none_or(|usd| usd == 0.0) && !usage.lower_bound {
        return Ok(());
    }
    let record = &row.record;
    let day = Day::of(db, at)?;
    let usd = cost.unwrap_or(0.0);
    let has_unknown = cost.is_none() || usage.lower_bound;
    let proposed_price = record.proposed_price.as_deref().filter(|_| cost.is_some());
    let as_proposed = proposed_price.map(|price| usage.cost(*price));
    db.prepare_cached(
        "INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET
             (at, input, output, usd, has_unknown, usd_as_proposed) =
             (?7, input + ?8, output + ?9, usd + ?10, has_unknown OR ?11, usd_as_proposed + ?12)",
    )?
    .execute(params![
        day.date,
        record.id.as_str(),
        model,
        record.host.as_str(),
        record.agent.as_str(),
        record.dir.to_string_lossy(),
        signed(at),
        signed(usage.input),
        signed(usage.output),
        usd,
        has_unknown,
        as_proposed.unwrap_or(usd),
    ])?;
    let mut add = db.prepare_cached(
        "INSERT INTO totals (account, usd, has_unknown) VALUES (?, ?, ?)
         ON CONFLICT DO UPDATE SET usd = usd + ?2, has_unknown = has_unknown OR ?3",
    )?;
    for account in [&row.account, &account_from(start_of_quarter(at).max(day.start))] {
        add.execute(params![account, usd, has_unknown])?;
    }
    Ok(())
}

pub(super) fn spent(db: &Connection, account: &str) -> Result<Spend, Fault> {
    let mut query = db.prepare_cached("SELECT usd, has_unknown FROM totals WHERE account = ?")?;
    let read = |row: &rusqlite::Row<'_>| Ok(Spend { usd: row.get(0)?, has_unknown: row.get(1)? });
    Ok(query.query_row([account], read).optional()?.unwrap_or_default())
}

pub(super) fn count_start(db: &Connection, account: &str) -> Result<(), Fault> {
    let nth: i64 = db
        .prepare_cached(
            "INSERT INTO totals (account, starts) VALUES (?, 1)
             ON CONFLICT DO UPDATE SET starts = starts + 1 RETURNING starts",
        )?
        .query_row([account], |row| row.get(0))?;
    db.prepare_cached("INSERT INTO starts VALUES (?, ?, ?)")?.execute(params![
        account,
        signed(Record::now()),
        nth
    ])?;
    Ok(())
}

/// How many of `account`'s runs have started in the last `window`.
pub(super) fn starts_within(
    db: &Connection,
    account: &str,
    window: Duration,
) -> Result<usize, Fault> {
    let window = u64::try_from(window.as_millis()).unwrap_or(u64::MAX);
    let count: Option<u32> = db
        .prepare_cached(
            "SELECT totals.starts - nth + 1 FROM starts JOIN totals USING (account)
             WHERE account = ? AND at > ? ORDER BY at, nth LIMIT 1",
        )?
        .query_row(params![account, signed(Record::now().saturating_sub(window))], |row| row.get(0))
        .optional()?;
    Ok(count.unwrap_or(0) as usize)
}
