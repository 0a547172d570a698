//! The in-process runner: an agent loop on a provider's API.

mod bill;
mod calls;
mod compaction;
mod history;
mod requests;
mod session;
mod system_prompt;

use std::path::PathBuf;
use std::time::Duration;

use selector_core::{Catalogue, async_trait};
use subagents::{Child, RunError, Runner};

use self::session::Session;
use crate::providers::Providers;
use crate::tools::{ToolOptions, Tools};

/// Runs children in this process, with streaming turns and tools.
#[derive(Debug)]
pub struct NativeRunner {
    providers: Providers,
    options: NativeOptions,
    tools: Tools,
}

/// How a [`NativeRunner`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NativeOptions {
    /// The folder of transcripts.
    pub transcripts: PathBuf,
    /// How long a reply may be silent before it counts as failed.
    pub stream_timeout: Duration,
    /// How often a request is sent again after a failure that may pass.
    pub max_retries: u32,
    /// How long one `bash` call may take.
    pub bash_timeout: Duration,
    /// The socket at which processes under `bash` find their root.
    pub root_socket: Option<PathBuf>,
}

impl NativeOptions {
    /// The defaults, with transcripts kept in `transcripts`.
    pub fn new(transcripts: impl Into<PathBuf>) -> Self {
        Self {
            transcripts: transcripts.into(),
            stream_timeout: Duration::from_mins(5),
            max_retries: 3,
            bash_timeout: Duration::from_mins(10),
            root_socket: None,
        }
    }
}

impl NativeRunner {
    /// Does on another thread the work that a process's first request would wait for.
    pub fn warm_up() {
        // With no thread to be had, the first request does it.
        let _ = std::thread::Builder::new().spawn(crate::wire::warm_up);
    }

    /// A runner on `providers`.
    pub fn new(providers: Providers, options: NativeOptions) -> Self {
        let tool_options = ToolOptions {
            runs: options.transcripts.clone(),
            bash_timeout: options.bash_timeout,
            root_socket: options.root_socket.clone(),
        };
        Self { tools: Tools::new(tool_options, providers.secrets().clone()), providers, options }
    }
}

#[async_trait]
impl Runner for NativeRunner {
    fn catalogue(&self) -> Catalogue {
        self.providers.catalogue().clone()
    }

    fn conceal(&self, text: String) -> String {
        self.providers.secrets().hide_in_content(text)
    }

    async fn run(&self, child: Child) -> Result<String, RunError> {
        Session::open(self, child)?.run().await
    }
}
