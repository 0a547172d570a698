//! `spawngate trust`.

use std::path::Path;

use crate::exit::Exit;
use crate::output;
use crate::paths::Paths;
use crate::project::Project;

pub fn main(remove: bool) -> anyhow::Result<Exit> {
    let paths = Paths::find()?;
    let project = Project::around(Path::new("."), &paths)?;
    project.set_trusted(&paths, !remove)?;
    let now = if remove { "are ignored" } else { "take effect" };
    output::print(&format!(
        "The settings and agent files of {} now {now}.\n",
        project.root.display()
    ))?;
    Ok(Exit::DONE)
}
