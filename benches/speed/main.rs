//! Spawngate and its peers, side by side, and spawngate alone on large inputs.
//!
//! `scripts/bench [peers|scale] [CATALOGUE.json]` sets up the peers and runs this.
#![expect(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails loudly"
)]

mod headless;
mod picker;
mod scale;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use support::sandbox::{Ran, Sandbox};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let wants = |part: &str, other: &str| {
        arguments.iter().any(|a| a == part) || !arguments.iter().any(|a| a == other)
    };
    if wants("peers", "scale") {
        println!("| Work | spawngate | Peer | Ratio |\n|---|--:|--:|--:|");
        picker::compare(arguments.iter().find(|word| !["peers", "scale"].contains(&word.as_str())));
        headless::compare();
    }
    if wants("scale", "peers") {
        println!("\n| Work | Small | Ten times as large |\n|---|--:|--:|");
        scale::measure();
    }
}

/// Lets `user` run the peers that are on this process's `PATH`.
fn with_peers(mut user: Sandbox) -> Sandbox {
    let own = user.home.join("bin");
    user.set("PATH", format!("{}:{}", own.display(), std::env::var("PATH").unwrap()))
        .set("PI_OFFLINE", "1");
    user
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// The median milliseconds from start to exit.
fn wall(runs: usize, mut command: impl FnMut() -> Command) -> f64 {
    median((0..runs).map(|_| {
        let (mut command, start) = (command(), Instant::now());
        Ran::of(command.spawn().unwrap()).ok();
        millis(start.elapsed())
    }))
}

fn spawngate(user: &Sandbox, line: &str) -> Command {
    let mut command = user.command(support::sandbox::SPAWNGATE);
    command.args(shlex::split(line).unwrap());
    command
}

fn row(work: &str, ours: f64, peer: &str, theirs: f64, unit: &str) {
    println!("| {work} | {ours:.2} {unit} | {peer}: {theirs:.2} {unit} | {:.3} |", ours / theirs);
}
