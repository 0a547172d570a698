//! What a gated subagent runs on: an in-process agent loop, pi, or a plain command.
