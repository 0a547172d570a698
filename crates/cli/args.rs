//! The command line, as it is typed.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use broker::Grouping;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use hosts::Host;
use strum::VariantNames;
use subagents::{Tool, UnknownTool};

use crate::since::Since;

/// No subagent starts until its operator has chosen its model and thinking level.
#[derive(Debug, Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  spawngate exec -- echo {model} {thinking}      Try the form; no key is needed
  spawngate run \"Where are sessions checked?\"    Run an agent, choosing for it and each child
  spawngate setup claude && spawngate console    Gate Claude Code's own subagents

Exit codes: 0 completed, 1 the run failed, 2 usage or settings, 3 completed but a subagent was
refused, 125 the gate refused and nothing started, 130 cancelled."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Append to this file why each spawn was decided as it was [env: SPAWNGATE_LOG]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Tracing")]
    #[expect(clippy::doc_markdown, reason = "it is help text")]
    pub log: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run an agent; it and each of its subagents pass the gate
    Run(RunArgs),
    /// Run any command on a chosen model and level
    Exec(ExecArgs),
    /// List the available models, or search them
    Models(ModelsArgs),
    /// List the agent types and where each comes from
    Agents {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show stored runs as trees, with their cost
    Runs(RunsArgs),
    /// Show what was spent, by day, project, host, agent or model
    Cost(CostArgs),
    /// Answer for all of your other processes, and watch their runs
    Console(ConsoleArgs),
    /// List or drop the answers that you have kept for a session
    Kept(KeptArgs),
    /// Answer one question in JSON, from stdin
    Ask(QuestionArgs),
    /// Gate another program's subagents, speaking the protocol on stdio
    Serve(ServeArgs),
    /// Serve the subagent tools to an MCP host on stdio
    Mcp(McpArgs),
    /// Gate a host's own subagents; the host calls this, see `setup`
    Hook(HookArgs),
    /// Install the gate in a host, or in all that you have
    Setup(SetupArgs),
    /// Check that the gate is really in force in each host
    Doctor,
    /// Check the policy rules, or ask which would answer a spawn
    Policy(crate::commands::policy::PolicyArgs),
    /// Show or change settings; alone, open the settings screen
    Config(ConfigArgs),
    /// Let this project's settings and agent files take effect
    Trust {
        /// Take the trust back
        #[arg(long)]
        remove: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How spawns are answered without asking.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Answering")]
pub struct GateArgs {
    /// Answer in advance with this model and level, or preset
    #[arg(long, value_name = "SPEC:LEVEL")]
    pub choose: Option<String>,
    /// Use the policy rules of this file in place of your own
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Set a setting for this invocation
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

/// Where the operator is asked.
#[derive(Debug, Args)]
#[command(next_help_heading = "Answering")]
pub struct AskArgs {
    /// Never ask; refuse what --choose and the policy do not decide
    #[arg(long, conflicts_with = "console")]
    pub no_ask: bool,
    /// Ask at the running console, and not on this terminal
    #[arg(long)]
    pub console: bool,
}

#[derive(Debug, Args)]
pub struct ProposalArgs {
    /// Propose a model; this places the form's cursor and never answers
    #[arg(long, value_name = "SPEC")]
    pub model: Option<String>,
    /// Propose a thinking level
    #[arg(long, value_name = "LEVEL")]
    pub thinking: Option<String>,
    /// Say in a few words what the run is for
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
}

#[derive(Debug, Args)]
pub struct ChildArgs {
    /// Grant tools beyond read, grep, find and ls: edit, write, bash; or none
    #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
    pub allow: Vec<Grant>,
    /// What runs the children [default: native]
    #[arg(long, value_enum, ignore_case = true)]
    pub runner: Option<RunnerKind>,
}

/// One word of `--allow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Tool(Tool),
    /// Not even what the settings allow.
    None,
}

impl Grant {
    pub fn tool(self) -> Option<Tool> {
        if let Self::Tool(tool) = self { Some(tool) } else { None }
    }
}

impl FromStr for Grant {
    type Err = UnknownTool;

    fn from_str(word: &str) -> Result<Self, UnknownTool> {
        if word.trim().eq_ignore_ascii_case("none") {
            Ok(Self::None)
        } else {
            word.parse().map(Self::Tool)
        }
    }
}

fn host() -> impl TypedValueParser<Value = &'static dyn Host> {
    let names = hosts::ALL.iter().map(|host| PossibleValue::new(host.name()).help(host.title()));
    PossibleValuesParser::new(names)
        .try_map(|name| hosts::named(&name).ok_or("there is no such host"))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum RunnerKind {
    /// An agent loop in this process
    #[default]
    Native,
    /// A pi process for each child, with pi's logins
    Pi,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  spawngate run --agent explore \"Where are sessions checked?\"
  spawngate run --allow edit,write,bash --worktree \"Fix the failing test\"
  git diff | spawngate run --choose anthropic/claude-haiku-4-5:low --json
  spawngate run --resume 3fa9c1 \"Now add a test\"")]
pub struct RunArgs {
    /// The task; whatever is piped in follows it
    pub prompt: Option<String>,
    /// The agent type [default: general-purpose]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub proposal: ProposalArgs,
    #[command(flatten)]
    pub child: ChildArgs,
    /// Give the model a PNG, JPEG, GIF or WebP image
    #[arg(long, value_name = "FILE")]
    pub image: Vec<PathBuf>,
    /// Work in a git worktree; changes end up on a branch
    #[arg(long)]
    pub worktree: bool,
    /// Continue a stored run on its own pair; the start of its id will do
    #[arg(long, value_name = "ID", conflicts_with_all = ["agent", "model", "thinking", "worktree", "description"])]
    pub resume: Option<String>,
    /// Print one event a line, and last the run's record; never opens the form
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub ask: AskArgs,
}

#[derive(Debug, Args)]
#[command(after_help = "\
{model}, {provider}, {id} and {thinking} are replaced in the arguments, with no shell.
The command also gets SPAWNGATE_MODEL and SPAWNGATE_THINKING.

Examples:
  spawngate exec -- pi --model {model} --thinking {thinking}
  spawngate exec --host claude -- claude --model {id} --effort {thinking}")]
pub struct ExecArgs {
    /// Offer only the models that match; `*` matches any text
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub models: Vec<String>,
    /// Offer the models of this JSON file, as `models --json` prints it
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
    /// Offer this host's own models and levels
    #[arg(long, value_parser = host(), ignore_case = true, conflicts_with = "catalog")]
    pub host: Option<&'static dyn Host>,
    #[command(flatten)]
    pub proposal: ProposalArgs,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub ask: AskArgs,
}

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  spawngate models --all opus\n  spawngate models --all --json > catalog.json"
)]
pub struct ModelsArgs {
    /// Words to search for, as in the form
    pub query: Vec<String>,
    /// List every known model, with or without a key
    #[arg(long, conflicts_with = "runner")]
    pub all: bool,
    /// List the models of this JSON file
    #[arg(long, value_name = "FILE", conflicts_with = "runner")]
    pub catalog: Option<PathBuf>,
    /// List this runner's models [default: native]
    #[arg(long, value_enum, ignore_case = true)]
    pub runner: Option<RunnerKind>,
    /// First update the catalogue from models.dev, or from the setting `catalogue_url`
    #[arg(long, conflicts_with_all = ["catalog", "runner"])]
    pub refresh: bool,
    /// Print a JSON array, which --catalog reads
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  spawngate runs --since 7d --project .
  spawngate runs 3fa9c1 --transcript
  spawngate runs --prune --older-than 30d")]
pub struct RunsArgs {
    /// Show this run in full; the start of its id will do
    #[arg(conflicts_with_all = ["search", "since", "project", "newest", "prune"])]
    pub id: Option<String>,
    /// Show the run's conversation
    #[arg(long, requires = "id", conflicts_with = "json")]
    pub transcript: bool,
    /// List the runs whose transcripts have this text
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// List the trees from this time on: 7d, today, or a date
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Since>,
    /// List the trees in this folder or under it
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// List so many of the newest trees [default: 20, and all with --json]
    #[arg(short = 'n', value_name = "COUNT")]
    pub newest: Option<u32>,
    /// Delete old transcripts; records and costs stay
    #[arg(long, requires = "older_than", conflicts_with_all = ["search", "since", "project", "newest", "json"])]
    pub prune: bool,
    /// Prune the runs that ended before this time: 30d, or a date
    #[arg(long, value_name = "WHEN", requires = "prune")]
    pub older_than: Option<Since>,
    /// Print the run's record, or an array of records
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  spawngate cost --since 7d\n  spawngate cost --by model --json"
)]
pub struct CostArgs {
    /// Count from this time on: 7d, today, or a date
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Since>,
    /// What each row stands for
    #[arg(long, default_value = "day", ignore_case = true, value_parser = PossibleValuesParser::new(Grouping::VARIANTS).try_map(|name| name.parse::<Grouping>()))]
    pub by: Grouping,
    /// Print a JSON object with `total` and `rows`
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct ConsoleArgs {
    /// Listen at this socket, show only forms, and leave when none is left
    #[arg(long, value_name = "SOCKET", hide = true)]
    pub until_idle: Option<PathBuf>,
    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Debug, Args)]
pub struct KeptArgs {
    /// Only this session's; the start of its name will do
    pub session: Option<String>,
    /// Drop them, so that you are asked again
    #[arg(long)]
    pub drop: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "\
The reply is one line of JSON. The exit code is 0 if a pair was chosen, 125 if the spawn was refused, and 130 if it was cancelled.

Example:
  echo '{\"description\":\"dig\",\"catalogue\":{\"models\":[{\"provider\":\"lab\",\"id\":\"small\"}]}}' | spawngate ask")]
pub struct QuestionArgs {
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub ask: AskArgs,
}

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// Take this host's events from its adapter
    #[arg(long, value_parser = host(), ignore_case = true)]
    pub host: Option<&'static dyn Host>,
    /// Print the protocol's JSON Schema
    #[arg(long, exclusive = true)]
    pub schema: bool,
    #[command(flatten)]
    pub gate: GateArgs,
    /// Never ask; refuse what --choose and the policy do not decide
    #[arg(long)]
    pub no_ask: bool,
}

#[derive(Debug, Args)]
pub struct McpArgs {
    #[command(flatten)]
    pub child: ChildArgs,
    /// The session that limits and kept answers go by [default: the one that a host's adapter names, or a new one]
    #[arg(long, value_name = "NAME")]
    pub session: Option<String>,
    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Debug, Args)]
pub struct HookArgs {
    /// The host that calls
    #[arg(value_parser = host(), ignore_case = true)]
    pub host: &'static dyn Host,
    /// Deny after this long without an answer [default: just below the host's own time-out]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub deadline: Option<std::time::Duration>,
    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Debug, Args)]
pub struct SetupArgs {
    /// The host [default: all that are installed]
    #[arg(value_parser = host(), ignore_case = true)]
    pub host: Option<&'static dyn Host>,
    /// Take out what setup put in
    #[arg(long)]
    pub remove: bool,
    /// Show the change, and make none
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  spawngate config set max_cost 5
  spawngate config set presets.cheap anthropic/claude-haiku-4-5:low
  spawngate config set --project scoped_models 'anthropic/*,lab/*'")]
pub struct ConfigArgs {
    #[command(subcommand)]
    pub action: Option<ConfigAction>,
    /// Change the project's file, and not your own
    #[arg(long, global = true)]
    pub project: bool,
}

#[derive(Debug, Subcommand)]
pub enum ConfigAction {
    /// Show each value, its source, and the values that it shadows
    Show {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print the value in force
    Get {
        /// A setting, or a path in one such as presets.cheap
        key: String,
    },
    /// Save a value
    Set {
        /// A setting, or a path in one such as presets.cheap
        key: String,
        /// TOML, plain text, or a comma list
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a value, so that it is inherited again
    Unset {
        /// A setting, or a path in one such as presets.cheap
        key: String,
    },
}
