//! One module for each subcommand.

pub mod agents;
pub mod config;
pub mod console;
pub mod doctor;
pub mod exec;
pub mod hook;
pub mod mcp;
pub mod models;
pub mod run;
pub mod runs;
pub mod setup;
pub mod trust;
