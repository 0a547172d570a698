//! The broker: who answers a process's spawns, and who is told of its runs.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_channel::{Receiver, Sender};
use parking_lot::Mutex;
use selector_core::{Refusal, RunId, SpawnSelectionProvider};
use subagents::Manager;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::accounts::Claim;
use crate::operator::{AskOperator, FrontEnds};
use crate::outbox::Outbox;
use crate::protocol::Reply;
use crate::{Accounts, Carrier, News, Operator, Order, Rules, RunNews, Uplink, User};

/// How long withdrawn questions get to be recorded when the process ends.
const LAST_WRITES: Duration = Duration::from_millis(500);

/// Decides and counts one process's spawns, whichever way they come in. Clones are the same broker.
#[derive(Clone)]
pub struct Broker(pub(crate) Arc<State>);

/// How a [`Broker`] is connected.
pub struct Wiring {
    /// Where runs are recorded.
    pub accounts: Accounts,
    /// Whose rules apply.
    pub user: Arc<dyn User>,
    /// Where the operator is asked about runs that others carry out.
    pub operator: Operator,
    /// The console or root above this process. The console itself has none.
    pub uplink: Option<Uplink>,
    /// Whether the console is told of runs. A root always is.
    pub reports_to_console: bool,
    /// Who carries out the runs that [`Broker::ask`] approves.
    pub carrier: Carrier,
    /// The folder of a run that names none.
    pub dir: PathBuf,
}

pub(crate) struct State {
    pub wiring: Wiring,
    pub manager: OnceLock<Manager>,
    pub front_ends: FrontEnds,
    screen: OnceLock<Sender<News>>,
    /// The connections on which other processes' runs take orders.
    pub reporters: Mutex<HashMap<RunId, Outbox>>,
    /// What withdraws each open question of a hosted run.
    pub asking: Mutex<HashMap<RunId, CancellationToken>>,
    /// The hosted runs that end with this process.
    pub claims: Mutex<HashMap<RunId, Claim>>,
    /// Held from a question's arrival until it is in the operator's queue, to keep their order.
    pub turnstile: tokio::sync::Mutex<()>,
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
}

impl Broker {
    /// A broker with no runs yet.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn new(wiring: Wiring) -> Self {
        let orders = wiring.uplink.as_ref().map(Uplink::orders);
        let broker = Self(Arc::new(State {
            wiring,
            manager: OnceLock::new(),
            front_ends: FrontEnds::default(),
            screen: OnceLock::new(),
            reporters: Mutex::default(),
            asking: Mutex::default(),
            claims: Mutex::default(),
            turnstile: tokio::sync::Mutex::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }));
        if let Some(orders) = orders {
            let obey = broker.clone().obey(orders);
            tokio::spawn(broker.0.closing.clone().run_until_cancelled_owned(obey));
        }
        broker
    }

    async fn obey(self, orders: Receiver<(RunId, Order)>) {
        while let Ok((run, order)) = orders.recv().await {
            if let Err(refusal) = self.order(&run, order).await {
                tracing::warn!(%run, %refusal, "an order was not carried out");
            }
        }
    }

    /// The accounts.
    pub fn accounts(&self) -> &Accounts {
        &self.0.wiring.accounts
    }

    /// The line to the root, if this process is under one.
    pub(crate) fn root(&self) -> Option<&Uplink> {
        self.0.wiring.uplink.as_ref().filter(|uplink| uplink.parent().is_some())
    }

    /// Who answers a spawn: the root if there is one, and else the policy and then the operator.
    pub fn provider(&self, rules: &Rules, operator: Operator) -> Arc<dyn SpawnSelectionProvider> {
        match self.root() {
            Some(root) => Arc::new(root.clone()),
            None => Arc::new(rules.policy.clone().or_ask(self.operator(operator, rules.popup))),
        }
    }

    pub(crate) fn operator(&self, operator: Operator, may_pop_up: bool) -> AskOperator {
        AskOperator {
            user: Arc::clone(&self.0.wiring.user),
            front_ends: self.0.front_ends.clone(),
            console: self.0.wiring.uplink.clone(),
            operator,
            may_pop_up,
        }
    }

    /// Reports `manager`'s runs, passes orders on to them, and lets descendants join them.
    pub fn attach(&self, manager: &Manager) {
        self.0.manager.get_or_init(|| manager.clone());
        if tracing::enabled!(tracing::Level::INFO) {
            self.0.tasks.spawn(crate::log::follow(manager.subscribe()));
        }
        if self.reporting_line().is_some() {
            let (broker, events) = (self.clone(), manager.subscribe());
            self.0.tasks.spawn(async move {
                while let Some(event) = events.next().await {
                    broker.publish(event.into());
                }
            });
        }
    }

    /// The news for this process's screen, from now on. There is one screen.
    pub fn watch(&self) -> Receiver<News> {
        let (sender, news) = async_channel::unbounded();
        self.0.screen.get_or_init(|| sender);
        self.live_in_hosts().into_iter().for_each(|news| self.show(News::Run(news)));
        news
    }

    pub(crate) fn show(&self, news: News) {
        self.0.screen.get().map(|screen| screen.try_send(news));
    }

    fn reporting_line(&self) -> Option<&Uplink> {
        let Wiring { uplink, reports_to_console, .. } = &self.0.wiring;
        self.root().or(uplink.as_ref().filter(|_| *reports_to_console))
    }

    pub(crate) fn publish(&self, news: RunNews) {
        self.0.front_ends.publish(&news.event);
        self.reporting_line().inspect(|uplink| uplink.report(news.clone()));
        self.show(News::Run(news));
    }

    /// Gives `run` the operator's order, wherever it is carried out.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the order may have been given.
    pub async fn order(&self, run: &RunId, order: Order) -> Result<(), Refusal> {
        if let Some(handle) = self.0.manager.get().and_then(|manager| manager.find(run)) {
            match order {
                Order::Stop => handle.stop(),
                // A run that has given its last answer has nobody to read it.
                Order::Steer(message) => drop(handle.steer(message)),
            }
            return Ok(());
        }
        let reporter = self.0.reporters.lock().get(run).cloned();
        let tell = |reply: Reply| {
            if let Some(outbox) = &reporter {
                outbox.send(&reply.about(run));
            }
        };
        if matches!(order, Order::Stop) {
            tell(Reply::Stop { message: crate::hosted::STOPPED.into() });
        }
        let is_noted = self.order_hosted(run, order.clone()).await?;
        match order {
            _ if !is_noted && reporter.is_none() => {
                return Err(crate::protocol::bad_message(format!("there is no live run {run}")));
            }
            Order::Steer(message) if !is_noted => tell(Reply::Steer { message }),
            _ => {}
        }
        Ok(())
    }

    /// Stops every run that ends with this process, and lets the last records and reports go out.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the runs read as interrupted once the process has ended.
    pub async fn shut_down(&self) {
        if let Some(manager) = self.0.manager.get() {
            manager.shutdown().await;
        }
        self.0.closing.cancel();
        self.0.tasks.close();
        let last_writes = async {
            self.0.tasks.wait().await;
            self.interrupt_claimed().await;
        };
        let _ = tokio::time::timeout(LAST_WRITES, last_writes).await;
        if let Some(uplink) = &self.0.wiring.uplink {
            uplink.close().await;
        }
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Broker").field(&self.0.wiring).finish()
    }
}

impl fmt::Debug for Wiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wiring")
            .field("operator", &self.operator)
            .field("carrier", &self.carrier)
            .finish_non_exhaustive()
    }
}
