//! The form, on the built-in catalogue. It needs no key, and starts nothing.
//!
//! `cargo run -p selector-tui --example form`
#![expect(clippy::print_stdout, reason = "an example prints")]

use catalogue::KnownModels;
use selector_core::{Catalogue, Root, SelectionRequest, Verdict};
use selector_tui::TerminalChooser;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let known = KnownModels::shipped();
    let models = known.providers().flat_map(|provider| known.of(provider));
    let catalogue = Catalogue::new(models.map(|facts| facts.model));
    let request = SelectionRequest::new("find where sessions are checked", catalogue);

    #[cfg(unix)]
    {
        use selector_tui::Signal::{HangUp, Interrupt, Terminate};
        selector_tui::restore_terminal_on(&[Interrupt, Terminate, HangUp])?;
    }
    let root = Root::with(TerminalChooser::default().start());
    let verdict = root.gate().ask(request.with_agent("explore")).await;
    // The chooser gives the terminal back before anything is said on it.
    tokio::task::yield_now().await;
    match verdict.map_err(|refusal| refusal.to_string())? {
        Verdict::Approved(approval) => println!("the subagent would run on {}", approval.pair()),
        Verdict::Cancelled => println!("cancelled, so no subagent would start"),
    }
    Ok(())
}
