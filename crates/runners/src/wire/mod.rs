//! Talking to model servers.
//!
//! An [`Exchange`] sends one [`Request`] to a [`Target`], which is a model at an [`Endpoint`]. It
//! does the HTTP itself, and reads usage, errors and the model's name from each event. rig only
//! frames the events, and turns a history into a body and events into a turn. None of its types is
//! stored. It is given no level, cap or provider of its own to judge, so its list of models
//! decides only details of form, such as whether Kimi gets its reasoning back.

mod api;
mod codec;
mod dialect;
mod endpoint;
mod events;
mod exchange;
mod failure;
mod history;
mod http;
mod images;
mod report;
mod target;
mod think_tags;
mod thinking;

pub use api::Api;
pub(crate) use codec::warm_up;
pub(crate) use dialect::Dialect;
pub(crate) use endpoint::Endpoint;
pub(crate) use exchange::{Exchange, Progress, Reply};
pub(crate) use failure::{Failure, FailureKind, tells_of_overflow};
pub use http::{DownloadError, download};
pub(crate) use http::{parse_url, read_list};
pub(crate) use images::ImageLimits;
pub(crate) use report::Report;
pub(crate) use target::{Cap, Optional, Profile, Request, Target};
