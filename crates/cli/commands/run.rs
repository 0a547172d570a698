//! `spawngate run`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use broker::{Broker, Carrier, Wiring};
use plumbing::text_file;
use runners::NativeRunner;
use rustix::fs::FileType;
use selector_core::{Chooser, Root};
use selector_tui::Screen;
use subagents::{Call, Image, Record, ToolSet};

use crate::answering;
use crate::app::App;
use crate::args::{RunArgs, RunnerKind};
use crate::exit::Exit;
use crate::memory::StoredMemory;
use crate::output;
use crate::paths::Paths;
use crate::screens::live::Live;
use crate::screens::watcher::Watcher;
use crate::signals::Termination;

/// How long stdin may take before the user is told what we wait for.
const QUIET_WAIT: Duration = Duration::from_millis(500);
const MAX_IMAGE_BYTES: usize = 20 << 20;

/// How long a reader that has stalled may keep a process alive that was asked to end.
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_secs(3);

pub async fn main(args: RunArgs) -> anyhow::Result<Exit> {
    if args.child.runner != Some(RunnerKind::Pi) {
        NativeRunner::warm_up();
    }
    let paths = Paths::find()?;
    paths.accounts().open_ahead();
    let resumed = args.resume.as_deref().map(|id| super::runs::find(&paths, id)).transpose()?;
    let top = resumed.clone().map(|record| top_of(&paths, record)).transpose()?;
    // A resume is bound by the settings of its own project, wherever it is typed.
    let dir = top.as_ref().map(|top| top.dir.clone());
    if let Some(gone) = dir.as_ref().filter(|dir| !dir.is_dir()) {
        bail!(
            "the run worked in {}, which is gone; put it back, or link to it there",
            gone.display()
        );
    }
    let app = App::load_in(paths, dir, &args.gate)?;
    let tools = app.tools(&args.child.allow);
    resumed.iter().try_for_each(|record| check_resume(&app, record, &args, tools))?;
    let call = call(&app, &args, resumed.as_ref())?;
    if let Some(pair) =
        resumed.as_ref().and_then(Record::pair).filter(|_| args.gate.choose.is_some())
    {
        output::note(format!("the run resumes on {pair}; --choose answers only for its subagents"));
    }
    let resumed_on_pi = resumed.is_some_and(|record| record.host.as_str() == "pi");
    let kind = args.child.runner.unwrap_or(if resumed_on_pi {
        RunnerKind::Pi
    } else {
        RunnerKind::Native
    });

    let (chooser, desk) = Chooser::attached();
    let operator = answering::operator_of(&args.ask, args.json, || Arc::new(chooser));
    let wiring = answering::wiring(&app.paths, &args.gate, operator.clone())?;
    let broker = Broker::new(Wiring {
        reports_to_console: args.ask.console,
        dir: app.dir.clone(),
        ..wiring
    });
    let root_socket = app.root_socket_for(&broker, kind, tools).await?;
    let runner = app.runner(kind, root_socket.as_ref()).await?;
    let root = Root::with(broker.provider(&app.broker_rules(args.gate.choose.as_ref()), operator));
    let manager = app.agent_manager(&broker, root, runner, tools)?.build();
    broker.attach(&manager);

    let mut termination = Termination::listen()?;
    let events = manager.subscribe();
    let run = manager.spawn(call)?;
    let on_screen = !args.json && app.parent.is_none() && Screen::is_available();
    let mut watcher = if on_screen {
        let top = top.unwrap_or_else(|| run.record());
        let session = top.session.unwrap_or_else(|| top.id.as_str().into());
        let live = Live::new(desk, &app.settings, "spawngate run".to_owned(), "stop all")
            .with_memory(StoredMemory::of_session(&app, Some(session)));
        Watcher::on_screen(events, live)
    } else {
        Watcher::printing(events, args.json)
    };
    let signalled = tokio::select! {
        _ = run.finished() => false,
        () = termination.requested() => true,
        () = watcher.until_given_up(&manager) => false,
    };
    broker.shut_down().await;

    let out_of_patience = async {
        if !signalled {
            termination.requested().await;
        }
        tokio::time::sleep(PATIENCE_AFTER_SIGNAL).await;
    };
    tokio::select! {
        exit = watcher.conclude(run.record()) => exit,
        () = out_of_patience => Ok(Exit::CANCELLED),
    }
}

/// The top run of the `run` command that `record` belongs to.
fn top_of(paths: &Paths, record: Record) -> anyhow::Result<Record> {
    let parent = record.parent.as_ref().map(|id| paths.accounts().record(id)).transpose()?;
    match parent.flatten().filter(|parent| parent.host == record.host) {
        Some(parent) => top_of(paths, parent),
        None => Ok(record),
    }
}

/// A resume takes today's grants, and must not lose one of its own unnoticed.
fn check_resume(
    app: &App,
    record: &Record,
    args: &RunArgs,
    granted: ToolSet,
) -> anyhow::Result<()> {
    let Record { id, host, .. } = record;
    let is_ours = app.paths.accounts().carrier(id)? == Some(Carrier::Manager);
    ensure!(is_ours, "run {id} was carried out by `{host}`, and can be resumed only there");
    let is_pruned = app.paths.accounts().is_pruned(id)?;
    ensure!(!is_pruned, "run {id} was pruned, so it cannot go on; start a new run");
    let lost = (record.tools - granted).names().join(",");
    if !lost.is_empty() {
        ensure!(
            !args.child.allow.is_empty(),
            "run {id} had {lost}; pass --allow {lost} to keep that, or --allow none to go on without"
        );
        output::note(format!("the run goes on without {lost}"));
    }
    Ok(())
}

/// The PROMPT, and after it whatever is piped in.
fn prompt(given: Option<&str>, resumes: bool) -> anyhow::Result<String> {
    let is_typed = io::stdin().is_terminal();
    if is_typed && (given.is_some() || resumes) {
        return Ok(given.unwrap_or_default().to_owned());
    } else if is_typed {
        output::note("type the prompt, then Ctrl+D on a line of its own");
    }
    let (finished, reading) = mpsc::channel::<()>();
    // A pipe that is merely inherited never ends, and the wait would look like a hang.
    if !is_typed && rustix::fs::fstat(io::stdin()).is_ok_and(|file| may_never_end(&file)) {
        std::thread::spawn(move || {
            if reading.recv_timeout(QUIET_WAIT) == Err(RecvTimeoutError::Timeout) {
                output::note("waiting for stdin to end; add </dev/null if there is no input");
            }
        });
    }
    let piped =
        text_file::read_from(io::stdin(), Call::MAX_PROMPT_BYTES).context("the prompt on stdin")?;
    drop(finished);
    Ok(match given {
        Some(given) if piped.trim().is_empty() => given.to_owned(),
        Some(given) => format!("{given}\n\n{piped}"),
        None => piped,
    })
}

fn may_never_end(file: &rustix::fs::Stat) -> bool {
    matches!(FileType::from_raw_mode(file.st_mode), FileType::Fifo | FileType::Socket)
}

fn call(app: &App, args: &RunArgs, resumed: Option<&Record>) -> anyhow::Result<Call> {
    let read_image =
        |path: &Path| image(path).with_context(|| format!("the image {}", path.display()));
    let images = args.image.iter().map(|path| read_image(path)).collect::<Result<_, _>>()?;
    let mut call = Call::new(prompt(args.prompt.as_deref(), resumed.is_some())?);
    call.description.clone_from(&args.proposal.description);
    call.agent.clone_from(&args.agent);
    call.model = app.proposed_model(&args.gate, &args.proposal).cloned();
    call.thinking.clone_from(&args.proposal.thinking);
    call.resume = resumed.map(|record| record.id.clone());
    call.isolated = args.worktree.then_some(true);
    call.images = images;
    Ok(call)
}

fn image(path: &Path) -> anyhow::Result<Image> {
    let bytes = text_file::read_bytes(File::open(path)?, MAX_IMAGE_BYTES)?;
    let media_type = infer::get(&bytes).map(|kind| kind.mime_type());
    let media_type = media_type
        .filter(|kind| matches!(*kind, "image/png" | "image/jpeg" | "image/gif" | "image/webp"));
    let media_type = media_type.context("it is not a PNG, JPEG, GIF or WebP file")?.to_owned();
    Ok(Image { media_type, base64: BASE64_STANDARD.encode(bytes) })
}
