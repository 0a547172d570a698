//! The settings screen. It edits a draft of one layer, and writes only on Save.

mod draft;
mod picker;

use crossterm::event::{Event, KeyCode};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::widgets::{Paragraph, Wrap};
use selector_core::{Catalogue, SafeText};
use selector_tui::{Key, Screen, TextField};

use self::draft::Draft;
use self::picker::{Picked, Picker};
use super::{draw_field, first_row, fitted};
use crate::app::App;
use crate::exit::Exit;
use crate::output;
use crate::settings::Setting;
use crate::signals::Termination;

const MAX_VALUE_BYTES: usize = 32 << 10;

enum Editor {
    Text(TextField),
    Models(Box<Picker>),
}

struct SettingsScreen<'a> {
    app: &'a App,
    catalogue: Catalogue,
    draft: Draft<'a>,
    cursor: usize,
    editor: Option<Editor>,
    problem: Option<String>,
}

pub async fn open(app: &App, in_project: bool) -> anyhow::Result<Exit> {
    let available = app.providers().await?.catalogue().clone();
    let catalogue = if available.is_empty() { app.every_known_model() } else { available };
    let mut state = SettingsScreen {
        app,
        catalogue,
        draft: Draft::new(app, in_project),
        cursor: 0,
        editor: None,
        problem: None,
    };
    let mut termination = Termination::listen()?;
    let mut screen = Screen::open()?;
    let exit = loop {
        screen.draw(|frame| state.draw(frame))?;
        let event = tokio::select! {
            event = screen.event() => event?,
            () = termination.requested() => break Exit::CANCELLED,
        };
        if let Some(exit) = state.handle(&event) {
            break exit;
        }
    };
    drop(screen);
    output::note(if exit == Exit::DONE {
        format!("saved {}", state.draft.file())
    } else {
        "nothing was saved".to_owned()
    });
    Ok(exit)
}

impl SettingsScreen<'_> {
    fn setting(&self) -> &'static Setting {
        self.draft.settings()[self.cursor]
    }

    fn handle(&mut self, event: &Event) -> Option<Exit> {
        let key = event.as_key_press_event();
        if key.map(Key::from) == Some(Key::ctrl('c')) {
            return Some(Exit::CANCELLED);
        }
        if key.is_some() {
            self.problem = None;
        }
        if self.editor.is_some() {
            self.edit(event, key.map(|key| key.code));
            return None;
        }
        let (setting, count) = (self.setting(), self.draft.settings().len());
        let outcome = match key?.code {
            KeyCode::Esc => return Some(Exit::CANCELLED),
            KeyCode::Char('s') => match self.draft.save() {
                Ok(()) => return Some(Exit::DONE),
                failed => failed,
            },
            KeyCode::Up | KeyCode::Down => {
                self.cursor =
                    (self.cursor + if key?.code == KeyCode::Up { count - 1 } else { 1 }) % count;
                Ok(())
            }
            KeyCode::Tab => {
                self.draft.other_layer().map(|other| (self.draft, self.cursor) = (other, 0))
            }
            KeyCode::Char('i') => self.draft.set(setting, None),
            KeyCode::Char('r') => {
                self.draft.set(setting, Some(setting.default).filter(|text| !text.is_empty()))
            }
            KeyCode::Enter => Draft::check_editable(setting)
                .map(|()| self.editor = Some(self.editor_for(setting))),
            _ => Ok(()),
        };
        self.problem = outcome.err().map(|error| format!("{error:#}"));
        None
    }

    fn editor_for(&self, setting: &Setting) -> Editor {
        let value = self.draft.value(setting).0;
        match setting.key {
            "scoped_models" => {
                let patterns = value.and_then(|value| value.try_into().ok()).unwrap_or_default();
                Editor::Models(Box::new(Picker::new(self.catalogue.clone(), Some(patterns))))
            }
            "default_model" => Editor::Models(Box::new(Picker::new(self.catalogue.clone(), None))),
            _ => {
                let text = value
                    .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
                Editor::Text(TextField::new(&text.unwrap_or_default(), MAX_VALUE_BYTES))
            }
        }
    }

    fn edit(&mut self, event: &Event, code: Option<KeyCode>) {
        let typed = match (&mut self.editor, code) {
            (_, Some(KeyCode::Esc)) => return self.editor = None,
            (Some(Editor::Text(field)), Some(KeyCode::Enter)) => field.value().to_owned(),
            (Some(Editor::Text(field)), _) => {
                field.handle(event);
                return;
            }
            (Some(Editor::Models(picker)), _) => match picker.handle(event) {
                Some(Picked(value)) => value.to_string(),
                None => return,
            },
            (None, _) => return,
        };
        match self.draft.set(self.setting(), Some(&typed)) {
            Ok(()) => self.editor = None,
            Err(error) => self.problem = Some(format!("{error:#}")),
        }
    }

    fn draw(&self, frame: &mut Frame<'_>) {
        let theme = self.app.settings.theme();
        let [title, body, about, input, hints] =
            Layout::vertical([1, 0, 3, 1, 1].map(|rows| {
                if rows == 0 { Constraint::Fill(1) } else { Constraint::Length(rows) }
            }))
            .areas(frame.area());
        frame.render_widget(fitted(&self.draft.title(), title, theme.heading), title);
        let (text, style) = self
            .problem
            .as_deref()
            .map_or((self.setting().about, theme.muted), |problem| (problem, theme.warning));
        frame.render_widget(
            Paragraph::new(SafeText::new(text).to_string()).style(style).wrap(Wrap { trim: true }),
            about,
        );

        let keys = match &self.editor {
            Some(Editor::Models(picker)) => {
                picker.draw(frame, body, &theme);
                return frame.render_widget(fitted(picker.hints(), hints, theme.muted), hints);
            }
            Some(Editor::Text(field)) => {
                draw_field(frame, input, &format!("{} = ", self.setting().key), field);
                "enter keep · esc back"
            }
            None => "enter edit · i Inherit · r Reset · tab layer · s save · esc cancel",
        };
        frame.render_widget(fitted(keys, hints, theme.muted), hints);

        let settings = self.draft.settings();
        let cells = settings.iter().enumerate().map(|(n, setting)| {
            let (value, origin) = self.draft.describe(setting);
            [format!("{} {}", if n == self.cursor { '→' } else { ' ' }, setting.key), origin, value]
        });
        let table = output::table(cells, &[]);
        let lines = table.lines().enumerate().skip(first_row(self.cursor, settings.len(), body));
        for ((n, line), row) in lines.zip(body.rows()) {
            frame.render_widget(
                fitted(line, row, if n == self.cursor { theme.cursor } else { Style::new() }),
                row,
            );
        }
    }
}
