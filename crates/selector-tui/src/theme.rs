//! The styles of the form. Every state also has a word or a mark, so none depends on them.

use ratatui::style::Style;

/// The styles of the form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    /// The title and the open tab.
    pub heading: Style,
    /// The row under the cursor.
    pub cursor: Style,
    /// The letters that a search matched.
    pub matched: Style,
    /// Labels and hints.
    pub muted: Style,
    /// What is missing or amiss.
    pub warning: Style,
}

impl Theme {
    /// No colour at all.
    pub const PLAIN: Self = Self {
        heading: Style::new().bold(),
        cursor: Style::new().bold(),
        matched: Style::new().underlined(),
        muted: Style::new().dim(),
        warning: Style::new().bold(),
    };

    /// The terminal's own colours, of those that read on any background.
    pub const ADAPTIVE: Self = Self {
        cursor: Style::new().bold().magenta(),
        warning: Style::new().bold().red(),
        ..Self::PLAIN
    };

    /// For a dark background.
    pub const DARK: Self = Self {
        cursor: Style::new().bold().light_cyan(),
        warning: Style::new().bold().light_yellow(),
        ..Self::PLAIN
    };

    /// For a light background.
    pub const LIGHT: Self = Self { cursor: Style::new().bold().blue(), ..Self::ADAPTIVE };

    /// This theme, or [`Theme::PLAIN`] if `NO_COLOR` is set.
    #[must_use]
    pub fn unless_no_color(self) -> Self {
        if std::env::var_os("NO_COLOR").is_some_and(|v| !v.is_empty()) { Self::PLAIN } else { self }
    }
}

impl Default for Theme {
    fn default() -> Self {
        Self::ADAPTIVE.unless_no_color()
    }
}
