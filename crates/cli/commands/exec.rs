//! `spawngate exec`.

use std::path::Path;
use std::sync::Arc;

use broker::{Broker, Operator};
use runners::CommandRunner;
use selector_core::{
    Answer, Catalogue, Choice, Pattern, PromptPreview, Proposal, Refusal, Root, RunId,
    SelectionRequest, SpawnSelectionProvider, async_trait,
};
use subagents::{External, Runner};

use crate::answering::{self, Provider, RootSocket};
use crate::app::App;
use crate::args::ExecArgs;
use crate::exit::Exit;
use crate::output;
use crate::signals::Termination;

/// The command has the terminal, and `--choose` was for the command alone, so what runs under it
/// is answered differently.
struct ByDepth {
    /// The command's run.
    top: RunId,
    command: Provider,
    descendants: Provider,
}

impl ByDepth {
    fn provider_for(&self, request: &SelectionRequest) -> &Provider {
        if request.run == self.top { &self.command } else { &self.descendants }
    }
}

#[async_trait]
impl SpawnSelectionProvider for ByDepth {
    async fn select(&self, request: Arc<SelectionRequest>) -> Result<Answer, Refusal> {
        self.provider_for(&request).select(request).await
    }

    async fn readmit(
        &self,
        request: Arc<SelectionRequest>,
        stored: &Choice,
    ) -> Result<(), Refusal> {
        self.provider_for(&request).readmit(request, stored).await
    }
}

pub async fn main(args: ExecArgs) -> anyhow::Result<Exit> {
    let app = App::load(&args.gate)?;
    app.paths.accounts().open_ahead();
    let operator = answering::operator_of(&args.ask, false, || answering::terminal_form(&app));
    let broker = Broker::new(answering::wiring(&app.paths, &args.gate, operator.clone())?);
    let catalogue = catalogue(&app, &args).await?;
    let root_socket = RootSocket::open(&app, &broker).await?;
    let runner = Arc::new(CommandRunner::new(
        catalogue,
        args.command.clone(),
        Some(root_socket.path.clone()),
    ));
    let request = request(&app, &args, &runner)?;

    let below = if args.ask.no_ask { operator.clone() } else { Operator::AtConsole };
    let mut own_rules = app.broker_rules(args.gate.choose.as_ref());
    if let Some(host) = args.host {
        own_rules.policy = app.rules.with_exec_as(host.name()).policy(args.gate.choose.as_ref());
    }
    let root = Root::with(ByDepth {
        top: request.run.clone(),
        command: broker.provider(&own_rules, operator),
        descendants: broker.provider(&app.broker_rules(None), below),
    });
    let manager = app.manager(&broker, root, Arc::clone(&runner)).build();
    broker.attach(&manager);

    let mut termination = Termination::listen()?;
    let run = manager.spawn_external(External::new(request, Arc::clone(&runner)))?;
    tokio::select! {
        biased;
        // From here on, signals are the command's to answer.
        _ = run.started() => {}
        () = termination.requested() => run.stop(),
    }
    let record = run.finished().await;
    broker.shut_down().await;
    // The chooser gives the terminal back before anything is said on it.
    tokio::task::yield_now().await;
    Ok(match (runner.exit_code(), &record.error) {
        (Some(code @ (126 | 127)), Some(error)) => {
            output::note(error);
            Exit(code)
        }
        (Some(code), _) => Exit(code),
        (None, _) => crate::screens::watcher::exit_of(record).await?,
    })
}

async fn catalogue(app: &App, args: &ExecArgs) -> anyhow::Result<Catalogue> {
    let all = match (&args.catalog, args.host) {
        (Some(path), _) => app.models_in(path)?,
        (None, Some(host)) => {
            host.models(&app.paths.for_hosts()?).await?.with_preferences(app.settings.preferences())
        }
        (None, None) => app.every_known_model(),
    };
    if args.models.is_empty() {
        return Ok(all);
    }
    let patterns: Vec<_> = args.models.iter().map(|text| Pattern::from(text.as_str())).collect();
    let narrowed = all.filter(|model| patterns.iter().any(|pattern| pattern.matches_model(model)));
    let flag = format!("--models {}", args.models.join(","));
    Ok(narrowed.with_explanation(move |key| match key {
        Some(key) => all.get(key).map(|_| format!("{flag} leaves it out")),
        None => Some(format!("{flag} matches nothing; `*` matches any text, and `spawngate models --all` lists the models")),
    }))
}

fn request(app: &App, args: &ExecArgs, runner: &CommandRunner) -> anyhow::Result<SelectionRequest> {
    let catalogue = runner.catalogue();
    let mut proposal = Proposal::default();
    if !catalogue.is_empty() {
        if let Some(spec) = app.proposed_model(&args.gate, &args.proposal) {
            proposal = catalogue.proposal(spec, None)?;
        }
        let level =
            args.proposal.thinking.as_ref().map(|name| catalogue.level(name)).transpose()?;
        proposal.thinking = level.or(proposal.thinking);
    }
    // The description is stored, so it leaves out the arguments, which may hold a key.
    let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy()).collect();
    let program = Path::new(&args.command[0]).file_name().unwrap_or_default().to_string_lossy();
    let mut request =
        SelectionRequest::new(args.proposal.description.as_deref().unwrap_or(&program), catalogue);
    request.agent = "exec".into();
    request.host = "exec".into();
    request.prompt = PromptPreview::new(&runner.conceal(words.join(" ")));
    request.proposal = proposal;
    Ok(request)
}
