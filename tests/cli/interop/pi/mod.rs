//! The real pi.

mod example;
mod holding;
pub(super) mod jobs;
mod pi_subagents;
mod runner;
mod tintinweb;
mod window;

use std::path::Path;

use serde_json::json;

use self::jobs::Working;
use crate::support::hosts::{PI_SETTINGS, change_pi_settings, package, with_pi};
use crate::support::sandbox::{Ran, Sandbox};
use crate::support::server::Server;

/// A user who has the extension at `path`, has run `setup pi`, and has these spawngate `settings`.
fn with_extension(server: &Server, path: &Path, settings: &str) -> Sandbox {
    let user = with_pi(server);
    change_pi_settings(&user, "extensions", json!([path]));
    user.write("own/config.toml", settings);
    user.run("setup pi").ok();
    // Each pi would start our MCP server, and that another pi.
    std::fs::remove_file(user.home.join(".pi/agent/mcp.json")).unwrap();
    agent(&user, "digger", "");
    agent(&user, "pinned", "model: far/two\n");
    user
}

/// All three extensions read this folder.
fn agent(user: &Sandbox, name: &str, fields: &str) {
    let text = format!("---\nname: {name}\ndescription: It digs.\n{fields}---\nDig.\n");
    user.write(&format!(".pi/agent/agents/{name}.md"), text);
}

fn start(user: &Sandbox) -> Working {
    Working(user.command("pi").args(["-p", "JOB_top"]).spawn().unwrap())
}

fn run(user: &Sandbox) -> Ran {
    user.sh("pi -p JOB_top").ok()
}
