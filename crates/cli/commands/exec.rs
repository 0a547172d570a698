//! `spawngate exec`.

use std::path::Path;
use std::sync::Arc;

use runners::CommandRunner;
use selector_core::{
    Answer, Catalogue, Choice, Pattern, PromptPreview, Proposal, Refusal, Root, RunId,
    SelectionRequest, SpawnSelectionProvider, async_trait,
};
use selector_tui::TerminalChooser;
use subagents::External;

use crate::answering::{Operator, Provider, Standing};
use crate::app::App;
use crate::args::ExecArgs;
use crate::exit::Exit;
use crate::signals::Termination;
use crate::{catalogue_file, output};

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
    let mut standing = Standing::of(&app);
    let request = request(&args, catalogue(&app, &args)?, &standing)?;
    let runner = Arc::new(CommandRunner::new(
        request.catalogue.clone(),
        args.command,
        Some(standing.root_socket()?),
    ));

    let form = || {
        TerminalChooser::default()
            .keymap(app.settings.keys.0.clone())
            .theme(app.settings.theme())
            .host_handles_signals()
            .start()
    };
    let operator = Operator::of(&args.ask, false);
    let command = standing.provider(&app, args.gate.choose.as_ref(), &operator, form);
    let descendants = if args.ask.no_ask {
        standing.provider(&app, None, &operator, form)
    } else {
        standing.remote_provider(&app, None)
    };
    let manager = app
        .manager(
            Root::with(ByDepth { top: request.run.clone(), command, descendants }),
            Arc::clone(&runner),
        )
        .build();
    standing.connect(&app, &manager, true);

    let mut termination = Termination::listen()?;
    let run = manager.spawn_external(External::new(request, Arc::clone(&runner)))?;
    tokio::select! {
        biased;
        // From here on, signals are the command's to answer.
        _ = run.started() => {}
        () = termination.requested() => run.stop(),
    }
    let record = run.finished().await;
    standing.shut_down(&manager).await;
    // The chooser gives the terminal back before anything is said on it.
    tokio::task::yield_now().await;
    Ok(match (runner.exit_code(), &record.error) {
        (Some(code @ (126 | 127)), Some(error)) => {
            output::note(error);
            Exit(code)
        }
        (Some(code), _) => Exit(code),
        (None, _) => Exit::of_run(&record),
    })
}

fn catalogue(app: &App, args: &ExecArgs) -> anyhow::Result<Catalogue> {
    let all = match &args.catalog {
        Some(path) => catalogue_file::read(path)?.with_preferences(app.settings.preferences()),
        None => app.every_known_model(),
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

fn request(
    args: &ExecArgs,
    catalogue: Catalogue,
    standing: &Standing,
) -> anyhow::Result<SelectionRequest> {
    let mut proposal = Proposal::default();
    if !catalogue.is_empty() {
        if let Some(spec) = standing.proposed_model(&args.gate, &args.proposal) {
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
    (request.agent, request.host) = ("exec".into(), "exec".into());
    (request.prompt, request.proposal) = (PromptPreview::new(&words.join(" ")), proposal);
    Ok(request)
}
