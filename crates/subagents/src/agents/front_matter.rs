//! Splitting an agent file into its keys and its body.
//!
//! Real agent files are often not YAML: `description: Use when: tests fail` is common. So each
//! top-level key is taken apart here, and only quoted, listed and block values go to a YAML parser.

use serde::de::DeserializeOwned;

/// Generated descriptions hold example dialogues, whose lines look like keys.
const EXAMPLE_LABELS: [&str; 5] = ["example", "examples", "context", "user", "assistant"];

/// One top-level key, and its value with any continuation lines.
#[derive(Debug)]
pub(super) struct Entry<'a> {
    pub line: usize,
    pub key: &'a str,
    value: String,
}

/// A line number, and what is wrong there.
pub(super) type Fault = (usize, String);

pub(super) fn split(text: &str) -> Result<(Vec<Entry<'_>>, String), Fault> {
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let (start, first) = lines.find(|(_, line)| !line.trim().is_empty()).unwrap_or((1, ""));
    if first.trim() != "---" {
        return Err((
            start,
            "an agent file starts with front matter between two `---` lines".into(),
        ));
    }
    let mut entries: Vec<Entry> = Vec::new();
    while let Some((number, line)) = lines.next() {
        if line.trim_end() == "---" {
            let body: Vec<_> = lines.map(|(_, line)| line).collect();
            return Ok((entries, body.join("\n").trim().to_owned()));
        }
        let in_description =
            entries.last().is_some_and(|entry| entry.key.eq_ignore_ascii_case("description"));
        let is_prose = |key: &str| {
            in_description && EXAMPLE_LABELS.iter().any(|label| label.eq_ignore_ascii_case(key))
        };
        match (key_and_value(line).filter(|(key, _)| !is_prose(key)), entries.last_mut()) {
            (Some((key, value)), _) => {
                entries.push(Entry { line: number, key, value: value.into() });
            }
            _ if line.starts_with('#') => {}
            (None, Some(entry)) => entry.value.extend(["\n", line]),
            (None, None) if line.trim().is_empty() => {}
            (None, None) => return Err((number, "expected `key: value`, not indented".into())),
        }
    }
    Err((start, "the front matter is never closed by a `---` line".into()))
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    is_word.then_some((key, value))
}

impl Entry<'_> {
    /// Whether the key has no value.
    pub fn is_blank(&self) -> bool {
        matches!(self.plain().as_str(), "" | "null" | "~")
    }

    /// The keys on this entry's continuation lines, which may have been indented by mistake.
    pub fn inner_keys(&self) -> impl Iterator<Item = &str> {
        let lines =
            self.value.lines().skip(1).filter(|_| !self.starts_with(&['"', '\'', '|', '>']));
        lines.filter_map(|line| Some(key_and_value(line.trim_start())?.0))
    }

    /// Free text, in which an unquoted `#` or `:` is just text.
    pub fn prose(&self) -> String {
        let quoted = self.starts_with(&['"', '\'', '|', '>']).then(|| self.yaml::<String>().ok());
        let text = quoted.flatten().unwrap_or_else(|| self.value.clone());
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn word(&self) -> Result<String, String> {
        if self.starts_with(&['"', '\'', '|', '>']) {
            return self.yaml::<String>().map(|word| word.trim().to_owned());
        }
        Ok(self.plain())
    }

    /// A comma string, an inline list or a block list.
    pub fn list(&self) -> Result<Vec<String>, String> {
        if self.starts_with(&['[', '-']) {
            return self.yaml();
        }
        let text = self.word()?;
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        Ok(items.map(String::from).collect())
    }

    pub fn flag(&self) -> Result<bool, String> {
        match self.word()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            other => Err(format!("expected true or false, not `{other}`")),
        }
    }

    fn starts_with(&self, marks: &[char]) -> bool {
        self.plain().starts_with(marks)
    }

    /// The value on one line, without comments.
    fn plain(&self) -> String {
        let words = self
            .value
            .lines()
            .flat_map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')));
        words.collect::<Vec<_>>().join(" ")
    }

    fn yaml<T: DeserializeOwned>(&self) -> Result<T, String> {
        #[derive(serde::Deserialize)]
        struct Document<T> {
            value: T,
        }
        let document = format!("value: {}", self.value.replace('\t', "  "));
        match serde_saphyr::from_str::<Document<T>>(&document) {
            Ok(document) => Ok(document.value),
            Err(_) => Err(format!(
                "`{}` is not a well-formed value; check its quotes and brackets",
                self.plain()
            )),
        }
    }
}
