//! A guard that owns the terminal.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::task::Poll;

use crossterm::event::{Event, EventStream};
use crossterm::queue;
use crossterm::terminal::{Clear, ClearType};
use futures_util::{StreamExt, poll};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Frame, Terminal, TerminalOptions, Viewport};
use rustix::process::{Signal, getpgrp, kill_current_process_group};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp, tcgetwinsize};
use tokio::io::Interest;
use tokio::net::unix::pipe::Receiver;

use crate::{FormQueue, Key, modes};

/// The terminal on stderr, in raw mode and on its alternate screen. Stdout is never written.
///
/// The terminal is restored when this is dropped, on a panic, on `SIGQUIT`, and while the process
/// is suspended. If your program handles the other fatal signals, drop the screen on its way out.
pub struct Screen {
    terminal: Terminal<CrosstermBackend<Frames>>,
    events: EventStream,
    /// Reports a closed terminal, which crossterm does not. It is never read.
    hang_up: Option<Receiver>,
}

impl Screen {
    /// Whether stderr is a terminal that this process may take. A background job may not.
    pub fn is_available() -> bool {
        io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
            && tcgetpgrp(io::stderr()).ok().is_none_or(|foreground| foreground == getpgrp())
    }

    /// Takes the terminal and discards what was typed ahead. It needs a tokio runtime with I/O enabled.
    pub fn open() -> io::Result<Self> {
        let terminal = fresh_terminal(size()?)?;
        let watched = io::stderr().as_fd().try_clone_to_owned()?;
        let hang_up = Receiver::from_owned_fd_unchecked(watched).ok();
        modes::take()?;
        discard_typed();
        Ok(Self { terminal, events: EventStream::new(), hang_up })
    }

    /// Draws one frame, at the terminal's present size.
    pub fn draw(&mut self, render: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        let size = size()?;
        if modes::take()? || size != self.terminal.get_frame().area() {
            self.terminal = fresh_terminal(size)?;
        }
        self.terminal.draw(render).map(drop)
    }

    /// Call this before each drawing of `forms`. For a form that is about to appear, it discards
    /// the keys typed so far and rings the bell if that is due.
    ///
    /// # Cancel safety
    ///
    /// It never waits.
    pub async fn announce(&mut self, forms: &mut FormQueue) {
        if forms.is_unseen() {
            discard_typed();
            while let Poll::Ready(Some(Ok(_))) = poll!(self.events.next()) {}
        }
        if forms.take_bell() {
            let _ = self.terminal.backend_mut().write_all(b"\x07");
        }
    }

    /// The next event. Ctrl+Z suspends the process and is not passed on. A closed terminal is an
    /// error.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no event.
    pub async fn event(&mut self) -> io::Result<Event> {
        let closed = || io::Error::new(io::ErrorKind::UnexpectedEof, "the terminal was closed");
        loop {
            let hung_up =
                async { self.hang_up.as_ref()?.ready(Interest::ERROR).await.ok().map(drop) };
            let event = tokio::select! {
                event = self.events.next() => event.ok_or_else(closed)??,
                Some(()) = hung_up => return Err(closed()),
            };
            if event.as_key_press_event().map(Key::from) != Some(Key::ctrl('z')) {
                return Ok(event);
            }
            kill_current_process_group(Signal::TSTP)?;
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        modes::restore();
    }
}

impl std::fmt::Debug for Screen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Screen").finish_non_exhaustive()
    }
}

/// Keys come from stdin's terminal or the controlling one; in practice that is stderr's.
fn discard_typed() {
    let _ = tcflush(io::stderr(), QueueSelector::IFlush);
}

fn size() -> io::Result<Rect> {
    let size = tcgetwinsize(io::stderr())?;
    Ok(Rect::new(0, 0, size.ws_col, size.ws_row))
}

/// The viewport is fixed because ratatui's own resizing asks the terminal through stdout.
fn fresh_terminal(size: Rect) -> io::Result<Terminal<CrosstermBackend<Frames>>> {
    let mut frames = Frames(Vec::new());
    queue!(frames, Clear(ClearType::All))?;
    let options = TerminalOptions { viewport: Viewport::Fixed(size) };
    Terminal::with_options(CrosstermBackend::new(frames), options)
}

/// Collects a frame and writes it to stderr in one piece.
struct Frames(Vec<u8>);

impl Write for Frames {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        // Ratatui panics if a write fails while it is dropped. `event` reports a lost terminal.
        let _ = io::stderr().write_all(&self.0);
        self.0.clear();
        Ok(())
    }
}
