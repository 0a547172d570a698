//! The state of one question. It does no I/O and reads no clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEventKind};
use ratatui::layout::Position;
use selector_core::{Level, Model, Pair, Query, SafeText, SelectionRequest};

use crate::{Action, Key, Keymap, TextField};

/// A confirm key this soon after the last is a held key, and must not answer a queue of forms.
const HELD_KEY: Duration = Duration::from_millis(100);

/// The three steps of the form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Tab {
    Model,
    Thinking,
    Submit,
}

/// How the operator ended a form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Run this request on the pair.
    Submit(Pair),
    /// Run this request on the pair, and the waiting ones that [`Form::listed`] names.
    SubmitListed(Pair),
    /// Cancel this request.
    Cancel,
    /// Cancel this request and all that wait.
    CancelAll,
}

/// The form's reply to the last key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Remark {
    HeldKey,
    Preset(SafeText),
    Withdrawn,
}

/// The state of the form for one request. Nothing starts confirmed.
#[derive(Clone, Debug)]
pub struct Form {
    pub(crate) request: Arc<SelectionRequest>,
    pub(crate) tab: Tab,
    /// Whether only scoped models are listed; `None` if there are none.
    pub(crate) scoped: Option<bool>,
    pub(crate) search: TextField,
    pub(crate) query: Query,
    /// Catalogue positions of the listed models.
    pub(crate) hits: Vec<usize>,
    pub(crate) model_cursor: usize,
    pub(crate) level_cursor: usize,
    pub(crate) model: Option<Arc<Model>>,
    pub(crate) level: Option<Level>,
    pub(crate) presets: Vec<(SafeText, Pair)>,
    next_preset: usize,
    /// How far the details are scrolled, if they are open.
    pub(crate) details: Option<usize>,
    pub(crate) remark: Option<Remark>,
    pub(crate) last_confirm: Option<Instant>,
    pub(crate) drawn: Drawn,
}

/// What the last drawing found out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Drawn {
    pub page: usize,
    pub first_model: usize,
    pub cursor: Option<Position>,
    pub listed: Vec<usize>,
    /// The widest id and provider, measured once.
    pub widest: Option<(usize, usize)>,
}

impl Form {
    /// The form for `request`.
    pub fn new(request: impl Into<Arc<SelectionRequest>>) -> Self {
        let request = request.into();
        let catalogue = &request.catalogue;
        let mut form = Self {
            tab: Tab::Model,
            scoped: catalogue.has_scoped().then_some(true),
            search: TextField::new("", Query::MAX_BYTES),
            query: Query::default(),
            hits: Vec::new(),
            model_cursor: 0,
            level_cursor: 0,
            model: None,
            level: None,
            presets: catalogue.presets().map(|(name, pair)| (name.into(), pair)).collect(),
            next_preset: 0,
            details: None,
            remark: None,
            last_confirm: None,
            drawn: Drawn::default(),
            request,
        };
        form.list_models();
        form
    }

    /// The request that is being answered.
    pub fn request(&self) -> &Arc<SelectionRequest> {
        &self.request
    }

    /// The open tab.
    pub fn tab(&self) -> Tab {
        self.tab
    }

    /// The confirmed pair, once both halves are.
    pub fn confirmed(&self) -> Option<Pair> {
        Some(self.model.as_ref()?.key().at(self.level.clone()?))
    }

    /// Where the terminal's cursor belongs after the last drawing, if anywhere.
    pub fn cursor_position(&self) -> Option<Position> {
        self.drawn.cursor
    }

    /// Which of the view's waiting requests the last drawing offered to answer too.
    pub fn listed(&self) -> &[usize] {
        &self.drawn.listed
    }

    /// Applies a key or a paste that arrived at `now`.
    pub fn handle(&mut self, event: &Event, keymap: &Keymap, now: Instant) -> Option<Outcome> {
        let searching = self.tab == Tab::Model && self.details.is_none();
        let (action, repeated) = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                let bound = Some(Key::from(*key)).filter(|key| !(searching && key.types_text()));
                // In raw mode no signal comes from Ctrl+C, so no keymap may leave it dead.
                let interrupt = (bound == Some(Key::ctrl('c'))).then_some(Action::Cancel);
                let action = bound.and_then(|key| keymap.action(key)).or(interrupt);
                (action, key.kind == KeyEventKind::Repeat)
            }
            Event::Paste(_) => (None, false),
            _ => return None,
        };
        self.remark = None;
        if let Some(action) = action {
            let held = action == Action::Confirm
                && self.last_confirm.replace(now).is_some_and(|last| now - last < HELD_KEY);
            return self.act(action, held || repeated);
        }
        if searching && self.search.handle(event) {
            self.query = Query::new(self.search.value());
            self.list_models();
        }
        None
    }

    fn act(&mut self, action: Action, held: bool) -> Option<Outcome> {
        let page = self.drawn.page.max(1).cast_signed();
        match action {
            Action::Cancel => return Some(Outcome::Cancel),
            Action::CancelAll => return Some(Outcome::CancelAll),
            Action::Up => self.step(-1, true),
            Action::Down => self.step(1, true),
            Action::PageUp => self.step(-page, false),
            Action::PageDown => self.step(page, false),
            // The details hide the choice, so no key may change or submit it unseen.
            _ if self.details.is_some() => self.details = None,
            Action::Details => self.details = Some(0),
            Action::NextTab => self.turn_tab(1),
            Action::PreviousTab => self.turn_tab(2),
            Action::ToggleScope if self.tab == Tab::Model => {
                self.scoped = self.scoped.map(|scoped| !scoped);
                self.list_models();
            }
            Action::NextPreset => self.fill_in_preset(),
            Action::Confirm if self.tab != Tab::Submit => self.confirm_row(),
            _ if self.tab != Tab::Submit => {}
            Action::Confirm | Action::Submit | Action::SubmitListed if held => {
                self.remark = Some(Remark::HeldKey);
            }
            Action::Confirm | Action::Submit => return self.confirmed().map(Outcome::Submit),
            Action::SubmitListed if !self.drawn.listed.is_empty() => {
                return self.confirmed().map(Outcome::SubmitListed);
            }
            Action::SubmitListed | Action::ToggleScope => {}
        }
        // What was listed was listed for the choice as it stood.
        self.drawn.listed.clear();
        None
    }

    fn list_models(&mut self) {
        let SelectionRequest { catalogue, proposal, .. } = &*self.request;
        let current = self.request.parent_model();
        let in_scope = |at| self.scoped != Some(true) || catalogue.is_scoped(at);
        self.hits = catalogue.search_among(&self.query, current, in_scope);
        let proposed = proposal.model.as_ref().filter(|_| self.query.is_empty());
        let proposed = proposed.and_then(|key| catalogue.position(key));
        let row = proposed.and_then(|proposed| self.hits.iter().position(|&at| at == proposed));
        self.model_cursor = row.unwrap_or(0);
        self.drawn.first_model = 0;
    }

    pub(crate) fn levels(&self) -> Vec<Level> {
        self.model.iter().flat_map(|model| model.thinking.iter()).collect()
    }

    fn step(&mut self, rows: isize, wrap: bool) {
        if let Some(scroll) = &mut self.details {
            *scroll = scroll.saturating_add_signed(rows);
            return;
        }
        let (length, cursor) = match self.tab {
            Tab::Model => (self.hits.len(), &mut self.model_cursor),
            Tab::Thinking => (self.levels().len(), &mut self.level_cursor),
            Tab::Submit => return,
        };
        *cursor = match length {
            0 => 0,
            _ if wrap => (*cursor + length).saturating_add_signed(rows) % length,
            _ => cursor.saturating_add_signed(rows).min(length - 1),
        };
    }

    fn turn_tab(&mut self, steps: usize) {
        self.tab = [Tab::Model, Tab::Thinking, Tab::Submit][(self.tab as usize + steps) % 3];
    }

    fn confirm_row(&mut self) {
        if self.tab == Tab::Model {
            let Some(&position) = self.hits.get(self.model_cursor) else { return };
            self.confirm_model(Arc::clone(&self.request.catalogue[position]));
        } else {
            let Some(level) = self.levels().into_iter().nth(self.level_cursor) else { return };
            self.level = Some(level);
        }
        self.turn_tab(1);
    }

    fn confirm_model(&mut self, model: Arc<Model>) {
        self.level = self.level.take().filter(|level| model.thinking.contains(level));
        let start = self.level.as_ref().or(self.request.proposal.thinking.as_ref());
        self.level_cursor = model.thinking.iter().position(|l| Some(&l) == start).unwrap_or(0);
        self.model = Some(model);
    }

    fn fill_in_preset(&mut self) {
        let Some((name, pair)) = self.presets.get(self.next_preset).cloned() else { return };
        let Some(model) = self.request.catalogue.get(&pair.model).cloned() else { return };
        self.next_preset = (self.next_preset + 1) % self.presets.len();
        self.level = Some(pair.thinking);
        self.confirm_model(model);
        self.tab = Tab::Submit;
        self.remark = Some(Remark::Preset(name));
    }

    /// Whether the prompt alone would overflow `model`'s context.
    pub(crate) fn is_too_small(&self, model: &Model) -> bool {
        model.context.is_some_and(|context| context < self.request.prompt.tokens)
    }
}
