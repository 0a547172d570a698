//! What the plugin tells us.

use anyhow::bail;
use broker::ModelReply;
use broker::protocol::{Accepts, Ending};
use selector_core::{Catalogue, Level, Pair, PromptPreview, RunId};
use serde::Deserialize;
use serde_json::{Value, json};
use subagents::{Purpose, Usage};

use super::NAME;
use super::models::{self, Listed};
use crate::Context;
use crate::hook::ties::level_named;
use crate::sessions::{self, Draft, HostPair, Subagents};

/// The agent that writes a summary when a session's context is full.
const SUMMARISER: &str = "compaction";

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// A subagent's session has been given work, for the first time or again.
    Start(Box<Start>),
    /// A request is about to be sent on `pair`.
    Request { run: RunId, agent: String, pair: HostPair },
    /// A request has been answered.
    Reply { run: RunId, reply: Reply },
    /// Whether a session that the plugin has come upon is on record.
    IsKnown { place: Place },
    /// One that is not.
    Ungated { place: Place, agent: Option<String>, replies: Vec<Reply> },
    /// `doctor` wants to know that events get through.
    Probe,
}

/// A subagent's session.
#[derive(Debug, Deserialize)]
pub struct Place {
    /// The user's own session, at the top.
    session: String,
    id: String,
    parent: String,
    title: String,
    dir: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    place: Place,
    attended: bool,
    models: Vec<Listed>,
    agent: String,
    prompt: String,
    pair: HostPair,
    callers_pair: Option<HostPair>,
    default_model: Option<String>,
    compaction_model: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    id: String,
    ran: HostPair,
    is_summary: bool,
    tokens: Tokens,
    cost: f64,
    error: Option<String>,
}

/// No count includes another.
#[derive(Debug, Deserialize)]
struct Tokens {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: CacheTokens,
}

#[derive(Debug, Deserialize)]
struct CacheTokens {
    read: u64,
    write: u64,
}

pub async fn answer(context: &Context, event: Event) -> anyhow::Result<Value> {
    match event {
        Event::Start(event) => start(context, *event).await,
        Event::Request { run, agent, pair } => {
            clear(context, &run, &agent, pair).await.map(|()| Value::Null)
        }
        Event::Reply { run, reply } => {
            let Some(reply) = reply.counted() else { return Ok(Value::Null) };
            Ok(sessions::count(context, &run, reply).await?.into())
        }
        Event::IsKnown { place } => {
            Ok(place.subagents(context).tie_of(&place.id)?.is_some().into())
        }
        Event::Ungated { place, agent, replies } => {
            Ok(record_ungated(context, &place, &agent.unwrap_or_default(), replies).await?.into())
        }
        Event::Probe => Ok(Value::Null),
    }
}

async fn start(context: &Context, event: Start) -> anyhow::Result<Value> {
    let Start { place, models: listed, .. } = &event;
    let subagents = place.subagents(context);
    let (tie, pair) = if let Some(resumed) = subagents.resume(&place.id).await? {
        resumed
    } else {
        let (tie, pair) =
            subagents.ask(event.draft(context)?, Accepts::Stop.into(), event.attended).await?;
        subagents.tie(&place.id, &tie).await?;
        (tie, pair)
    };
    let mut spelled = HostPair::from(&pair);
    spelled.level = models::variant(listed, &pair).cloned();
    if spelled.level.is_none() && pair.thinking != Level::AUTO {
        return stop(context, &tie.run, format!("opencode no longer has {pair}")).await;
    }
    Ok(json!({ "run": tie.run, "pair": spelled }))
}

/// By now the request's model cannot be changed, so one that is wrong ends the run.
async fn clear(
    context: &Context,
    run: &RunId,
    agent: &str,
    about_to_run: HostPair,
) -> anyhow::Result<()> {
    let chosen = sessions::clear(context, run).await?;
    let about_to_run = pair_of(about_to_run);
    // The user's own setting may give the summariser a model. The form has said so.
    let may_summarise = agent == SUMMARISER && !context.broker.blocks(run, &about_to_run.model)?;
    if about_to_run == chosen || may_summarise {
        return Ok(());
    }
    stop(context, run, format!("it was about to run on {about_to_run} in place of {chosen}")).await
}

async fn stop<T>(context: &Context, run: &RunId, why: String) -> anyhow::Result<T> {
    context.broker.end(run, Ending::Error, Some(why.as_str().into())).await?;
    bail!(why)
}

/// Returns what to tell the user, if this is news.
async fn record_ungated(
    context: &Context,
    place: &Place,
    agent: &str,
    replies: Vec<Reply>,
) -> anyhow::Result<Option<String>> {
    let replies: Vec<_> = replies.into_iter().filter_map(Reply::counted).collect();
    // One that was refused has a session too.
    if replies.is_empty() {
        return Ok(None);
    }
    let draft = place.draft(context, agent, Catalogue::default())?;
    let Some(run) = place.subagents(context).record_ungated(&place.id, draft).await? else {
        return Ok(None);
    };
    context.broker.count(&run, replies).await?;
    context.broker.end(&run, Ending::Completed, None).await?;
    Ok(Some(format!(
        "spawngate: a subagent ran ungated while plugins were off; see `spawngate runs {run}`"
    )))
}

/// With our name for its level.
fn respelled(mut pair: HostPair) -> HostPair {
    let level = pair.level.as_deref().filter(|&name| name != "default").and_then(level_named);
    pair.level = level.map(|level| level.to_string());
    pair
}

fn pair_of(pair: HostPair) -> Pair {
    respelled(pair).pair()
}

impl Place {
    fn subagents<'a>(&self, context: &'a Context) -> Subagents<'a> {
        Subagents::new(context, NAME, &self.session)
    }

    fn draft(&self, context: &Context, agent: &str, catalogue: Catalogue) -> anyhow::Result<Draft> {
        let suffix = format!("(@{agent} subagent)");
        let description = self.title.strip_suffix(&suffix).unwrap_or(&self.title).trim();
        let mut draft =
            self.subagents(context).draft(description, catalogue, &self.dir, [&self.parent])?;
        draft.request.agent = agent.into();
        Ok(draft)
    }
}

impl Start {
    fn draft(&self, context: &Context) -> anyhow::Result<Draft> {
        let catalogue = models::catalogue(&self.models, &context.environment.known);
        let mut preferences = catalogue.preferences().clone();
        preferences.default_model.clone_from(&self.default_model);
        let mut draft =
            self.place.draft(context, &self.agent, catalogue.with_preferences(preferences))?;

        let mut own = respelled(self.pair.clone());
        if !catalogue.offers(&own.pair()) {
            own.level = None;
        }
        draft.propose(Some(&own), self.callers_pair.clone().map(respelled).as_ref());
        draft.request.prompt = PromptPreview::new(&self.prompt);
        draft.request.notice = self.compaction_model.as_ref().map(|model| {
            format!("If its context fills up, opencode's settings have {model} write the summary.")
                .into()
        });
        Ok(draft)
    }
}

impl Reply {
    /// Nothing if no model answered: opencode also keeps a message for a request that was stopped.
    fn counted(self) -> Option<ModelReply> {
        let Tokens { input, output, reasoning, cache } = self.tokens;
        let input = input.saturating_add(cache.read).saturating_add(cache.write);
        let mut usage =
            Usage::new(input, output.saturating_add(reasoning)).with_cache(cache.read, cache.write);
        // Most providers report at the end of the stream.
        usage.lower_bound =
            usage.total() == 0 && self.error.as_deref() == Some("MessageAbortedError");
        if usage.total() == 0 && !usage.lower_bound {
            return None;
        }
        let ran = pair_of(self.ran);
        let mut reply = ModelReply::new(usage);
        reply.model = Some(ran.model.exact().into());
        reply.thinking = Some(ran.thinking);
        reply.purpose = if self.is_summary { Purpose::Compaction } else { Purpose::Turn };
        // opencode takes the provider's own figure where there is one, and writes zero for no price.
        reply.cost = Some(self.cost).filter(|&usd| usd > 0.0);
        reply.request = Some(self.id);
        Some(reply)
    }
}
