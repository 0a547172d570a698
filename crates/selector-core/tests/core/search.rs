use selector_core::{Catalogue, Model, Preferences, Query};

use crate::catalogue_of;

fn catalogue() -> Catalogue {
    catalogue_of(&[
        "amazon-bedrock/anthropic.claude-opus-4-1-20250805-v1:0",
        "router/anthropic/claude-opus-5.6",
        "router/acme/m5",
        "router/openai/gpt-5.3",
        "acme/m5",
        "mistral/deepseek-v5",
        "deepseek/deepseek-v4-pro",
        "router/deepseek/deepseek-v4-pro",
        "azure/gpt-5.4-mini",
        "anthropic/claude-opus-4-5-20251101",
        "anthropic/claude-opus-4-5",
        "anthropic/claude-opus-5",
        "anthropic/claude-opus-5-5",
        "anthropic/claude-sonnet-4-6",
        "google/gemini-2.5-pro",
        "google/gemini-3-flash",
        "google/gemini-3.1-pro-preview",
        "google/gemini-3.5-flash-lite",
        "minimax/MiniMax-M2.7",
        "openai/gpt-4.5",
        "openai/gpt-4o",
        "openai/gpt-5.3-codex",
        "openai/gpt-5.4",
        "openai/gpt-5.4-mini",
        "openai/o3",
    ])
    .with_preferences(Preferences {
        default_model: Some("gpt-4o".into()),
        ..Preferences::default()
    })
}

fn find(query: &str) -> Vec<String> {
    let catalogue = catalogue();
    let current = "minimax/MiniMax-M2.7".parse().unwrap();
    let hits = catalogue.search(&Query::new(query), Some(&current));
    hits.into_iter().map(|at| catalogue[at].key().exact()).collect()
}

#[test]
fn the_first_hit_is_what_was_meant() {
    for (query, first) in [
        ("opus", "anthropic/claude-opus-5-5"),
        ("opus 5", "anthropic/claude-opus-5"),
        ("opus55", "anthropic/claude-opus-5-5"),
        ("opus 4 5", "anthropic/claude-opus-4-5"),
        ("5.6 opus", "router/anthropic/claude-opus-5.6"),
        ("bedrock opus", "amazon-bedrock/anthropic.claude-opus-4-1-20250805-v1:0"),
        ("gpt 5.4", "openai/gpt-5.4"),
        ("gpt 5.3", "router/openai/gpt-5.3"),
        ("MINI 5.4 gpt", "openai/gpt-5.4-mini"),
        ("gptmini", "openai/gpt-5.4-mini"),
        ("azure/gpt-5.4-mini", "azure/gpt-5.4-mini"),
        ("gemini flash", "google/gemini-3-flash"),
        ("gemini pro", "google/gemini-3.1-pro-preview"),
        ("minimaxm27", "minimax/MiniMax-M2.7"),
        ("deepseek", "deepseek/deepseek-v4-pro"),
        ("deepseek pro", "deepseek/deepseek-v4-pro"),
        ("azure/gpt-5.4-mini:high", "azure/gpt-5.4-mini"),
        ("acme 5", "acme/m5"),
        ("def", "openai/gpt-4o"),
    ] {
        assert_eq!(find(query).first().map(String::as_str), Some(first), "{query}");
    }
}

#[test]
fn one_slip_of_any_kind_is_forgiven() {
    for query in ["snonet", "sonet", "sonnnet", "sonnwt", "osnnet 4.6", "snt"] {
        assert_eq!(find(query), ["anthropic/claude-sonnet-4-6"], "{query}");
    }
    assert_eq!(find("gtp4o"), ["openai/gpt-4o"]);
}

#[test]
fn junk_is_left_out() {
    assert_eq!(find("o3"), ["openai/o3"]);
    assert_eq!(find("gpt 4.5"), ["openai/gpt-4.5"]);
    assert!(find("sonnet 9").is_empty() && find("xyzzy").is_empty());
}

#[test]
fn no_query_lists_current_then_default_then_by_provider() {
    assert_eq!(find("")[..3], ["minimax/MiniMax-M2.7", "openai/gpt-4o", "acme/m5"]);
    assert_eq!(find("").len(), catalogue().len());
}

#[test]
fn matches_are_located_for_highlighting() {
    let found = Query::new("anth opus55").highlights(&Model::new("anthropic", "claude-opus-5-5"));
    assert_eq!(found.id, [7..11, 12..13, 14..15]);
    assert_eq!(found.provider.first(), Some(&(0..4)));
}
