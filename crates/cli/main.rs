//! The `spawngate` command.

mod answering;
mod app;
mod args;
mod commands;
mod exit;
mod known_models;
mod logging;
mod memory;
mod output;
mod paths;
mod project;
mod screens;
mod settings;
mod signals;
mod since;
mod tree;
mod user;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::args::{Cli, Command};
use crate::exit::Exit;

/// Encoding requests makes many small allocations, which took a quarter of the time of a wide tree.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    runners::enable_keepers();
    let Cli { command, log } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            return commands::hook::deny_bad_usage(&error).unwrap_or_else(|| error.exit()).into();
        }
    };
    if let Some(path) = log.or_else(|| {
        std::env::var_os("SPAWNGATE_LOG").filter(|path| !path.is_empty()).map(Into::into)
    }) {
        logging::start(&path);
    }
    // The work is waiting on sockets, and one thread starts fastest.
    let exit = tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
        let outcome = runtime.block_on(dispatch(command));
        // A thread may be blocked on stdin or in a search that nobody waits for.
        runtime.shutdown_background();
        outcome
    });
    exit.map_err(anyhow::Error::from)
        .flatten()
        .unwrap_or_else(|error| Exit::of_error(&error))
        .into()
}

async fn dispatch(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Run(args) => commands::run::main(args).await,
        Command::Exec(args) => commands::exec::main(args).await,
        Command::Models(args) => commands::models::main(args).await,
        Command::Agents { json } => commands::agents::main(json),
        Command::Runs(args) => commands::runs::main(&args),
        Command::Cost(args) => commands::cost::main(&args),
        Command::Console(args) => commands::console::main(args).await,
        Command::Kept(args) => commands::kept::main(&args),
        Command::Ask(args) => commands::ask::main(args).await,
        Command::Serve(args) => commands::serve::main(args).await,
        Command::Mcp(args) => commands::mcp::main(args).await,
        Command::Hook(args) => Ok(commands::hook::main(args).await),
        Command::Setup(args) => commands::setup::main(&args),
        Command::Doctor => commands::doctor::main().await,
        Command::Policy(args) => commands::policy::main(args).await,
        Command::Config(args) => commands::config::main(args).await,
        Command::Trust { remove } => commands::trust::main(remove),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "spawngate", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::DONE)
        }
    }
}
