//! Keeping provider keys out of what is stored, shown or sent to a model.

use std::fmt;

/// The variables that hold keys, and their values.
#[derive(Default)]
pub(crate) struct Secrets {
    variables: Vec<String>,
    values: Vec<String>,
}

/// A shorter value is a placeholder such as `ollama`. Hiding it in files would garble them.
const SHORTEST_REAL_KEY: usize = 12;

impl Secrets {
    /// Every variable that is named like a key, for a program whose providers are not known here.
    pub fn in_environment() -> Self {
        let mut secrets = Self::default();
        std::env::vars_os()
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|name| name.ends_with("_KEY") || name.ends_with("_TOKEN"))
            .for_each(|name| secrets.add_variable(&name));
        secrets
    }

    pub fn add_variable(&mut self, name: &str) {
        self.variables.push(name.to_owned());
        self.values.extend(variable(name));
    }

    pub fn add_value(&mut self, value: &str) {
        self.values.push(value.to_owned());
    }

    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// For a server's or library's error, which may quote the request.
    pub fn hide_in_error(&self, text: String) -> String {
        self.hide(text, 4)
    }

    /// For a tool's output.
    pub fn hide_in_content(&self, text: String) -> String {
        self.hide(text, SHORTEST_REAL_KEY)
    }

    fn hide(&self, text: String, shortest: usize) -> String {
        let keys = self.values.iter().filter(|key| key.len() >= shortest);
        keys.fold(
            text,
            |text, key| if text.contains(key) { text.replace(key, "[key hidden]") } else { text },
        )
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.variables).finish()
    }
}

/// The value of an environment variable. A blank one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
