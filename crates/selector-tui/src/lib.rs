//! The form in which an operator chooses a subagent's model and thinking level.
//!
//! If your program has no terminal interface of its own, let the ready chooser borrow the
//! terminal whenever there is something to ask:
//!
//! ```no_run
//! use selector_core::{Catalogue, Level, Model, Root, SelectionRequest, Verdict};
//! use selector_tui::TerminalChooser;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), selector_core::Refusal> {
//! let root = Root::with(TerminalChooser::default().start());
//! let catalogue = Catalogue::new([Model::new("lab", "small").with_levels([Level::Low])]);
//! match root.gate().ask(SelectionRequest::new("find the handlers", catalogue)).await? {
//!     Verdict::Approved(approval) => println!("run on {}", approval.pair()),
//!     Verdict::Cancelled => println!("not now"),
//! }
//! # Ok(()) }
//! ```
//!
//! If it has a ratatui interface, give your events to a [`FormQueue`] and draw it where you like.
//! Beneath that are [`Form`], the pure state of one question, and [`FormView`], its widget.
//! [`Keymap`] and [`Theme`] change the keys and the colours.

mod form;
mod keymap;
mod modes;
mod queue;
mod screen;
mod terminal_chooser;
mod text_field;
mod theme;
pub mod units;
mod view;

pub use form::{Form, Outcome, Tab};
pub use keymap::{Action, Key, Keymap, KeymapError};
pub use queue::FormQueue;
pub use screen::Screen;
pub use terminal_chooser::TerminalChooser;
pub use text_field::TextField;
pub use theme::Theme;
pub use view::FormView;
