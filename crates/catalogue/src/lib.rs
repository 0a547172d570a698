//! The models that spawngate knows, with their levels, limits and prices.
//!
//! A snapshot ships in the binary. [`refresh`] stores a newer copy, made from a file in the format
//! of models.dev. Nothing here uses the network.
//!
//! ```
//! let known = catalogue::KnownModels::shipped();
//! let haiku = known.by_maker("us.anthropic.claude-haiku-4-5-20251001-v1:0").unwrap();
//! assert_eq!(haiku.model.provider, "anthropic");
//! assert_eq!(haiku.model.cost.unwrap().output, 5.0);
//! ```

mod facts;
mod known;
mod list;
pub mod models_dev;
pub mod pi;
mod refresh;
mod table;

pub use facts::{Control, Facts};
pub use known::{KnownModels, LazyModels, MAKERS};
pub use list::{ListError, parse_list};
pub use refresh::{RefreshError, Refreshed, refresh};
