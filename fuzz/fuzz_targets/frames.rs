//! Whatever reads as a frame can be sent on, as one line that reads again.
#![no_main]

#[allow(dead_code)]
#[path = "../../crates/cli/socket/protocol.rs"]
mod protocol;

fn check<M: serde::Serialize + serde::de::DeserializeOwned>(line: &str) {
    if let Ok(message) = protocol::decode::<M>(line) {
        let again = String::from_utf8(protocol::encode(&message).unwrap()).unwrap();
        assert_eq!(again.matches('\n').count(), 1);
        assert!(protocol::decode::<M>(&again).is_ok());
    }
}

libfuzzer_sys::fuzz_target!(|line: &str| {
    check::<protocol::FromClient>(line);
    check::<protocol::FromServer>(line);
});
