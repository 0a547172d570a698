//! The live screen of `run` and `console`: the tree, with the form over it when one is open.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use futures_util::{Stream, StreamExt};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use selector_core::{Desk, RunId};
use selector_tui::{FormQueue, Screen};

use super::tree_view::{Reaction, TreeView};
use crate::settings::Settings;
use crate::tree::{Order, Tree, Update};

/// A stream of text is drawn this often, however fast it comes.
const FRAME: Duration = Duration::from_millis(33);
const CLOCK: Duration = Duration::from_secs(1);

/// The form keeps this many rows before the tree gets any.
const FORM_ROWS: u16 = 18;

#[derive(Debug)]
pub struct Live {
    pub tree: Tree,
    view: TreeView,
    forms: FormQueue,
    screen: Option<Screen>,
}

impl Live {
    /// `quit` is what Ctrl+C does, in a word or two.
    pub fn new(desk: Desk, settings: &Settings, title: String, quit: &'static str) -> Self {
        let mut forms = FormQueue::new(desk, settings.keys.0.clone(), settings.theme());
        forms.refresh(Instant::now());
        Self {
            tree: Tree::default(),
            view: TreeView::new(title, quit, settings.theme()),
            forms,
            screen: None,
        }
    }

    /// Takes the terminal now. Otherwise that waits until there is a form or a run at work.
    pub fn open(&mut self) -> io::Result<()> {
        if self.screen.is_none() {
            self.screen = Some(Screen::open()?);
        }
        Ok(())
    }

    /// Gives the terminal back, and refuses whoever still waits.
    pub fn close(self) -> Tree {
        self.tree
    }

    /// Shows `updates` and passes on the operator's orders, until the operator quits.
    pub async fn show(
        &mut self,
        updates: impl Stream<Item = Update>,
        obey: impl Fn(&RunId, Order),
    ) -> io::Result<()> {
        let mut updates = pin!(updates.fuse());
        let mut next_frame = Some(tokio::time::Instant::now());
        loop {
            let frame_due = OptionFuture::from(next_frame.map(tokio::time::sleep_until));
            let input = OptionFuture::from(self.screen.as_mut().map(Screen::event));
            tokio::select! {
                Some(update) = updates.next() => {
                    self.tree.apply(update);
                    let soon = tokio::time::Instant::now() + FRAME;
                    next_frame = Some(next_frame.map_or(soon, |due| due.min(soon)));
                    continue;
                }
                Some(event) = input => {
                    let (event, now) = (event?, Instant::now());
                    if self.shows_form() || self.forms.is_deaf(now) {
                        self.forms.handle(&event, now);
                    } else {
                        match self.view.handle(&event, &self.tree) {
                            Some(Reaction::Quit) => return Ok(()),
                            Some(Reaction::Order(id, order)) => obey(&id, order),
                            None => {}
                        }
                    }
                }
                () = self.forms.changed() => {}
                Some(()) = frame_due => {}
            }
            self.draw().await?;
            // An open form and an idle console wake for nothing.
            let ticking = self.tree.is_working() && !self.shows_form();
            next_frame = ticking.then(|| tokio::time::Instant::now() + CLOCK);
        }
    }

    /// Lets a steering message that is half typed be finished, or its rest would go to the shell.
    /// Returns the message, for which it is too late.
    pub async fn await_typing(&mut self) -> Option<String> {
        while self.view.is_steering() {
            let event = self.screen.as_mut()?.event().await.ok()?;
            if let Some(Reaction::Order(_, Order::Steer(message))) =
                self.view.handle(&event, &self.tree)
            {
                return Some(message);
            }
            self.draw().await.ok()?;
        }
        None
    }

    /// A form waits for a steering message to be finished, or it would get the rest of its keys.
    fn shows_form(&self) -> bool {
        self.forms.is_open() && !self.view.is_typing()
    }

    async fn draw(&mut self) -> io::Result<()> {
        let shows_form = self.shows_form();
        if shows_form || self.tree.is_working() {
            self.open()?;
        }
        let Self { tree, view, forms, screen: Some(screen) } = self else { return Ok(()) };
        if shows_form {
            screen.announce(forms).await;
        }
        screen.draw(|frame: &mut Frame<'_>| {
            if !shows_form {
                return view.draw(frame, tree, forms.is_open());
            }
            let spare = frame.area().height.saturating_sub(FORM_ROWS) / 2;
            let wanted = if tree.is_working() {
                u16::try_from(tree.records().len() + 1).unwrap_or(spare)
            } else {
                0
            };
            let rows = Some(wanted.min(spare)).filter(|&rows| rows > 1).unwrap_or(0);
            let [above, below] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)])
                .areas(frame.area());
            view.draw_backdrop(frame, above, tree);
            forms.draw(frame, below);
        })?;
        forms.prepare_search();
        Ok(())
    }
}
