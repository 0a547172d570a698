//! The ready chooser, which borrows the terminal whenever it has something to ask.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use selector_core::{Chooser, Refusal, RefusalKind, SpawnSelectionProvider};

use crate::{FormQueue, Keymap, Screen, Theme, modes};

/// Builds a provider that shows the form on the terminal while a request is open, and gives the
/// terminal back in between.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TerminalChooser {
    keymap: Keymap,
    theme: Theme,
    host_handles_signals: bool,
}

impl TerminalChooser {
    /// Uses these keys.
    pub fn keymap(self, keymap: Keymap) -> Self {
        Self { keymap, ..self }
    }

    /// Uses these styles.
    pub fn theme(self, theme: Theme) -> Self {
        Self { theme, ..self }
    }

    /// Leaves `SIGINT`, `SIGTERM` and `SIGHUP` to your program, which must then end in an orderly
    /// way. Otherwise they restore the terminal and end the process.
    pub fn host_handles_signals(self) -> Self {
        Self { host_handles_signals: true, ..self }
    }

    /// Starts the chooser as a task that lasts as long as the runtime. Without a terminal, the
    /// provider refuses every request at once.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn start(self) -> Arc<dyn SpawnSelectionProvider> {
        if !Screen::is_available() {
            let message = "there is no terminal for the form; run in one, or answer by policy";
            return Arc::new(Refusal::new(RefusalKind::NoTerminal, message));
        }
        if !self.host_handles_signals {
            modes::restore_before_termination();
        }
        let (chooser, desk) = Chooser::attached();
        // If the terminal fails, the task drops the desk, which refuses all who ask.
        tokio::spawn(serve(FormQueue::new(desk, self.keymap, self.theme)));
        Arc::new(chooser)
    }
}

async fn serve(mut forms: FormQueue) -> io::Result<()> {
    forms.refresh(Instant::now());
    loop {
        while !forms.is_open() {
            forms.changed().await;
        }
        let mut screen = Screen::open()?;
        while forms.is_open() {
            screen.announce(&mut forms).await;
            screen.draw(|frame| forms.draw(frame, frame.area()))?;
            forms.prepare_search();
            tokio::select! {
                event = screen.event() => forms.handle(&event?, Instant::now()),
                () = forms.changed() => {}
            }
        }
    }
}
