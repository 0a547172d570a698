//! The limits that hold across processes: a session's spawns and cost, and a day's cost.

use std::time::Duration;

use rusqlite::Connection;
use selector_core::{Catalogue, Needs, Refusal, RefusalKind, SelectionRequest};
use subagents::Limits;

use super::claim::Claims;
use super::database::Fault;
use super::row::{Carrier, Row, Stage};
use super::spend;

/// A session has no end that we are sure to see, so `max_spawns` counts over this long.
const SPAWN_WINDOW: Duration = Duration::from_hours(1);

/// The user's limits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    /// Those on a tree, which hold for a session too.
    pub limits: Limits,
    /// The USD at which none of the user's processes starts another spawn or request that day.
    pub max_daily_cost: Option<f64>,
}

impl Row {
    /// A manager holds a tree of its own to its limits, but cannot see the rest of a session.
    fn counts_against_a_session(&self) -> bool {
        self.carrier != Carrier::Manager || self.record.session.is_some()
    }
}

impl Bounds {
    /// The models of `offered` that a budget, if there is one, can count when `host` runs them.
    pub fn countable(&self, offered: &Catalogue, host: &str) -> Catalogue {
        let has_budget = self.limits.max_cost.or(self.max_daily_cost).is_some();
        // A plain command's tokens are never seen, so a price would be of no use.
        offered.suited_to(Needs::default().with_price(has_budget && host != "exec"))
    }

    /// The USD that is left of the tightest budget over `row`, or a refusal if one is spent.
    pub(crate) fn left_for(
        &self,
        db: &Connection,
        row: &Row,
    ) -> Result<Result<Option<f64>, Refusal>, Fault> {
        let session_limit = self.limits.max_cost.filter(|_| row.counts_against_a_session());
        let mut budgets = Vec::new();
        if let Some(max) = session_limit {
            budgets.push((max, spend::spent(db, &row.account)?.usd, "this session", "max_cost"));
        }
        if let Some(max) = self.max_daily_cost {
            budgets.push((max, spend::spent_today(db)?, "today's work", "max_daily_cost"));
        }
        let mut left = None::<f64>;
        for (max, spent, who, setting) in budgets {
            if spent >= max {
                let message =
                    format!("{who} has spent ${spent:.4} of its ${max}; raise {setting} to go on");
                return Ok(Err(Refusal::new(RefusalKind::LimitReached, message)));
            }
            left = Some(left.map_or(max - spent, |left| left.min(max - spent)));
        }
        Ok(Ok(left))
    }

    /// Lets `row` go to the gate with one of its session's spawns, and tells `request` what it
    /// may cost. The caller stores the row.
    pub(crate) fn admit(
        &self,
        db: &Connection,
        claims: &Claims,
        row: &mut Row,
        request: &mut SelectionRequest,
    ) -> Result<Result<(), Refusal>, Fault> {
        let left = match self.left_for(db, row)? {
            Ok(left) => left,
            Err(refusal) => return Ok(Err(refusal)),
        };
        request.catalogue = self.countable(&request.catalogue, request.host.as_str());
        request.budget_left = left.into_iter().chain(request.budget_left).reduce(f64::min);
        if !row.counts_against_a_session() {
            return Ok(Ok(()));
        }
        let spent = spend::spent(db, &row.account)?;
        request.spent =
            request.spent.or((spent.usd > 0.0 && !spent.has_unknown).then_some(spent.usd));
        if row.record.model.is_some() || row.stage == Stage::Reserved {
            // It has been counted before, perhaps by its own process on the way to its root.
            return Ok(Ok(()));
        }
        let started = spend::starts_within(db, &row.account, SPAWN_WINDOW)?;
        let reserved = reservations(db, claims, &row.account)?;
        Ok(self.limits.check_spawns(started + reserved).inspect(|()| row.stage = Stage::Reserved))
    }
}

/// How many of `account`'s runs hold a spawn. One whose process was killed has given it back.
fn reservations(db: &Connection, claims: &Claims, account: &str) -> Result<usize, Fault> {
    let mut query = db.prepare_cached(
        "SELECT id FROM runs WHERE account = ? AND stage = 'reserved' AND stage != 'finished'",
    )?;
    let ids = query.query_map([account], |row| row.get::<_, String>(0))?;
    let ids = ids.collect::<Result<Vec<_>, _>>()?;
    Ok(ids.iter().filter_map(|id| id.parse().ok()).filter(|id| claims.is_taken(id)).count())
}
