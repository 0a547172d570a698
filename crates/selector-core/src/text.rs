//! Text from users, models and servers, made fit for a terminal.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const CUT_MARK: char = '…';

/// One line of untrusted text that cannot act on a terminal.
///
/// Line breaks and tabs become spaces. Other control characters and bidirectional overrides
/// become `�`, so that the reader sees that something was there.
///
/// ```
/// # use selector_core::SafeText;
/// assert_eq!(SafeText::new("a\nb\x1b[2J").as_str(), "a b�[2J");
/// assert_eq!(SafeText::new("find the handlers").fit(8), "find th…");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct SafeText(String);

impl SafeText {
    /// Longer text is cut on a grapheme and ends in `…`.
    pub const MAX_BYTES: usize = 4096;

    /// Makes `raw` safe.
    pub fn new(raw: impl AsRef<str>) -> Self {
        let raw = raw.as_ref();
        // Cleaning never shrinks text to less than a third, so the rest would be cut anyway.
        let raw = &raw[..raw.floor_char_boundary(4 * Self::MAX_BYTES)];
        let mut text = replace_hazards(raw, |_| false).into_owned();
        if text.len() > Self::MAX_BYTES {
            text = cut(&text, Self::MAX_BYTES - CUT_MARK.len_utf8(), str::len);
        }
        Self(text)
    }

    /// Makes a whole document safe. It is not cut, and keeps its line breaks and tabs.
    pub fn document(raw: &str) -> String {
        replace_hazards(&raw.replace("\r\n", "\n"), |c| matches!(c, '\n' | '\t')).into_owned()
    }

    /// Whether a terminal would act on `c` rather than show it.
    pub fn is_hazard(c: char) -> bool {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether there is no text.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text within `columns` terminal cells, cut on a grapheme and marked if it is wider.
    pub fn fit(&self, columns: usize) -> Cow<'_, str> {
        match columns {
            _ if self.0.width() <= columns => Cow::Borrowed(&self.0),
            0 => Cow::Borrowed(""),
            _ => Cow::Owned(cut(&self.0, columns - 1, str::width)),
        }
    }
}

fn replace_hazards(raw: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let must_go = |c| SafeText::is_hazard(c) && !keep(c);
    if !raw.contains(must_go) {
        return Cow::Borrowed(raw);
    }
    let stand_in = |c: char| if c.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER };
    raw.chars().map(|c| if must_go(c) { stand_in(c) } else { c }).collect()
}

/// The graphemes of `text` that fit in `room`, and the mark.
fn cut(text: &str, room: usize, size: impl Fn(&str) -> usize) -> String {
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += size(grapheme);
        used <= room
    };
    let mut kept: String = text.graphemes(true).take_while(fits).collect();
    kept.push(CUT_MARK);
    kept
}

impl fmt::Display for SafeText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl From<&str> for SafeText {
    fn from(raw: &str) -> Self {
        Self::new(raw)
    }
}

impl From<String> for SafeText {
    fn from(raw: String) -> Self {
        Self::new(raw)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escapes_and_bidi_overrides_become_visible_marks() {
        let text = SafeText::new("\x1b]0;x\x07 \u{9b}2J \u{202e}gpj.exe");
        assert_eq!(text.as_str(), "�]0;x� �2J �gpj.exe");
    }

    #[test]
    fn a_cut_never_splits_a_grapheme() {
        assert_eq!(SafeText::new("e\u{301}e\u{301}e\u{301}").fit(2), "e\u{301}…");
        assert_eq!(SafeText::new("日本語").fit(4), "日…");
    }

    #[test]
    fn endless_text_is_cut_and_marked() {
        let text = SafeText::new("\u{2028}".repeat(100_000));
        assert!(text.as_str().len() <= SafeText::MAX_BYTES && text.as_str().ends_with('…'));
    }

    #[test]
    fn text_from_another_process_is_cleaned_too() {
        let text: SafeText = serde_json::from_str(r#""a\u001bb""#).unwrap();
        assert_eq!(text.as_str(), "a�b");
    }

    #[test]
    fn a_document_keeps_its_layout() {
        assert_eq!(SafeText::document("a\r\n\tb\rc\x1b"), "a\n\tb c�");
    }

    proptest! {
        #[test]
        fn any_text_is_harmless_and_fits(raw in any::<Vec<char>>(), columns in 0usize..40) {
            let text = SafeText::new(String::from_iter(raw));
            prop_assert!(!text.as_str().contains(SafeText::is_hazard));
            prop_assert!(text.fit(columns).width() <= columns);
        }
    }
}
