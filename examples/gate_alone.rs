//! The gate alone: `selector-core`, and a provider of your own that asks on stdin.
//!
//! `cargo run --example gate_alone`
#![expect(clippy::print_stdout, reason = "an example prints")]

use std::sync::Arc;

use selector_core::{
    Answer, Approval, Catalogue, Level, Model, Refusal, RefusalKind, Root, SelectionRequest,
    SpawnSelectionProvider, Verdict, async_trait,
};

struct AskOnStdin;

#[async_trait]
impl SpawnSelectionProvider for AskOnStdin {
    async fn select(&self, request: Arc<SelectionRequest>) -> Result<Answer, Refusal> {
        println!("Which model:level shall \"{}\" run on? Nothing cancels.", request.description);
        for model in request.catalogue.iter() {
            println!("  {} ({})", model.key(), model.thinking);
        }
        let line = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
        if line.trim().is_empty() {
            return Ok(Answer::Cancelled);
        }
        let pair = request.catalogue.answer(&line, None);
        pair.map(Answer::by_operator)
            .map_err(|error| Refusal::new(RefusalKind::InvalidAnswer, error.to_string()))
    }
}

/// Taking an `Approval` is what keeps every caller from skipping the gate.
#[expect(clippy::needless_pass_by_value, reason = "one approval starts one child")]
fn start_child(approval: Approval) {
    println!("starting on {}", approval.pair());
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let catalogue = Catalogue::new([
        Model::new("lab", "small").with_levels([Level::Off, Level::Low]),
        Model::new("lab", "big").with_levels([Level::Low, Level::High]),
    ]);
    let root = Root::with(AskOnStdin);
    match root.gate().ask(SelectionRequest::new("find the auth handlers", catalogue)).await {
        Ok(Verdict::Approved(approval)) => start_child(approval),
        Ok(Verdict::Cancelled) => println!("cancelled"),
        Err(refusal) => println!("refused: {refusal}"),
    }
}
