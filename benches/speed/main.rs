//! Spawngate beside its peers, and alone on large inputs. `scripts/bench` sets up the peers and
//! runs this.
#![expect(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails loudly"
)]

mod headless;
mod history;
mod hosts;
mod picker;
mod scale;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use support::sandbox::{Ran, Sandbox};

const PARTS: [(&str, fn()); 5] = [
    ("picker", picker::compare),
    ("headless", headless::compare),
    ("hosts", hosts::compare),
    ("history", history::compare),
    ("scale", scale::measure),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(wanted.iter().all(|word| names.contains(&word.as_str())), "the parts are {names:?}");
    for (name, measure) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n{name}");
            measure();
        }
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

/// The command of the shell words of `line`, with no shell to slow it down.
fn words(user: &Sandbox, line: &str) -> Command {
    let words = shlex::split(line).unwrap();
    let mut command = user.command(&words[0]);
    command.args(&words[1..]);
    command
}

fn spawngate(user: &Sandbox, line: &str) -> Command {
    words(user, &format!("{} {line}", support::sandbox::SPAWNGATE))
}

fn row(work: &str, ours: f64, peer: &str, theirs: f64, unit: &str) {
    println!("| {work} | {ours:.2} {unit} | {peer}: {theirs:.2} {unit} | {:.3} |", ours / theirs);
}
