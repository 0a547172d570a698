//! An agent file reads the same with either line end, or is refused by name.
#![no_main]

use std::path::Path;

use subagents::Agent;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parse = |text: &str| Agent::parse(text, Path::new("a.md"));
    let read = parse(text);
    if let Err(error) = &read {
        assert!(error.to_string().starts_with("a.md:"));
    }
    if !text.contains('\r') {
        assert_eq!(read, parse(&text.replace('\n', "\r\n")));
    }
});
