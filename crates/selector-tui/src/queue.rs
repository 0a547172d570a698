//! The form in front of a chooser's queue.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEventKind};
use ratatui::Frame;
use ratatui::layout::Rect;
use selector_core::{Answer, Desk, Ticket};

use crate::form::Remark;
use crate::{Action, Form, FormView, Key, Keymap, Outcome, Theme};

/// An operator who pressed a key this recently may have more on the way.
const TYPING: Duration = Duration::from_secs(3);
/// After a withdrawal, keys count again once they have paused for this long.
const PAUSE: Duration = Duration::from_millis(600);
/// A form that opens after this long without one deserves a bell.
const QUIET_SPELL: Duration = Duration::from_secs(10);
/// More waiting requests than this fit on no screen.
const MOST_LISTED: usize = 256;

/// Shows a [`Desk`]'s requests one at a time, and settles them.
///
/// In your event loop, wait on [`changed`](Self::changed) or call [`refresh`](Self::refresh).
/// While it [`is_open`](Self::is_open), pass it your events and draw it. When it
/// [`is_unseen`](Self::is_unseen), first discard the input that you have not read yet.
#[derive(Debug)]
pub struct FormQueue {
    desk: Desk,
    keymap: Keymap,
    theme: Theme,
    open: Option<Open>,
    last_key: Option<Instant>,
    last_confirm: Option<Instant>,
    /// Until then, keys were meant for a request that has been withdrawn.
    deaf_until: Option<Instant>,
    /// When the queue last emptied, or when it was made.
    idle_since: Option<Instant>,
    bell_due: bool,
}

#[derive(Debug)]
struct Open {
    ticket: Ticket,
    form: Form,
    /// The waiting requests at the last drawing; `None` before the first.
    behind: Option<Vec<Ticket>>,
}

impl FormQueue {
    /// A queue that answers at `desk`.
    pub fn new(desk: Desk, keymap: Keymap, theme: Theme) -> Self {
        Self {
            desk,
            keymap,
            theme,
            open: None,
            last_key: None,
            last_confirm: None,
            deaf_until: None,
            idle_since: None,
            bell_due: false,
        }
    }

    /// Waits until a request arrives or is withdrawn.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses nothing.
    pub async fn changed(&mut self) {
        self.desk.changed().await;
        self.refresh(Instant::now());
    }

    /// Takes in arrivals and withdrawals without waiting.
    pub fn refresh(&mut self, now: Instant) {
        self.desk.refresh();
        let front = self.desk.requests().next();
        if let Some(open) = &self.open {
            if self.desk.is_waiting(open.ticket) {
                return;
            }
            if self.last_key.is_some_and(|last| now - last < TYPING) {
                self.deaf_until = Some(now + PAUSE);
            }
            self.idle_since = Some(now);
        }
        self.open = front.map(|(ticket, request)| {
            let mut form = Form::new(request.clone());
            form.last_confirm = self.last_confirm;
            form.remark = self.deaf_until.filter(|&until| now < until).map(|_| Remark::Withdrawn);
            self.bell_due = self.idle_since.is_some_and(|since| now - since >= QUIET_SPELL);
            Open { ticket, form, behind: None }
        });
        self.idle_since.get_or_insert(now);
    }

    /// Call this once a frame is on screen, so that the first key need not wait for the search
    /// index. It does nothing the second time.
    pub fn prepare_search(&self) {
        if let Some(open) = &self.open {
            open.form.request().catalogue.prepare_search();
        }
    }

    /// Whether there is a form to draw.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether a form is open that has never been drawn. Such a form takes no keys.
    pub fn is_unseen(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.behind.is_none())
    }

    /// Whether the open form came after a quiet spell, so that the operator may be elsewhere.
    /// It says so once.
    pub fn take_bell(&mut self) -> bool {
        std::mem::take(&mut self.bell_due)
    }

    /// Whether keys are being dropped, because they were meant for a withdrawn request. A host
    /// should not act on them either.
    pub fn is_deaf(&self, now: Instant) -> bool {
        self.deaf_until.is_some_and(|until| now < until)
    }

    /// Applies a key or a paste that arrived at `now`.
    pub fn handle(&mut self, event: &Event, now: Instant) {
        let key = event.as_key_event().filter(|key| key.kind != KeyEventKind::Release);
        if key.is_none() && !event.is_paste() {
            return;
        }
        self.last_key = Some(now);
        self.refresh(now);
        let outcome = if self.is_deaf(now) {
            self.deaf_until = Some(now + PAUSE);
            None
        } else {
            let seen = self.open.as_mut().filter(|open| open.behind.is_some());
            seen.and_then(|open| open.form.handle(event, &self.keymap, now))
        };
        if key.and_then(|key| self.keymap.action(Key::from(key))) == Some(Action::Confirm) {
            self.last_confirm = Some(now);
        }
        if let Some(outcome) = outcome {
            self.settle(outcome);
            self.idle_since = Some(now);
            self.refresh(now);
        }
    }

    fn settle(&mut self, outcome: Outcome) {
        let Some(Open { ticket, form, behind: Some(behind) }) = self.open.take() else { return };
        let (answer, others) = match outcome {
            Outcome::Submit(pair) => (Answer::by_operator(pair), Vec::new()),
            Outcome::SubmitListed(pair) => {
                (Answer::by_operator(pair), form.listed().iter().map(|&n| behind[n]).collect())
            }
            Outcome::Cancel => (Answer::Cancelled, Vec::new()),
            Outcome::CancelAll => {
                (Answer::Cancelled, self.desk.requests().map(|(t, _)| t).collect())
            }
        };
        for ticket in [ticket].into_iter().chain(others) {
            self.desk.answer(ticket, Ok(answer.clone()));
        }
    }

    /// Draws the open form in `area`, and places the terminal's cursor.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let Some(open) = &mut self.open else { return };
        let others = self.desk.requests().filter(|&(ticket, _)| ticket != open.ticket);
        let (tickets, requests): (Vec<_>, Vec<_>) =
            others.take(MOST_LISTED).map(|(ticket, request)| (ticket, request.as_ref())).unzip();
        let count = self.desk.requests().len().saturating_sub(1);
        let view = FormView::new(&self.keymap, &self.theme).waiting(&requests, count);
        frame.render_stateful_widget(view, area, &mut open.form);
        if let Some(position) = open.form.cursor_position() {
            frame.set_cursor_position(position);
        }
        open.behind = Some(tickets);
    }
}
