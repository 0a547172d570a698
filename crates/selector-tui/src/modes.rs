//! The terminal's modes. They belong to the process, so a panic or a signal can put them back.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, queue};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level;

static TAKEN: Mutex<bool> = Mutex::new(false);

fn taken() -> MutexGuard<'static, bool> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the terminal, and returns whether it had to be: the screen is blank then.
pub(crate) fn take() -> io::Result<bool> {
    static GUARDS: Once = Once::new();
    GUARDS.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        restore_before(&[SIGTSTP, SIGQUIT]);
    });
    let mut taken = taken();
    if *taken {
        return Ok(false);
    }
    terminal::enable_raw_mode()?;
    *taken = true;
    let mut codes = Vec::new();
    queue!(codes, EnterAlternateScreen, EnableBracketedPaste)?;
    io::stderr().write_all(&codes)?;
    Ok(true)
}

pub(crate) fn restore() {
    put_back(&mut taken());
}

fn put_back(taken: &mut bool) {
    if std::mem::take(taken) {
        // These fail only on a terminal that is gone, which has no modes to restore.
        let mut codes = Vec::new();
        let _ = queue!(codes, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = io::stderr().write_all(&codes);
        let _ = terminal::disable_raw_mode();
    }
}

/// For a program that does not handle the signals that end it.
pub(crate) fn restore_before_termination() {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| restore_before(&[SIGHUP, SIGINT, SIGTERM]));
}

/// Lets `signals` do what they do by default, after the terminal is restored.
///
/// A signal handler cannot be removed again, so the thread stays for the life of the process.
fn restore_before(signals: &[i32]) {
    let Ok(mut signals) = Signals::new(signals) else { return };
    std::thread::spawn(move || {
        for signal in &mut signals {
            let mut taken = taken();
            put_back(&mut taken);
            let _ = low_level::emulate_default_handler(signal);
            // Back from a suspend. A resize makes the screen draw, which takes the terminal again.
            let _ = low_level::raise(SIGWINCH);
        }
    });
}
