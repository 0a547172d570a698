use crate::{Host, nested_request};

#[test]
fn each_tab_at_each_size() {
    for (width, height) in [(100, 30), (80, 24), (40, 12)] {
        let mut host = Host::new(width, height);
        let _callers = ["find the auth handlers", "list the routes", "read the tests"]
            .map(|description| host.ask(nested_request(description)));
        for (tab, keys) in [
            ("model", "down enter"),
            ("thinking", "enter"),
            ("submit", "ctrl+o"),
            ("details", "esc"),
        ] {
            insta::assert_snapshot!(format!("{tab}_{width}x{height}"), host.screen());
            host.press(keys);
        }
    }
}
