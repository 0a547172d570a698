use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use proptest::prelude::*;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::widgets::StatefulWidget;
use selector_core::{Catalogue, Level, Model, PromptPreview, SafeText};
use selector_tui::{Form, FormView, Keymap, Outcome, Tab, Theme};
use unicode_width::UnicodeWidthStr;

use crate::{Host, key, nested_request};

#[test]
fn at_every_size_the_cursor_shows_and_the_choice_is_kept() {
    let mut host = Host::new(80, 24);
    let mut caller = host.ask(nested_request("task"));
    host.press("enter enter tab up");
    for (width, height) in (0..45).flat_map(|width| (0..14).map(move |height| (width, height))) {
        host.terminal.backend_mut().resize(width, height);
        let row = host.cursor_row();
        assert!(width < 8 || height == 0 || row.contains("tiny"), "{width}x{height}: {row}");
    }
    host.press("shift+tab y");
    assert_eq!(caller.answer().unwrap(), "lab/big-2:high");
}

fn text() -> impl Strategy<Value = String> {
    "([a-c1-3 /.-]|日本|e\u{301}|👩‍👩‍👧|\u{202e}|\x1b\\[2J|\n|İ|\\PC){1,40}"
}

fn event() -> impl Strategy<Value = Event> {
    let keys = "enter enter enter y a tab shift+tab up down pageup pagedown left backspace ctrl+s ctrl+o ctrl+p ctrl+u";
    prop_oneof![
        8 => prop::sample::select(keys.split(' ').collect::<Vec<_>>()).prop_map(key),
        1 => any::<char>().prop_map(|c| Event::Key(KeyCode::Char(c).into())),
        1 => text().prop_map(Event::Paste),
    ]
}

proptest! {
    #[test]
    fn no_size_text_or_keys_panic_overflow_or_submit_unconfirmed(
        names in prop::collection::vec((text(), text()), 1..6),
        prose in text(),
        steps in prop::collection::vec((event(), 0u16..110, 0u16..32, 0u64..200), 0..30),
    ) {
        let models = names.iter().map(|(provider, id)| {
            Model::new(provider, id).with_levels([Level::Low, Level::AUTO]).with_price(1e9, 0.001)
        });
        let mut request = nested_request(&prose);
        request.catalogue = Catalogue::new(models);
        request.prompt = PromptPreview::new(&prose);
        request.notice = Some(prose.into());
        let waiting = [&request.clone()];
        let mut form = Form::new(request);
        let (keymap, mut now) = (Keymap::default(), Instant::now());
        let mut confirmed_on = Vec::new();

        for (event, width, height, pause) in steps {
            let area = Rect::new(1, 1, width, height);
            let mut buffer = Buffer::filled(Rect::new(0, 0, width + 2, height + 2), Cell::new("#"));
            FormView::new(&keymap, &Theme::DARK).waiting(&waiting, 1).render(area, &mut buffer, &mut form);
            for position in buffer.area.positions() {
                let symbol = buffer[position].symbol();
                prop_assert!(!symbol.contains(SafeText::is_hazard));
                if area.contains(position) {
                    prop_assert!(usize::from(position.x) + symbol.width() <= area.right().into());
                } else {
                    prop_assert_eq!(symbol, "#");
                }
            }
            prop_assert!(form.cursor_position().is_none_or(|cursor| area.contains(cursor)));

            now += Duration::from_millis(pause);
            let tab = form.tab();
            if event == key("enter") {
                confirmed_on.push(tab);
            }
            if let Some(Outcome::Submit(pair) | Outcome::SubmitListed(pair)) = form.handle(&event, &keymap, now) {
                prop_assert!(tab == Tab::Submit && event.is_key());
                prop_assert!(confirmed_on.contains(&Tab::Model) && confirmed_on.contains(&Tab::Thinking));
                prop_assert!(form.request().catalogue.offers(&pair));
            }
        }
    }
}
