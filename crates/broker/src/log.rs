//! The log's lines for a manager's runs.

use std::collections::HashMap;

use subagents::{Event, Events, RunError};

/// Logs each decision and each end, until the manager shuts down.
pub(crate) async fn follow(events: Events) {
    let mut logged = HashMap::new();
    while let Some(event) = events.next().await {
        match event {
            Event::Updated { run } => {
                let Some(choice) = run.choice().filter(|_| run.started_at.is_some()) else {
                    continue;
                };
                if logged.insert(run.id.clone(), choice.clone()).as_ref() != Some(&choice) {
                    tracing::info!(run = %run.id, host = %run.host, agent = %run.agent, proposal = %run.proposed, ?choice, "decided");
                }
            }
            Event::Finished { run } => {
                logged.remove(&run.id);
                // Any other error may quote a prompt.
                if let Some(refusal) = run.error.as_ref().and_then(RunError::refusal) {
                    tracing::info!(run = %run.id, %refusal, "refused");
                } else {
                    tracing::info!(run = %run.id, status = %run.status, "ended");
                }
            }
            _ => {}
        }
    }
}
