//! One place that decides and counts every spawn, whichever way it comes in.
//!
//! The console's socket, a root's socket, `serve`, `ask` and the hooks are all transports in front
//! of a [`Broker`]. It applies the [`User`]'s policy and limits, asks the [`Operator`], and keeps
//! the record in the [`Accounts`] that all of the user's processes share.
//!
//! ```
//! use std::sync::Arc;
//!
//! use broker::protocol::{Accepts, Ending};
//! use broker::{Accounts, Broker, Carrier, Clearance, ModelReply, Operator, Question, Rules, Wiring};
//! use selector_core::{Catalogue, Model, Policy, SelectionRequest};
//! use subagents::Usage;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let state = tempfile::tempdir()?;
//! let rules = Rules { policy: Policy::default().with_answer("lab/small:off"), ..Rules::default() };
//! let broker = Broker::new(Wiring {
//!     accounts: Accounts::new(state.path()),
//!     user: Arc::new(rules),
//!     operator: Operator::AtConsole,
//!     uplink: None,
//!     reports_to_console: false,
//!     carrier: Carrier::Client,
//!     dir: ".".into(),
//! });
//!
//! let models = Catalogue::new([Model::new("lab", "small").with_price(1.0, 5.0)]);
//! let request = SelectionRequest::new("find the handlers", models);
//! let run = request.run.clone();
//! broker.ask(Question { request, accepts: Accepts::Stop.into(), unattended: true }).await?;
//!
//! assert!(matches!(broker.check(&run).await?, Clearance::Proceed { .. }));
//! broker.count(&run, vec![ModelReply::new(Usage::new(1_000_000, 0))]).await?;
//! broker.end(&run, Ending::Completed, None).await?;
//! assert_eq!(broker.accounts().record(&run)?.and_then(|record| record.cost), Some(1.0));
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | gate a run that someone else carries out | [`Broker::ask`], [`Broker::check`], [`Broker::count`], [`Broker::end`], [`Session`] |
//! | gate a manager's own runs | [`Broker::provider`], [`Broker::oversight`], [`Broker::attach`], [`Accounts`] as its store |
//! | speak to other processes | [`Broker::serve`], [`Listener`], [`Uplink`], [`protocol`] |
//! | look back | [`Accounts::trees`], [`Accounts::report`] |

mod accounts;
mod address;
mod broker;
mod client;
mod frames;
mod hosted;
mod log;
mod news;
mod operator;
mod outbox;
mod oversight;
pub mod protocol;
mod server;
mod uplink;
mod user;

pub use accounts::{
    Accounts, AccountsError, Bounds, Carrier, Grouping, Kept, Listing, Report, ReportRow, Totals,
    TreeFilter,
};
pub use address::{Listener, is_listening};
pub use broker::{Broker, Wiring};
pub use hosted::{Clearance, ModelReply, Question, Session};
pub use news::{News, Order, RunNews};
pub use operator::{Operator, Venues};
pub use server::{HostEvents, Peer};
pub use uplink::Uplink;
pub use user::{Rules, User};
