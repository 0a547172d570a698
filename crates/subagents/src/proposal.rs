//! What a call proposes: locked agent value, then call argument, then agent value, then parent.

use selector_core::{Level, Proposal, SelectionRequest};

use crate::{Agent, Call, CallError, Field};

impl Agent {
    /// Gives `request`, whose catalogue and parent are known, what `call` of this agent proposes.
    pub fn propose(&self, call: &Call, request: &mut SelectionRequest) -> Result<(), CallError> {
        let called_level = read_level(call, request)?;
        let catalogue = &request.catalogue;
        let parent = request.parent_model();
        let called = match &call.model {
            Some(spec) if call.lenient => Some(catalogue.lenient_proposal(spec, parent)),
            Some(spec) => Some(catalogue.proposal(spec, parent)?),
            None => None,
        };
        // An agent file travels between machines, so a model that is missing here is no error.
        let own = self.model.as_ref().map(|spec| catalogue.lenient_proposal(spec, parent));
        let own_level = self.thinking.as_ref().and_then(|name| name.parse().ok());

        let is_locked = |field| self.locked.contains(&field);
        let called = called.filter(|_| !is_locked(Field::Model));
        let level_in = |proposal: &Option<Proposal>| proposal.as_ref()?.thinking.clone();
        let locked_with_model =
            level_in(&own).filter(|_| is_locked(Field::Model) && own_level.is_none());
        let called_level = locked_with_model.or(called_level).or_else(|| level_in(&called));
        let thinking = called_level.filter(|_| !is_locked(Field::Thinking));
        let thinking = thinking.or(own_level).or_else(|| level_in(&own));

        let mut proposal =
            called.or(own).or(parent.cloned().map(Proposal::from)).unwrap_or_default();
        // The parent's level is no proposal for a model that lacks it, or for a call that wanted another.
        let model = proposal.model.as_ref().and_then(|key| catalogue.get(key));
        let suits = |level: &Level| model.is_none_or(|model| model.thinking.contains(level));
        let inherits_level = call.thinking.is_none() || is_locked(Field::Thinking);
        let parents_level = request.parent.as_ref().map(|pair| pair.thinking.clone());
        proposal.thinking = thinking.or(parents_level.filter(suits).filter(|_| inherits_level));
        proposal.locked = is_locked(Field::Model) || is_locked(Field::Thinking);
        request.proposal = proposal;
        Ok(())
    }
}

fn read_level(call: &Call, request: &mut SelectionRequest) -> Result<Option<Level>, CallError> {
    let Some(name) = &call.thinking else { return Ok(None) };
    match request.catalogue.level(name) {
        Ok(level) => Ok(Some(level)),
        Err(_) if call.lenient => {
            request.add_notice(format_args!("The proposed level `{name}` is not on offer."));
            Ok(name.parse().ok())
        }
        Err(error) => Err(error.into()),
    }
}
