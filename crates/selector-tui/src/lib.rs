//! The terminal form in which an operator chooses a subagent's model and thinking level.
