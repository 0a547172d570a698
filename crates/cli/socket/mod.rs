//! Asking across processes, on a Unix socket. `docs/protocol.md` describes the messages.

mod address;
mod console;
mod peer;
mod protocol;
mod root;
mod uplink;

pub use console::{ConsoleSocket, is_listening};
pub use root::RootSocket;
pub use uplink::Uplink;
