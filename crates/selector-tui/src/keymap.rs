//! Which key does what.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use selector_core::SafeText;
use serde::Deserialize;

/// Something that a key can do in the form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Confirms the row and advances. On the Submit tab it submits, unless the key is held.
    Confirm,
    /// Submits, on the Submit tab.
    Submit,
    /// Submits, and gives the same pair to the waiting requests on screen.
    SubmitListed,
    /// Cancels this request.
    Cancel,
    /// Cancels this request and all that wait.
    CancelAll,
    /// Opens the next tab.
    NextTab,
    /// Opens the previous tab.
    PreviousTab,
    /// Moves up a row.
    Up,
    /// Moves down a row.
    Down,
    /// Moves up a page.
    PageUp,
    /// Moves down a page.
    PageDown,
    /// Switches between all and scoped models.
    ToggleScope,
    /// Shows or hides the prompt and the other details in full.
    Details,
    /// Fills in the next preset.
    NextPreset,
}

/// A key with its modifiers, written like `ctrl+s`, `shift+tab`, `f2` or `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

/// Why keys cannot be bound as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeymapError {
    /// The text names no key.
    #[error("`{0}` is not a key; write one like `ctrl+s`, `alt+j`, `shift+tab`, `f2` or `y`")]
    UnknownKey(SafeText),
    /// One key would do two things.
    #[error("`{0}` is bound to both {1:?} and {2:?}")]
    Conflict(Key, Action, Action),
    /// An action could not be reached.
    #[error("{0:?} needs a key that does not type into the search box")]
    Unreachable(Action),
}

const NAMES: [(&str, KeyCode); 14] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

const MODIFIERS: [(&str, KeyModifiers); 3] = [
    ("ctrl+", KeyModifiers::CONTROL),
    ("alt+", KeyModifiers::ALT),
    ("shift+", KeyModifiers::SHIFT),
];

impl Key {
    /// Ctrl and a letter.
    pub const fn ctrl(letter: char) -> Self {
        Self { code: KeyCode::Char(letter), modifiers: KeyModifiers::CONTROL }
    }

    const fn plain(code: KeyCode) -> Self {
        Self { code, modifiers: KeyModifiers::NONE }
    }

    pub(crate) fn types_text(self) -> bool {
        matches!(self.code, KeyCode::Char(_)) && (self.modifiers - KeyModifiers::SHIFT).is_empty()
    }
}

impl From<KeyEvent> for Key {
    fn from(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        let shifted = |code| Self { code, modifiers: modifiers | KeyModifiers::SHIFT };
        match code {
            KeyCode::BackTab => shifted(KeyCode::Tab),
            KeyCode::Char(c) if c.is_ascii_uppercase() => {
                shifted(KeyCode::Char(c.to_ascii_lowercase()))
            }
            _ => Self { code, modifiers },
        }
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}

impl FromStr for Key {
    type Err = KeymapError;

    fn from_str(text: &str) -> Result<Self, KeymapError> {
        let lower = text.trim().to_lowercase();
        let (mut name, mut modifiers) = (lower.as_str(), KeyModifiers::NONE);
        while let Some((rest, modifier)) =
            MODIFIERS.iter().find_map(|&(prefix, m)| Some((name.strip_prefix(prefix)?, m)))
        {
            (name, modifiers) = (rest, modifiers | modifier);
        }
        let named = NAMES.iter().find(|(known, _)| *known == name).map(|&(_, code)| code);
        let function = || name.strip_prefix('f')?.parse().ok().map(KeyCode::F);
        let letter = || name.parse().ok().filter(|&c| !SafeText::is_hazard(c)).map(KeyCode::Char);
        let code = named.or_else(function).or_else(letter);
        code.map(|code| Self { code, modifiers })
            .ok_or_else(|| KeymapError::UnknownKey(text.into()))
    }
}

impl TryFrom<String> for Key {
    type Error = KeymapError;

    fn try_from(text: String) -> Result<Self, KeymapError> {
        text.parse()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (prefix, _) in MODIFIERS.iter().filter(|(_, m)| self.modifiers.contains(*m)) {
            f.write_str(prefix)?;
        }
        match NAMES.iter().find(|(_, code)| *code == self.code) {
            Some((name, _)) => f.write_str(name),
            None => f.write_str(&self.code.to_string().to_lowercase()),
        }
    }
}

/// The keys of the form. A key that types text acts only where there is no search box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keymap(Vec<(Action, Key)>);

impl Default for Keymap {
    fn default() -> Self {
        Self(vec![
            (Action::Confirm, Key::plain(KeyCode::Enter)),
            (Action::Confirm, Key::ctrl('j')),
            (Action::Submit, Key::plain(KeyCode::Char('y'))),
            (Action::SubmitListed, Key::plain(KeyCode::Char('a'))),
            (Action::Cancel, Key::plain(KeyCode::Esc)),
            (Action::Cancel, Key::ctrl('c')),
            (Action::CancelAll, Key::ctrl('x')),
            (Action::NextTab, Key::plain(KeyCode::Tab)),
            (Action::PreviousTab, Key { code: KeyCode::Tab, modifiers: KeyModifiers::SHIFT }),
            (Action::Up, Key::plain(KeyCode::Up)),
            (Action::Down, Key::plain(KeyCode::Down)),
            (Action::PageUp, Key::plain(KeyCode::PageUp)),
            (Action::PageDown, Key::plain(KeyCode::PageDown)),
            (Action::ToggleScope, Key::ctrl('s')),
            // Some terminals and multiplexers keep Ctrl+S for themselves.
            (Action::ToggleScope, Key::ctrl('t')),
            (Action::Details, Key::ctrl('o')),
            (Action::NextPreset, Key::ctrl('p')),
        ])
    }
}

impl Keymap {
    /// This keymap with the keys of some actions replaced.
    pub fn rebind(
        mut self,
        bindings: impl IntoIterator<Item = (Action, Vec<Key>)>,
    ) -> Result<Self, KeymapError> {
        for (action, keys) in bindings {
            let beside_search = !matches!(action, Action::Submit | Action::SubmitListed);
            if beside_search && keys.iter().all(|key| key.types_text()) {
                return Err(KeymapError::Unreachable(action));
            }
            self.0.retain(|&(bound, _)| bound != action);
            self.0.extend(keys.into_iter().map(|key| (action, key)));
        }
        let conflict = self.0.iter().find_map(|&(action, key)| {
            let first = self.action(key).filter(|&first| first != action)?;
            Some(KeymapError::Conflict(key, first, action))
        });
        conflict.map_or(Ok(self), Err)
    }

    /// What `key` does.
    pub fn action(&self, key: Key) -> Option<Action> {
        self.0.iter().find(|&&(_, bound)| bound == key).map(|&(action, _)| action)
    }

    /// The keys of `action`, the main one first.
    pub fn keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.0.iter().filter(move |&&(bound, _)| bound == action).map(|&(_, key)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rebind(action: Action, key: &str) -> Result<Keymap, KeymapError> {
        Keymap::default().rebind([(action, vec![key.parse()?])])
    }

    #[test]
    fn keys_read_as_they_are_shown() {
        for name in ["ctrl+s", "shift+tab", "ctrl+alt+f2", "y", "space", "+"] {
            assert_eq!(name.to_uppercase().parse::<Key>().unwrap().to_string(), name);
        }
        assert_eq!(Key::from(KeyEvent::from(KeyCode::BackTab)).to_string(), "shift+tab");
    }

    #[test]
    fn a_binding_that_would_trap_the_operator_is_refused() {
        assert!(matches!(rebind(Action::Cancel, "hyper+q"), Err(KeymapError::UnknownKey(_))));
        assert_eq!(rebind(Action::Cancel, "q"), Err(KeymapError::Unreachable(Action::Cancel)));
        assert!(matches!(rebind(Action::Down, "enter"), Err(KeymapError::Conflict(..))));
    }
}
