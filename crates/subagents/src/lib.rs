//! A manager for subagents that start only on the model their operator chose.
