//! The live tree, the output of the selected run, and the keys that stop and steer it.

use crossterm::event::{Event, KeyCode};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use selector_core::{RunId, SafeText};
use selector_tui::{Key, TextField, Theme};
use subagents::{Record, Spend};

use super::{draw_field, first_row, fitted};
use crate::output;
use crate::tree::{Order, Tree, arrange, wording};

const MAX_STEERING_BYTES: usize = 32 << 10;
const MISSED_ROWS: usize = 4;

pub enum Reaction {
    Quit,
    Order(RunId, Order),
}

#[derive(Debug)]
enum Mode {
    Browsing,
    /// The output fills the screen, this many lines from its end.
    Reading(usize),
    Steering(RunId, TextField),
    /// A key meant for a form that has just closed must not stop a run.
    ConfirmingStop(RunId),
}

#[derive(Debug)]
pub struct TreeView {
    title: String,
    quit: &'static str,
    theme: Theme,
    selected: Option<RunId>,
    mode: Mode,
}

impl TreeView {
    pub fn new(title: String, quit: &'static str, theme: Theme) -> Self {
        Self { title, quit, theme, selected: None, mode: Mode::Browsing }
    }

    /// Whether the next keys are meant for this view, whatever else comes up.
    pub fn is_typing(&self) -> bool {
        matches!(self.mode, Mode::Steering(..) | Mode::ConfirmingStop(_))
    }

    pub fn is_steering(&self) -> bool {
        matches!(self.mode, Mode::Steering(..))
    }

    /// The selected row; until one is chosen, the first that is still going.
    fn cursor(&self, rows: &[(usize, &Record)]) -> usize {
        let chosen = rows.iter().position(|(_, run)| Some(&run.id) == self.selected.as_ref());
        let live = || rows.iter().position(|(_, run)| !run.status.is_finished());
        chosen.or_else(live).unwrap_or(rows.len().saturating_sub(1))
    }

    pub fn handle(&mut self, event: &Event, tree: &Tree) -> Option<Reaction> {
        let key = event.as_key_press_event();
        let code = key.filter(|key| key.modifiers.is_empty()).map(|key| key.code);
        let interrupted = key.map(Key::from) == Some(Key::ctrl('c'));
        let rows = arrange(&tree.records());
        let cursor = self.cursor(&rows);
        let live = rows
            .get(cursor)
            .filter(|(_, run)| !run.status.is_finished())
            .map(|(_, run)| run.id.clone());
        match (&mut self.mode, code) {
            (Mode::Steering(..), _) if interrupted => self.mode = Mode::Browsing,
            _ if interrupted => return Some(Reaction::Quit),
            (Mode::Steering(id, field), Some(KeyCode::Enter))
                if !field.value().trim().is_empty() =>
            {
                let reaction = Reaction::Order(id.clone(), Order::Steer(field.value().to_owned()));
                self.mode = Mode::Browsing;
                return Some(reaction);
            }
            (Mode::ConfirmingStop(id), Some(code)) => {
                let reaction =
                    (code == KeyCode::Char('y')).then(|| Reaction::Order(id.clone(), Order::Stop));
                self.mode = Mode::Browsing;
                return reaction;
            }
            (_, Some(KeyCode::Esc))
            | (Mode::Steering(..) | Mode::Reading(_), Some(KeyCode::Enter)) => {
                self.mode = Mode::Browsing;
            }
            (Mode::Steering(_, field), _) => drop(field.handle(event)),
            (Mode::Reading(back), Some(KeyCode::Up)) => *back += 1,
            (Mode::Reading(back), Some(KeyCode::PageUp)) => *back += 20,
            (Mode::Reading(back), Some(KeyCode::Down)) => *back = back.saturating_sub(1),
            (Mode::Reading(back), Some(KeyCode::PageDown)) => *back = back.saturating_sub(20),
            (_, Some(KeyCode::Up)) => {
                self.selected = Some(rows.get(cursor.checked_sub(1)?)?.1.id.clone());
            }
            (_, Some(KeyCode::Down)) => self.selected = Some(rows.get(cursor + 1)?.1.id.clone()),
            (_, Some(KeyCode::Enter)) => self.mode = Mode::Reading(0),
            (_, Some(KeyCode::Char('s'))) => {
                self.mode = Mode::Steering(live?, TextField::new("", MAX_STEERING_BYTES));
            }
            (_, Some(KeyCode::Char('x'))) => self.mode = Mode::ConfirmingStop(live?),
            _ => {}
        }
        None
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, tree: &Tree, form_waits: bool) {
        let rows = arrange(&tree.records());
        let cursor = self.cursor(&rows);
        let reading = matches!(self.mode, Mode::Reading(_));
        let length = |rows: usize| Constraint::Length(u16::try_from(rows).unwrap_or(u16::MAX));
        let listed = if reading { 1 } else { rows.len().min(usize::from(frame.area().height) / 2) };
        let missed = if reading { 0 } else { tree.missed.len().min(MISSED_ROWS) };
        let [title, list, missed, rule, output, hints] = Layout::vertical([
            length(1),
            length(listed),
            length(missed),
            length(1),
            Constraint::Fill(1),
            length(1),
        ])
        .areas(frame.area());

        frame.render_widget(
            fitted(&self.headline(&rows, form_waits), title, self.theme.heading),
            title,
        );
        self.draw_rows(frame, list, &rows, Some(cursor));
        for (request, row) in tree.missed.iter().zip(missed.rows()) {
            frame
                .render_widget(fitted(&format!("missed: {request}"), row, self.theme.warning), row);
        }
        frame.render_widget(Line::styled("─".repeat(rule.width.into()), self.theme.muted), rule);
        let text = rows
            .get(cursor)
            .and_then(|(_, run)| tree.get(&run.id))
            .map(|node| node.output.as_str());
        self.draw_output(
            frame,
            output,
            text.unwrap_or("Nothing has asked yet. Requests open here as they come."),
        );

        let keys = match &self.mode {
            Mode::Steering(id, field) => {
                return draw_field(frame, hints, &format!("steer {}: ", id.short()), field);
            }
            Mode::ConfirmingStop(id) => {
                format!("Stop {} and its subagents? y yes · any other key no", id.short())
            }
            Mode::Reading(_) => "↑↓ scroll · esc back".to_owned(),
            Mode::Browsing => {
                format!("↑↓ select · enter read · s steer · x stop · ctrl+c {}", self.quit)
            }
        };
        frame.render_widget(
            fitted(
                &keys,
                hints,
                if self.is_typing() { self.theme.warning } else { self.theme.muted },
            ),
            hints,
        );
    }

    /// The newest of the tree, above an open form.
    pub fn draw_backdrop(&self, frame: &mut Frame<'_>, area: Rect, tree: &Tree) {
        let [list, rule] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        if !list.is_empty() {
            self.draw_rows(frame, list, &arrange(&tree.records()), None);
            frame
                .render_widget(Line::styled("─".repeat(rule.width.into()), self.theme.muted), rule);
        }
    }

    fn headline(&self, rows: &[(usize, &Record)], form_waits: bool) -> String {
        let tops = || rows.iter().filter(|(depth, _)| *depth == 0).map(|(_, run)| run.tree_cost);
        let spent = Spend {
            usd: tops().fold(0.0, |sum, top| sum + top.usd),
            has_unknown: tops().any(|top| top.has_unknown),
        };
        let live = rows.iter().filter(|(_, run)| !run.status.is_finished()).count();
        let waits = if form_waits { " · a form is waiting" } else { "" };
        format!("{} · {live} live · spent {}{waits}", self.title, wording::spend(spent))
    }

    fn draw_rows(
        &self,
        frame: &mut Frame<'_>,
        area: Rect,
        rows: &[(usize, &Record)],
        cursor: Option<usize>,
    ) {
        let last_live = || {
            rows.iter().rposition(|(_, run)| run.started_at.is_some() && !run.status.is_finished())
        };
        let first = first_row(cursor.or_else(last_live).unwrap_or(0), rows.len(), area);
        let width = usize::from(area.width);
        let when = |least: usize, text: String| if width >= least { text } else { String::new() };
        let cells = rows.iter().enumerate().skip(first).take(area.height.into()).map(
            |(n, &(depth, run))| {
                let mark = if Some(n) == cursor { '→' } else { ' ' };
                let host = if depth == 0 && run.host.as_str() != "native" && run.host != run.agent {
                    format!("{} ", run.host)
                } else {
                    String::new()
                };
                let name = format!(
                    "{mark} {}{host}{} {} {}",
                    wording::indent(depth),
                    run.agent.fit(16),
                    run.id.short(),
                    run.description
                );
                let pair = run.pair().map(|pair| {
                    if width >= 120 {
                        pair.to_string()
                    } else {
                        format!("{}:{}", pair.model.id, pair.thinking)
                    }
                });
                [
                    SafeText::new(name).fit(width * 2 / 5).into_owned(),
                    SafeText::new(pair.unwrap_or_default()).fit(width / 3).into_owned(),
                    when(70, wording::tokens(run)),
                    when(50, wording::cost(run)),
                    when(70, wording::elapsed(run)),
                    run.activity.as_ref().map_or_else(|| wording::status(run), ToString::to_string),
                ]
            },
        );
        for (n, (line, row)) in
            (first..).zip(output::table(cells, &[2, 3, 4]).lines().zip(area.rows()))
        {
            let style = match rows[n].1 {
                _ if Some(n) == cursor => self.theme.cursor,
                run if run.status.is_finished() => self.theme.muted,
                _ => Style::new(),
            };
            frame.render_widget(fitted(line, row, style), row);
        }
    }

    fn draw_output(&mut self, frame: &mut Frame<'_>, area: Rect, text: &str) {
        let (width, height) = (usize::from(area.width).max(1), usize::from(area.height));
        let wanted = if let Mode::Reading(back) = self.mode { back } else { 0 };
        // Only the lines in view and below it are wrapped.
        let wrap = |line| {
            let safe = SafeText::document(line).replace('\t', "    ");
            textwrap::wrap(&safe, width).into_iter().map(String::from).rev().collect::<Vec<_>>()
        };
        let mut lines: Vec<_> = text.lines().rev().flat_map(wrap).take(wanted + height).collect();
        if let Mode::Reading(back) = &mut self.mode {
            *back = lines.len().saturating_sub(height);
        }
        lines.reverse();
        for (line, row) in lines.into_iter().zip(area.rows()) {
            frame.render_widget(Line::raw(line), row);
        }
    }
}
