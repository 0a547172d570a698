//! Holding a manager's runs to the limits that other processes share.

use selector_core::{Refusal, SelectionRequest, async_trait};
use subagents::{Oversight, Record};

use crate::accounts::Row;
use crate::{Bounds, Broker, Carrier};

/// What [`Broker::oversight`] gives.
#[derive(Debug)]
struct SharedLimits {
    broker: Broker,
    bounds: Bounds,
}

impl Broker {
    /// Holds a manager's runs to their session's limits, the day's budget, and the root's budget.
    pub fn oversight(&self, bounds: Bounds) -> impl Oversight + use<> {
        SharedLimits { broker: self.clone(), bounds }
    }
}

#[async_trait]
impl Oversight for SharedLimits {
    async fn admit(&self, run: &Record, request: &mut SelectionRequest) -> Result<(), Refusal> {
        if run.session.is_none() && self.bounds.max_daily_cost.is_none() {
            return Ok(());
        }
        let (bounds, id, asked) = (self.bounds, run.id.clone(), request.clone());
        let admit = move |accounts: &crate::Accounts| {
            accounts.catch_up()?;
            accounts.write(|db| {
                let mut request = asked.clone();
                // A descendant in another process may keep its record in other accounts.
                let Some(mut row) = Row::load(db, &id)? else { return Ok(Ok(request)) };
                let admitted = bounds.admit(db, accounts.claims(), &mut row, &mut request)?;
                row.store(db)?;
                Ok(admitted.map(|()| request))
            })
        };
        *request = self.broker.accounts().off_thread(admit).await??;
        Ok(())
    }

    async fn before_request(&self, run: &Record) -> Result<(), Refusal> {
        if self.bounds.max_daily_cost.is_some() || run.session.is_some() {
            self.broker.accounts().read(|db| {
                let stored = Row::load(db, &run.id)?;
                let row = stored.map_or_else(|| Row::new(db, run.clone(), Carrier::Manager), Ok)?;
                self.bounds.left_for(db, &row)
            })??;
        }
        match self.broker.root() {
            Some(root) => root.check_with_root(run).await,
            None => Ok(()),
        }
    }
}
