//! From a call to a plan: everything that is settled before a run goes to the gate.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use plumbing::text_file;
use selector_core::{Choice, Needs, PromptPreview, RunId, SafeText, SelectionRequest};

use crate::agents::{BASE_INSTRUCTIONS, GENERAL_PURPOSE};
use crate::config::{CatalogueSource, Config};
use crate::run::{Claimed, NewRun, Parent};
use crate::scope::Inherited;
use crate::{Agent, Call, CallError, Field, PromptMode, Record, Status, Task, ToolSet};

pub(crate) struct Plan {
    pub request: SelectionRequest,
    /// On resume, this stands in for the question.
    pub earlier_choice: Option<Choice>,
    pub task: Task,
    /// What whoever watches the run should be told as it begins.
    pub notices: Vec<SafeText>,
}

/// Reads calls for one parent.
pub(crate) struct Resolver<'a> {
    config: &'a Arc<Config>,
    parent: &'a Parent,
    inherited: Inherited,
}

impl<'a> Resolver<'a> {
    pub fn new(config: &'a Arc<Config>, parent: &'a Parent) -> Self {
        Self { config, parent, inherited: parent.scope.inherited.lock().clone() }
    }

    pub fn call(&self, mut call: Call) -> Result<(NewRun, Plan), CallError> {
        for text in [&mut call.description, &mut call.agent, &mut call.model, &mut call.thinking] {
            text.take_if(|text| text.trim().is_empty());
        }
        call.prompt = (self.config.conceal)(call.prompt);
        call.description = call.description.map(&self.config.conceal);
        match call.resume.take() {
            _ if call.prompt.len() > Call::MAX_PROMPT_BYTES => Err(CallError::PromptTooLarge),
            Some(id) => self.resume(&id, call),
            None if call.prompt.trim().is_empty() => Err(CallError::EmptyPrompt),
            None => self.start(call),
        }
    }

    fn start(&self, call: Call) -> Result<(NewRun, Plan), CallError> {
        let agent = self.config.agents.get(call.agent.as_deref().unwrap_or(GENERAL_PURPOSE))?;
        let flag = |field, called: Option<bool>, own| {
            called.filter(|_| !agent.locked.contains(&field)).or(own).unwrap_or(false)
        };
        let inherits_context =
            flag(Field::InheritContext, call.inherit_context, agent.inherit_context);
        let in_background =
            flag(Field::RunInBackground, call.run_in_background, agent.run_in_background);
        let mut task = self.task_for(Some(agent));
        task.max_turns = max_turns(agent, call.max_turns);
        task.inherits_context = inherits_context;
        task.context_from = self.parent_id().filter(|_| inherits_context).cloned();

        let first_line = || call.prompt.trim().lines().next().unwrap_or_default();
        let description = call
            .description
            .as_deref()
            .map_or_else(|| SafeText::new(first_line()).fit(60).as_ref().into(), SafeText::new);
        let has_images = !call.images.is_empty();
        let offer = self.offer_for(&task, has_images);
        let mut request = self.request_for(&task, SelectionRequest::new(description, offer()));
        request.agent = agent.name.as_str().into();
        request.prompt = PromptPreview::new(&call.prompt);
        if inherits_context {
            request.prompt.tokens += self.inherited.context_tokens;
        }
        // With nothing on offer every name is unknown, and the gate has the better message.
        if !request.catalogue.is_empty() {
            agent.propose(&call, &mut request)?;
        }

        let mut record = Record::new(&request, self.inherited.dir.clone());
        record.has_images = has_images;
        record.forbids_delegating = agent.forbids_delegating;
        record.isolated = flag(Field::Isolation, call.isolated, agent.isolated);
        fill_in(&mut task, &mut record, call);
        let run = NewRun {
            writer: Some(self.config.recorder.claim(&record.id)?),
            record,
            finished_ancestors: Vec::new(),
            ancestry: request.ancestry.clone(),
            instructions: task.instructions.as_str().into(),
            offer,
            is_resumed: false,
            in_background,
        };
        Ok((run, Plan { request, earlier_choice: None, task, notices: agent.notices().to_vec() }))
    }

    fn resume(&self, id: &RunId, call: Call) -> Result<(NewRun, Plan), CallError> {
        let is_reachable = |record: &Record| {
            self.parent_id().is_none_or(|parent| record.parent.as_ref() == Some(parent))
        };
        let claimed = self.claim_stored(id, is_reachable)?;
        let Claimed { mut record, writer } =
            claimed.ok_or_else(|| CallError::UnknownRun(id.clone()))?;
        let choice = record.choice().ok_or_else(|| CallError::NeverStarted(id.clone()))?;
        if record.host.as_str() != self.config.host {
            let here = self.config.host.into();
            return Err(CallError::OtherHost { id: id.clone(), ran_on: record.host, here });
        }

        let agent = self.config.agents.get(record.agent.as_str()).ok().map(Arc::as_ref);
        let finished_ancestors = self.finished_ancestors(&record)?;
        let mut task = self.task_for(agent);
        let above = finished_ancestors.iter().map(|above| &above.record);
        let delegators = above.filter(|above| above.host == record.host);
        // If its agent type has gone, the record is all that is known of what that allowed.
        for bound in delegators.chain(agent.is_none().then_some(&record)) {
            task.tools = task.tools & bound.tools;
            task.own_tools.retain(|tool| bound.own_tools.contains(tool));
        }
        task.max_turns = match agent {
            Some(agent) => max_turns(agent, call.max_turns.or(record.max_turns)),
            None => call.max_turns.into_iter().chain(record.max_turns).min(),
        };
        task.resumed = true;
        record.forbids_delegating =
            agent.map_or(record.forbids_delegating, |agent| agent.forbids_delegating);

        record.has_images |= !call.images.is_empty();
        let offer = self.offer_for(&task, record.has_images);
        let request = SelectionRequest::new(record.description.clone(), offer());
        let mut request = self.request_for(&task, request).with_agent(record.agent.clone());
        request.run = id.clone();
        request.ancestry.extend(finished_ancestors.iter().rev().map(|a| a.record.agent.clone()));

        let in_background = call.run_in_background.unwrap_or(false);
        self.reopen(&mut record);
        fill_in(&mut task, &mut record, call);
        let run = NewRun {
            record,
            writer: Some(writer),
            finished_ancestors,
            ancestry: request.ancestry.clone(),
            instructions: task.instructions.as_str().into(),
            offer,
            is_resumed: true,
            in_background,
        };
        let notices = agent.map(|agent| agent.notices().to_vec()).unwrap_or_default();
        Ok((run, Plan { request, earlier_choice: Some(choice), task, notices }))
    }

    /// The plan of something that no agent type describes.
    pub fn external(
        &self,
        mut request: SelectionRequest,
        earlier_choice: Option<Choice>,
        is_stored: bool,
        offer: CatalogueSource,
    ) -> Result<(NewRun, Plan), CallError> {
        self.place(&mut request);
        let is_resumed = earlier_choice.is_some();
        let mut record = Record::new(&request, self.inherited.dir.clone());
        let writer = is_stored.then(|| self.config.recorder.claim(&record.id)).transpose()?;
        if is_stored
            && is_resumed
            && let Some(earlier) = self.config.recorder.load(&record.id)?
        {
            record = earlier;
            self.reopen(&mut record);
        }
        let run = NewRun {
            record,
            writer,
            finished_ancestors: Vec::new(),
            ancestry: request.ancestry.clone(),
            instructions: Arc::default(),
            offer,
            is_resumed,
            in_background: false,
        };
        let task = Task { resumed: is_resumed, ..Task::default() };
        Ok((run, Plan { request, earlier_choice, task, notices: Vec::new() }))
    }

    fn parent_id(&self) -> Option<&RunId> {
        self.parent.run.as_ref().map(|run| &run.id)
    }

    fn claim_stored(
        &self,
        id: &RunId,
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Result<Option<Claimed>, CallError> {
        let recorder = &self.config.recorder;
        if !recorder.load(id)?.is_some_and(|record| is_wanted(&record)) {
            return Ok(None);
        }
        let writer = recorder.claim(id)?;
        // Only what is read under the claim is sure to be the latest.
        Ok(recorder.load(id)?.map(|record| Claimed { record, writer }))
    }

    /// The stored runs between `record` and the present parent, nearest first.
    fn finished_ancestors(&self, record: &Record) -> Result<Vec<Claimed>, CallError> {
        let mut ancestors = Vec::new();
        let mut next = record.parent.clone();
        while let Some(id) = next.take().filter(|id| Some(id) != self.inherited.run.as_ref())
            && let Some(claimed) = self.claim_stored(&id, |_| true)?
        {
            next.clone_from(&claimed.record.parent);
            ancestors.push(claimed);
        }
        Ok(ancestors)
    }

    /// Makes a stored record ready for its run to go on.
    fn reopen(&self, record: &mut Record) {
        record.session = self.inherited.session.clone().or(record.session.take());
        if !record.status.is_finished() {
            record.note_interruption();
        }
        record.result_is_earlier = record.result.is_some();
        // The operator has seen the refusals of a run that completed or ended at a limit. After a
        // failure or a crash, a resume may be a mere retry, and must not hide them.
        let was_at_limit = record.error.take().is_some_and(|error| error.refusal().is_some());
        if record.status == Status::Completed || was_at_limit {
            record.unplanned_refusals = 0;
            record.first_unplanned_refusal = None;
        }
        record.started_at = None;
        record.finished_at = None;
        // Only a child's latest outcome is stored.
        let owed: IndexSet<_> = record.owed_outcomes.drain(..).collect();
        record.owed_outcomes.extend(owed);
    }

    /// The part of a task that the agent type and the parent settle.
    fn task_for(&self, agent: Option<&Agent>) -> Task {
        let mut own_tools = self.inherited.own_tools.clone();
        own_tools.retain(|tool| agent.is_none_or(|agent| agent.allows_own_tool(tool)));
        let parents = Some(&*self.inherited.instructions).filter(|text| !text.is_empty());
        let own = agent.map_or("", |agent| &agent.instructions);
        let instructions = match agent.map(|agent| agent.prompt_mode) {
            Some(PromptMode::Append) => {
                format!("{}\n\n{own}", parents.unwrap_or(BASE_INSTRUCTIONS))
            }
            _ if own.is_empty() => BASE_INSTRUCTIONS.to_owned(),
            _ => own.to_owned(),
        };
        let tools = self.inherited.tools & agent.and_then(|a| a.tools).unwrap_or(ToolSet::ALL);
        let instructions = (self.config.conceal)(instructions);
        Task { instructions, tools, own_tools, ..Task::default() }
    }

    fn offer_for(&self, task: &Task, has_images: bool) -> CatalogueSource {
        let scope = Arc::clone(&self.parent.scope);
        let config = Arc::clone(self.config);
        let cost_limit = scope.budget.as_ref().map_or(config.limits.max_cost, |b| b.left());
        let needs = Needs::default()
            .with_tools(!task.tools.is_empty() || !task.own_tools.is_empty())
            .with_images(has_images)
            .with_price(cost_limit.is_some());
        Box::new(move || scope.catalogue(&config).suited_to(needs))
    }

    fn request_for(&self, task: &Task, request: SelectionRequest) -> SelectionRequest {
        let mut request = request.with_host(self.config.host);
        request.tools = task.tools.iter().map(|tool| tool.name().into()).collect();
        request.tools.extend(task.own_tools.iter().map(SafeText::new));
        self.place(&mut request);
        request
    }

    /// Tells `request` where in the tree it stands.
    fn place(&self, request: &mut SelectionRequest) {
        let Inherited { run, ancestry, session, pair, project, dir, .. } = &self.inherited;
        // A workspace is a copy of the project, so the project's rules hold there.
        let is_in_workspace = |named: &mut SafeText| {
            dir != project && Path::new(named.as_str()).starts_with(text_file::short_path(dir))
        };
        request.project.take_if(is_in_workspace);
        request.project.get_or_insert_with(|| text_file::short_path(project).into());
        // What the request names already stands between it and the parent.
        request.ancestry.splice(..0, ancestry.iter().cloned());
        request.parent_run.clone_from(run);
        request.parent = request.parent.take().or_else(|| pair.clone());
        if session.is_some() || self.parent.run.is_some() {
            request.session.clone_from(session);
        }
    }
}

/// A call can lower its agent's limit unless that is locked, and can never raise it.
fn max_turns(agent: &Agent, called: Option<NonZeroU32>) -> Option<NonZeroU32> {
    let called = called.filter(|_| !agent.locked.contains(&Field::MaxTurns));
    called.into_iter().chain(agent.max_turns).min()
}

/// Completes `task` with what `call` brings, and notes in `record` what it was granted.
fn fill_in(task: &mut Task, record: &mut Record, call: Call) {
    record.tools = task.tools;
    record.own_tools.clone_from(&task.own_tools);
    record.max_turns = task.max_turns;
    record.data = call.data.or(record.data.take());
    task.data.clone_from(&record.data);
    task.prompt = call.prompt;
    task.images = call.images;
}
