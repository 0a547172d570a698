//! `spawngate console`.

use anyhow::ensure;
use selector_core::{Chooser, Root};
use selector_tui::Screen;

use crate::app::{App, allow_many_open_files};
use crate::args::GateArgs;
use crate::exit::Exit;
use crate::screens::live::Live;
use crate::signals::Termination;
use crate::socket::ConsoleSocket;

pub async fn main() -> anyhow::Result<Exit> {
    let app = App::load(&GateArgs::default())?;
    let mut termination = Termination::listen()?;
    let socket = ConsoleSocket::bind(app.paths.console_socket()).await?;
    ensure!(Screen::is_available(), "the console needs a terminal; run it in a spare pane");
    allow_many_open_files();

    let (chooser, desk) = Chooser::attached();
    let root = Root::with(chooser);
    let (sender, updates) = async_channel::unbounded();
    let mut live = Live::new(desk, &app.settings, "spawngate console".to_owned(), "quit");
    live.open()?;
    tokio::select! {
        never = socket.serve(root.gate(), sender) => match never {},
        () = termination.requested() => {}
        // A closed terminal is as good as a quit.
        _ = live.show(updates, |id, order| socket.pass_on(id, order)) => {}
    }
    // No task runs again, so those who wait see their connections close, and are refused.
    Ok(Exit::DONE)
}
