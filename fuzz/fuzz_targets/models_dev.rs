//! Whatever reads as a catalogue, in our format or models.dev's, gives models that a file can hold.
#![no_main]

use selector_core::{Model, Strict};
use subagents::Usage;

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Ok(listed) = catalogue::parse_list(json) else { return };
    for model in listed.iter().map(|model| Model::clone(model)) {
        let written = serde_json::to_string(&model).unwrap();
        assert_eq!(serde_json::from_str::<Strict<Model>>(&written).unwrap().0, model);
        assert!(model.key().answers_as(&model.id));
        model.key().answers_as(model.name.as_deref().unwrap_or_default());
        let usage = Usage::new(u64::MAX, 1).with_cache(1, 1);
        assert!(model.cost.is_none_or(|price| usage.cost(price) >= 0.0));
    }
});
