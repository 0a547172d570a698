//! The `bash` tool.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{CommandWrap, ProcessSession};
use selector_core::RunId;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStdout, Command};

use super::output::MAX_BYTES;
use super::{Done, Outcome};
use crate::ParentLink;
use crate::secrets::Secrets;

/// Runs `$1` beside a watcher that kills the whole process group when our end of stdin closes.
/// That happens when the call ends, when the run is stopped, and when this process is killed.
const WRAPPER: &str = r#"exec 3<&0 </dev/null 2>&1
(read _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec bash -c "$1" 3<&-"#;

/// How long output may trickle in from a process that has left the group.
const DRAIN: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
pub(super) struct Bash {
    command: String,
    timeout: Option<f64>,
}

pub(super) struct Shell {
    pub run: RunId,
    pub root_socket: Option<PathBuf>,
    pub timeout: Duration,
}

impl Shell {
    pub async fn run(&self, dir: &Path, secrets: &Secrets, bash: &Bash) -> Outcome {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WRAPPER, "sh", &bash.command]).current_dir(dir);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        for name in secrets.variables() {
            command.env_remove(name);
        }
        ParentLink::pass_to(&mut command, &self.run, self.root_socket.as_deref());
        let asked =
            bash.timeout.filter(|&s| s > 0.0).and_then(|s| Duration::try_from_secs_f64(s).ok());
        let limit = asked.unwrap_or(self.timeout).min(self.timeout);

        let mut tail = Tail::default();
        let status =
            watch(command, limit, &mut tail).await.map_err(|e| format!("bash did not run: {e}"))?;
        let output = tail.into_text();
        match status {
            Some(status) if status.success() && output.is_empty() => {
                Ok(Done("[no output]".into(), None))
            }
            Some(status) if status.success() => Ok(Done(output, None)),
            Some(status) => Err(format!("{output}\n[{status}]")),
            None => Err(format!("{output}\n[killed at the time limit of {limit:?}]")),
        }
    }
}

/// The command's status, or `None` if it ran out of time.
async fn watch(
    command: Command,
    limit: Duration,
    tail: &mut Tail,
) -> io::Result<Option<ExitStatus>> {
    // A session of its own has no terminal, so the command cannot draw over the form or read its keys.
    let mut child = CommandWrap::from(command).wrap(ProcessSession).spawn()?.into_inner();
    let lifeline = child.stdin().take();
    let mut output = child.stdout().take().ok_or(io::ErrorKind::BrokenPipe)?;
    let reading = async {
        tail.read_all(&mut output).await;
        std::future::pending::<()>().await;
    };
    let status = tokio::select! {
        status = tokio::time::timeout(limit, child.wait()) => status.ok().transpose()?,
        () = reading => None,
    };
    drop(lifeline);
    let _ = tokio::time::timeout(DRAIN, tail.read_all(&mut output)).await;
    Ok(status)
}

/// The end of a command's output, which is where its errors are.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    dropped: usize,
}

impl Tail {
    async fn read_all(&mut self, output: &mut ChildStdout) {
        let mut chunk = vec![0; 32 << 10];
        while let Ok(length @ 1..) = output.read(&mut chunk).await {
            self.bytes.extend(&chunk[..length]);
            let excess = self.bytes.len().saturating_sub(MAX_BYTES);
            self.bytes.drain(..excess);
            self.dropped += excess;
        }
    }

    fn into_text(mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        match self.dropped {
            0 => text.into_owned(),
            dropped => format!("[cut: the first {dropped} bytes]\n{text}"),
        }
    }
}
