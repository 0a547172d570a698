//! Where the money went.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rusqlite::{Connection, params};
use selector_core::ModelKey;
use serde::Serialize;

use super::database::{AccountsError, Fault};
use super::row::{Row, signed};
use super::spend::{Day, start_of_quarter};
use super::{Accounts, Claims};

const WIDEST_ZONE_GAP_MS: u64 = 26 * 3_600_000;

/// What the rows of a report stand for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Grouping {
    Day,
    Project,
    Host,
    Agent,
    Model,
}

/// What some runs have used.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    /// The sum of the known costs.
    pub usd: f64,
    /// Whether the true sum is higher, because a price or some tokens are not known.
    pub has_unknown: bool,
    /// An estimate of what the same tokens would have cost on the models that were proposed.
    pub usd_as_proposed: f64,
    /// Input tokens, cached or not.
    pub input: u64,
    /// Output tokens.
    pub output: u64,
    /// How many of the runs used another pair than the chosen one.
    pub mismatches: u64,
    /// How many of them nobody was asked about.
    pub ungated: u64,
}

/// The totals of one day, project, host, agent type or model.
#[derive(Clone, Debug, Serialize)]
pub struct ReportRow {
    /// Which one.
    pub key: String,
    /// Its totals.
    #[serde(flatten)]
    pub totals: Totals,
}

/// What was spent, in all and in parts.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The sum of the rows.
    pub total: Totals,
    /// Days in order, or anything else with the dearest first.
    pub rows: Vec<ReportRow>,
}

impl Accounts {
    /// What was spent from `since` on, which is in milliseconds since 1970.
    pub fn report(&self, since: u64, by: Grouping) -> Result<Report, AccountsError> {
        let groups = self.read(|db| {
            let mut groups = spend_by(db, since, by)?;
            count_marks(db, since, by, &mut groups)?;
            note_interrupted(db, self.claims(), since, by, &mut groups)?;
            Ok(groups)
        })?;
        let mut rows: Vec<_> =
            groups.into_iter().map(|(key, totals)| ReportRow { key, totals }).collect();
        rows.sort_by(|a, b| a.key.cmp(&b.key));
        if by != Grouping::Day {
            rows.sort_by(|a, b| b.totals.usd.total_cmp(&a.totals.usd));
        }
        let total =
            rows.iter().map(|row| &row.totals).fold(Totals::default(), |sum, part| Totals {
                usd: sum.usd + part.usd,
                has_unknown: sum.has_unknown || part.has_unknown,
                usd_as_proposed: sum.usd_as_proposed + part.usd_as_proposed,
                input: sum.input.saturating_add(part.input),
                output: sum.output.saturating_add(part.output),
                mismatches: sum.mismatches + part.mismatches,
                ungated: sum.ungated + part.ungated,
            });
        Ok(Report { total, rows })
    }
}

/// The sums are made here, because SQLite would sort all the rows to group them.
fn spend_by(db: &Connection, since: u64, by: Grouping) -> Result<HashMap<String, Totals>, Fault> {
    let mut query = db.prepare(&format!(
        "SELECT {}, usd, has_unknown, usd_as_proposed, input, output, at FROM spend WHERE day >= ? AND at >= ?",
        <&str>::from(by)
    ))?;
    // A row's `day` is that of its writer's zone.
    let earliest = Day::of(db, since.saturating_sub(WIDEST_ZONE_GAP_MS))?;
    let mut rows = query.query(params![earliest.date, signed(since)])?;
    let mut groups = HashMap::<String, Totals>::new();
    let mut dates = HashMap::new();
    while let Some(row) = rows.next()? {
        let mut key: String = row.get(0)?;
        if by == Grouping::Day {
            let at = row.get::<_, i64>(6)?.unsigned_abs();
            key = match dates.entry((key, start_of_quarter(at))) {
                Entry::Occupied(date) => String::clone(date.get()),
                Entry::Vacant(date) => date.insert(Day::of(db, at)?.date).clone(),
            };
        }
        let totals = groups.entry(key).or_default();
        totals.usd += row.get::<_, f64>(1)?;
        totals.has_unknown |= row.get::<_, bool>(2)?;
        totals.usd_as_proposed += row.get::<_, f64>(3)?;
        totals.input = totals.input.saturating_add(row.get::<_, i64>(4)?.unsigned_abs());
        totals.output = totals.output.saturating_add(row.get::<_, i64>(5)?.unsigned_abs());
    }
    Ok(groups)
}

fn count_marks(
    db: &Connection,
    since: u64,
    by: Grouping,
    groups: &mut HashMap<String, Totals>,
) -> Result<(), Fault> {
    let column = match by {
        Grouping::Day => "''",
        Grouping::Model => {
            "coalesce((SELECT min(model) FROM spend WHERE day = date(created_at / 1000, 'unixepoch', 'localtime') AND run = id), model, '')"
        }
        by => by.into(),
    };
    let mut query = db.prepare(&format!(
        "SELECT {column}, created_at, mismatch, ungated FROM runs
         WHERE (mismatch OR ungated) AND created_at >= ?"
    ))?;
    let mut rows = query.query([signed(since)])?;
    while let Some(row) = rows.next()? {
        let day = Day::of(db, row.get::<_, i64>(1)?.unsigned_abs())?.date;
        let totals = groups.entry(if by == Grouping::Day { day } else { row.get(0)? }).or_default();
        totals.mismatches += u64::from(row.get::<_, bool>(2)?);
        totals.ungated += u64::from(row.get::<_, bool>(3)?);
    }
    Ok(())
}

/// A run whose process was killed may have had a request in flight, which nobody counted.
fn note_interrupted(
    db: &Connection,
    claims: &Claims,
    since: u64,
    by: Grouping,
    groups: &mut HashMap<String, Totals>,
) -> Result<(), Fault> {
    let clause = "WHERE stage != 'finished' AND stage = 'started' AND updated_at >= ?";
    for row in Row::select(db, clause, [signed(since)])?.into_iter().flatten() {
        let record = &row.record;
        if record.ran.is_empty() || !row.is_abandoned(claims) {
            continue;
        }
        let key = match by {
            Grouping::Day => Day::of(db, row.updated_at)?.date,
            Grouping::Project => record.dir.to_string_lossy().into(),
            Grouping::Host => record.host.to_string(),
            Grouping::Agent => record.agent.to_string(),
            Grouping::Model => record.model.as_ref().map(ModelKey::exact).unwrap_or_default(),
        };
        groups.entry(key).or_default().has_unknown = true;
    }
    Ok(())
}
