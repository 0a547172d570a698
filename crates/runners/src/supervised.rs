//! A process that does not outlive its run.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use subagents::Child;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

/// How long a process gets between being asked to end and being killed.
pub(crate) const GRACE: Duration = Duration::from_secs(5);

/// Dropping this sends `SIGTERM`, then `SIGKILL`. The run that owns it finishes only after the
/// process has ended, so that nothing writes to a workspace that is being closed.
pub(crate) struct Supervised {
    signals: mpsc::UnboundedSender<Signal>,
    exit: JoinHandle<io::Result<ExitStatus>>,
}

impl Supervised {
    pub fn new(process: tokio::process::Child, owner: Option<&Child>) -> Self {
        let (signals, inbox) = mpsc::unbounded_channel();
        let supervision = supervise(process, inbox);
        let exit = match owner {
            Some(owner) => owner.spawn_awaited(supervision),
            None => tokio::spawn(supervision),
        };
        Self { signals, exit }
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if the process has ended.
        let _ = self.signals.send(signal);
    }

    /// May be dropped and called again, until it has returned.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        (&mut self.exit).await?
    }

    /// Does what dropping does, and waits for the end.
    pub async fn end(self) {
        drop(self.signals);
        let _ = self.exit.await;
    }
}

async fn supervise(
    mut process: tokio::process::Child,
    mut signals: mpsc::UnboundedReceiver<Signal>,
) -> io::Result<ExitStatus> {
    loop {
        tokio::select! {
            biased;
            status = process.wait() => return status,
            signal = signals.recv() => match signal {
                Some(signal) => send(&process, signal),
                None => break,
            },
        }
    }
    send(&process, Signal::TERM);
    if tokio::time::timeout(GRACE, process.wait()).await.is_err() {
        send(&process, Signal::KILL);
    }
    process.wait().await
}

fn send(process: &tokio::process::Child, signal: Signal) {
    if let Some(pid) = process.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = kill_process(pid, signal);
    }
}
