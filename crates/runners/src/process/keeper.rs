//! The keeper: this program, started again to be one command's parent.
//!
//! It has to be a process of its own. Orphans go to an ancestor, which cannot tell whose they
//! were, and something must be left to end them when their owner is killed.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getppid, kill_process, setsid, wait};
use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::link::OwnerLink;
use super::{GRACE, Role, descendants};

/// The name under which the program is started to be a keeper.
const NAME: &str = "command-keeper";
/// How often a keeper looks whether what it is ending has ended.
const RECHECK: Duration = Duration::from_millis(20);

static OWN_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Lets the runners end every process that a run starts, whatever group or session it moves to.
///
/// Call it first in `main`. The runners then start this program again as the parent of each
/// command, and in that process this function does not return. Without it, they can end only a
/// command itself, and the process group of a `bash` call.
///
/// ```no_run
/// runners::enable_keepers();
/// ```
pub fn enable_keepers() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        std::process::exit(i32::from(keep().is_err()));
    }
    if let Ok(path) = std::env::current_exe() {
        // The link still leads to this version after an upgrade has replaced the file.
        OWN_PROGRAM
            .get_or_init(|| if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { path });
    }
}

/// The command that runs `kept` under a keeper, if this program can be one.
pub(super) fn command_for(kept: &Command, role: Role) -> Option<Command> {
    let mut keeper = Command::new(OWN_PROGRAM.get()?);
    keeper.arg0(NAME).arg(<&str>::from(role)).arg(kept.get_program()).args(kept.get_args());
    for (name, value) in kept.get_envs() {
        match value {
            Some(value) => keeper.env(name, value),
            None => keeper.env_remove(name),
        };
    }
    if let Some(dir) = kept.get_current_dir() {
        keeper.current_dir(dir);
    }
    Some(keeper)
}

enum Event {
    ChildChanged,
    SignalForCommand(Signal),
    Released,
}

fn keep() -> io::Result<()> {
    let mut words = std::env::args_os().skip(1);
    let role = words.next().and_then(|word| word.to_str()?.parse().ok());
    let (role, program) = role.zip(words.next()).ok_or(io::ErrorKind::InvalidInput)?;
    let (link, input) = OwnerLink::accept()?;
    let link = Arc::new(link);
    let outcome = listen(Arc::clone(&link)).and_then(|events| {
        descendants::adopt_orphans();
        let command = start(Command::new(program).args(words).stdin(input), role)?;
        Ok(Keeper { command, status: None, events }.see_through(role.grace()))
    });
    link.report(&outcome);
    Ok(())
}

/// Starts `command` in another process group than the keeper's, so that a signal to its whole
/// group leaves the keeper to clean up.
fn start(command: &mut Command, role: Role) -> io::Result<Pid> {
    if role != Role::Foreground {
        command.process_group(0);
    }
    let pid = Pid::from_child(&command.spawn()?);
    if role == Role::Foreground {
        // From another group of the same session, the keeper would be what keeps its caller's
        // group from being an orphan. At the command's end, its stopped members would be hung up on.
        let _ = setsid();
    }
    Ok(pid)
}

fn listen(link: Arc<OwnerLink>) -> io::Result<mpsc::Receiver<Event>> {
    let (from_owner, events) = mpsc::channel();
    let from_system = from_owner.clone();
    let mut signals = Signals::new([SIGCHLD, SIGINT, SIGTERM])?;
    let owner = getppid();
    thread::Builder::new().spawn(move || {
        for signal in signals.forever().filter_map(Signal::from_named_raw) {
            if signal == Signal::CHILD {
                let _ = from_system.send(Event::ChildChanged);
            } else if let Some(owner) = owner.filter(|_| getppid() == owner) {
                // A command that signals its parent means the owner.
                let _ = kill_process(owner, signal);
            }
        }
    })?;
    thread::Builder::new().spawn(move || {
        while let Some(signal) = link.next_signal() {
            let _ = from_owner.send(Event::SignalForCommand(signal));
        }
        let _ = from_owner.send(Event::Released);
    })?;
    Ok(events)
}

struct Keeper {
    command: Pid,
    /// How the command ended, once it has.
    status: Option<ExitStatus>,
    events: mpsc::Receiver<Event>,
}

impl Keeper {
    /// Waits for the command's end or the owner's word, and then ends all that is left.
    fn see_through(mut self, grace: Duration) -> ExitStatus {
        while self.status.is_none() {
            match self.events.recv() {
                Ok(Event::ChildChanged) => _ = self.reap(),
                Ok(Event::SignalForCommand(signal)) => _ = kill_process(self.command, signal),
                Ok(Event::Released) | Err(_) => break,
            }
        }
        if !grace.is_zero() && self.signal_the_rest(Signal::TERM) {
            // A stopped process would not hear it.
            self.signal_the_rest(Signal::CONT);
            self.repeat_while(grace, Self::reap);
        }
        // Again and again, since a process may fork between being found and being killed.
        self.repeat_while(GRACE, |keeper| keeper.signal_the_rest(Signal::KILL));
        self.status.unwrap_or(ExitStatus::from_raw(Signal::KILL.as_raw()))
    }

    /// Returns whether there is still something to wait for.
    fn signal_the_rest(&mut self, signal: Signal) -> bool {
        // Where orphans are adopted, no child means no descendant, and that saves the search.
        let has_children = self.reap();
        if cfg!(target_os = "linux") && !has_children {
            return false;
        }
        descendants::signal_all(self.command, signal) || has_children
    }

    /// Collects the children that have ended, and returns whether others are left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    self.status = Some(ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn repeat_while(&mut self, patience: Duration, step: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        while step(self) && start.elapsed() < patience {
            let _ = self.events.recv_timeout(RECHECK);
        }
    }
}
