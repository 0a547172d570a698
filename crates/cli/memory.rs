//! What the form remembers, kept in the accounts and the user's settings.

use std::io;
use std::sync::Arc;

use broker::{Accounts, Kept};
use indexmap::IndexSet;
use plumbing::text_file;
use selector_core::{Pair, SafeText, SelectionRequest};
use selector_tui::{History, KeptAnswer, Memory, RuleDraft};

use crate::app::App;
use crate::paths::Paths;
use crate::settings::edit;

#[derive(Debug)]
pub struct StoredMemory {
    accounts: Accounts,
    paths: Paths,
    /// The only one whose kept answers are listed.
    session: Option<SafeText>,
}

impl StoredMemory {
    pub fn of(app: &App) -> Arc<dyn Memory> {
        Self::of_session(app, None)
    }

    pub fn of_session(app: &App, session: Option<SafeText>) -> Arc<dyn Memory> {
        Arc::new(Self { accounts: app.paths.accounts(), paths: app.paths.clone(), session })
    }
}

pub fn for_the_form(Kept { host, session, agent, pair }: Kept) -> KeptAnswer {
    KeptAnswer { host, session, agent, pair }
}

fn for_the_accounts(answer: &KeptAnswer) -> Kept {
    let KeptAnswer { host, session, agent, pair } = answer.clone();
    Kept { host, session, agent, pair }
}

/// History only orders a list, so a form does without it if it cannot be read.
impl Memory for StoredMemory {
    fn history(&self, request: &SelectionRequest) -> History {
        let host = request.host.as_str();
        let choices = self.accounts.recent_choices(host).unwrap_or_default();
        let for_agent = choices.iter().find(|(agent, _)| *agent == request.agent);
        let recent: IndexSet<_> = choices.iter().map(|(_, pair)| pair.clone()).collect();
        History {
            last_for_agent: for_agent.map(|(_, pair)| pair.clone()),
            recent: recent.into_iter().collect(),
            typical_costs: self
                .accounts
                .typical_costs(host, request.agent.as_str())
                .unwrap_or_default(),
        }
    }

    fn keep(&self, answer: &KeptAnswer) -> io::Result<()> {
        Ok(self.accounts.keep(&for_the_accounts(answer))?)
    }

    fn kept(&self) -> Vec<KeptAnswer> {
        self.accounts
            .kept(self.session.as_ref())
            .unwrap_or_default()
            .into_iter()
            .map(for_the_form)
            .collect()
    }

    fn drop_kept(&self, answer: &KeptAnswer) -> io::Result<()> {
        Ok(self.accounts.drop_kept(&for_the_accounts(answer))?)
    }

    fn draft_rule(&self, request: &SelectionRequest, pair: &Pair) -> RuleDraft {
        RuleDraft {
            file: text_file::short_path(&self.paths.config_file()),
            text: edit::draft_rule(request.host.as_str(), request.agent.as_str(), pair),
        }
    }

    fn write_rule(&self, request: &SelectionRequest, pair: &Pair) -> io::Result<()> {
        edit::append_rule(&self.paths, &self.draft_rule(request, pair).text)
            .map_err(|error| io::Error::other(format!("{error:#}")))
    }
}
