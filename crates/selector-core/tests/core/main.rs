//! The crate's rules, as an embedder meets them.
#![expect(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod chooser;
mod gate;
mod policy;
mod search;
mod spec;

use selector_core::{Catalogue, Level, Model, Pair, SelectionRequest};

fn catalogue() -> Catalogue {
    Catalogue::new([
        Model::new("lab", "small").with_levels([Level::Off, Level::Low, Level::High]),
        Model::new("lab", "big").with_levels([Level::Low, Level::High, Level::Max, Level::AUTO]),
        Model::new("lab", "plain"),
    ])
}

fn request(description: &str) -> SelectionRequest {
    SelectionRequest::new(description, catalogue())
}

fn pair(spec: &str) -> Pair {
    let (model, thinking) = spec.rsplit_once(':').unwrap();
    Pair { model: model.parse().unwrap(), thinking: thinking.parse().unwrap() }
}

/// A catalogue of `provider/id` names, each with the levels `off` and `low`.
fn catalogue_of(names: &[&str]) -> Catalogue {
    Catalogue::new(names.iter().map(|name| {
        let (provider, id) = name.split_once('/').unwrap();
        Model::new(provider, id).with_levels([Level::Off, Level::Low])
    }))
}
