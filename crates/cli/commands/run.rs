//! `spawngate run`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream;
use selector_core::{Chooser, Root, RunId};
use selector_tui::Screen;
use subagents::{Call, Event, Events, Image, Manager, Record, text_file};

use crate::answering::{Operator, Standing};
use crate::app::App;
use crate::args::{RunArgs, RunnerKind};
use crate::exit::Exit;
use crate::output;
use crate::screens::live::Live;
use crate::screens::plain::Progress;
use crate::signals::Termination;
use crate::tree::{Order, Tree, Update, arrange, wording};

const MAX_IMAGE_BYTES: usize = 20 << 20;

pub async fn main(args: RunArgs) -> anyhow::Result<Exit> {
    let app = App::load(&args.gate)?;
    let mut standing = Standing::of(&app);
    let resumed =
        args.resume.as_deref().map(|id| super::runs::find(&app.store(), id)).transpose()?;
    let call = call(&args, resumed.as_ref(), standing.is_inherited())?;
    let resumed_on_pi = resumed.is_some_and(|record| record.host.as_str() == "pi");
    let kind = args.child.runner.unwrap_or(if resumed_on_pi {
        RunnerKind::Pi
    } else {
        RunnerKind::Native
    });

    let tools = app.tools(&args.child.allow);
    let runner = app.runner(kind, standing.root_socket_for(kind, tools)?).await?;
    let operator = Operator::of(&args.ask, args.json);
    let (chooser, desk) = Chooser::attached();
    let provider =
        standing.provider(&app, args.gate.choose.as_ref(), &operator, || Arc::new(chooser));
    let manager = app.agent_manager(Root::with(provider), runner, tools)?.build();
    standing.connect(&app, &manager, args.ask.console);

    let mut termination = Termination::listen()?;
    let events = manager.subscribe();
    let run = manager.spawn(call)?;
    let on_screen = !args.json && !standing.is_inherited() && Screen::is_available();
    let mut live =
        on_screen.then(|| Live::new(desk, &app.settings, "spawngate run".to_owned(), "stop all"));
    let mut progress = Progress::default();
    let mut print = |event: Event| {
        if args.json {
            return output::print_json(&event);
        }
        progress.show(&event);
        Ok(())
    };
    let show = async {
        match &mut live {
            Some(live) => show_live(live, &events, &manager).await,
            None => print_until_error(&events, &mut print).await,
        }
    };
    tokio::select! {
        _ = run.finished() => {}
        () = termination.requested() => {}
        // The operator has quit, or there is nobody left to show anything to.
        _ = show => {}
    }
    standing.shut_down(&manager).await;
    let record = run.record();

    let tree = live.map(Live::close).map(|mut tree| {
        events.ready().for_each(|event| tree.apply(Update::Run(event)));
        tree
    });
    let printed = events.ready().try_for_each(print).and_then(|()| match &record.result {
        _ if args.json => output::print_json(&record),
        Some(answer) if record.started_at.is_some() => output::print_answer(answer),
        _ => Ok(()),
    });
    if !args.json && record.started_at.is_some() {
        summarise(&record, tree.as_ref());
    }
    let exit = Exit::of_run(&record);
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            output::note(format!(
                "the result could not be written ({error}); see `spawngate runs {}`",
                record.id
            ));
            Ok(Exit::FAILED)
        }
        _ => Ok(exit),
    }
}

fn call(args: &RunArgs, resumed: Option<&Record>, inherited: bool) -> anyhow::Result<Call> {
    let prompt = match &args.prompt {
        Some(prompt) => prompt.clone(),
        None if io::stdin().is_terminal() && resumed.is_some() => String::new(),
        None => {
            if io::stdin().is_terminal() {
                output::note("type the prompt, then Ctrl+D on a line of its own");
            }
            text_file::read_from(io::stdin(), Call::MAX_PROMPT_BYTES)
                .context("the prompt on stdin")?
        }
    };
    let read_image =
        |path: &Path| image(path).with_context(|| format!("the image {}", path.display()));
    Ok(Call {
        description: args.proposal.description.clone(),
        agent: args.agent.clone(),
        // Under a root, an answer in advance is a mere proposal.
        model: args
            .gate
            .choose
            .clone()
            .filter(|_| inherited)
            .or_else(|| args.proposal.model.clone()),
        thinking: args.proposal.thinking.clone(),
        resume: resumed.map(|record| record.id.clone()),
        isolated: args.worktree.then_some(true),
        images: args.image.iter().map(|path| read_image(path)).collect::<Result<_, _>>()?,
        ..Call::new(prompt)
    })
}

fn image(path: &Path) -> anyhow::Result<Image> {
    let bytes = text_file::read_bytes(File::open(path)?, MAX_IMAGE_BYTES)?;
    let media_type = infer::get(&bytes).map(|kind| kind.mime_type());
    let media_type = media_type
        .filter(|kind| matches!(*kind, "image/png" | "image/jpeg" | "image/gif" | "image/webp"));
    let media_type = media_type.context("it is not a PNG, JPEG, GIF or WebP file")?.to_owned();
    Ok(Image { media_type, base64: BASE64_STANDARD.encode(bytes) })
}

async fn show_live(live: &mut Live, events: &Events, manager: &Manager) -> io::Result<()> {
    let updates = stream::unfold(events, |events| async move {
        Some((Update::Run(events.next().await?), events))
    });
    let obey = |id: &RunId, order| match (manager.find(id), order) {
        (Some(run), Order::Stop) => run.stop(),
        (Some(run), Order::Steer(message)) => drop(run.steer(message)),
        (None, _) => {}
    };
    live.show(updates, obey).await
}

async fn print_until_error(
    events: &Events,
    mut print: impl FnMut(Event) -> io::Result<()>,
) -> io::Result<()> {
    while let Some(event) = events.next().await {
        print(event)?;
    }
    Ok(())
}

fn summarise(top: &Record, tree: Option<&Tree>) {
    let records = tree.map_or_else(|| vec![top], Tree::records);
    let mut text = wording::table(&arrange(&records));
    if top.tree_cost.usd > top.cost.unwrap_or(0.0) || records.len() > 1 {
        text.extend(["tree cost: ", &wording::spend(top.tree_cost), "\n"]);
    }
    if top.refused_descendants > 0 {
        text.extend([
            &top.refused_descendants.to_string(),
            " subagent(s) refused; see `spawngate runs ",
            top.id.as_str(),
            "`\n",
        ]);
    }
    output::progress(&text);
}
