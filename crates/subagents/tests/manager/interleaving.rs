//! Random orders of spawn, answer, stop, drop and close.

use std::collections::{HashMap, HashSet};

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use selector_core::{Answer, RunId};
use subagents::{Call, Event, RunHandle, Status};

use crate::{attended, catalogue, limits, settle};

#[derive(Clone, Copy, Debug)]
enum Step {
    Spawn,
    Approve,
    Cancel,
    Finish(usize),
    Stop(usize),
    DropCaller(usize),
    /// Lets the tasks run. Without it, steps race.
    Settle,
    Close,
}

const SLOTS: usize = 3;

/// Plays `steps`, checks the invariants, and returns how many runs there were.
async fn play(steps: impl IntoIterator<Item = Step>) -> usize {
    let (builder, mut operator, runner) = attended();
    let manager = builder.limits(limits(SLOTS, 3, 9)).build();
    let events = manager.subscribe();
    let pair = catalogue().answer("lab/small:low", None).unwrap();
    let mut live: Vec<(RunHandle, _)> = Vec::new();
    let (mut spawned, mut last_asked, mut closed) = (0, None, false);
    let mut approved = HashSet::new();
    let mut endings: HashMap<RunId, usize> = HashMap::new();
    let mut count_endings = || {
        for event in events.ready().filter(|event| matches!(event, Event::Finished { .. })) {
            *endings.entry(event.run_id().clone()).or_default() += 1;
        }
    };

    for step in steps {
        let pick = |n: usize| n.checked_rem(live.len());
        match step {
            Step::Spawn => {
                let run = manager.spawn(Call::new(format!("wait {spawned}"))).unwrap();
                live.push((run.clone(), run.join().boxed()));
                spawned += 1;
            }
            Step::Approve | Step::Cancel => {
                operator.0.refresh();
                let Some((ticket, request)) = operator.0.requests().next() else { continue };
                let number: usize = request.description.as_str()[5..].parse().unwrap();
                assert!(last_asked.replace(number) < Some(number), "forms came out of order");
                let mut answer = Answer::Cancelled;
                if matches!(step, Step::Approve) {
                    approved.insert(format!("wait {number} on {pair}"));
                    answer = Answer::by_operator(pair.clone());
                }
                operator.0.answer(ticket, Ok(answer));
            }
            Step::Finish(n) => drop(pick(n).map(|n| live[n].0.steer("done"))),
            Step::Stop(n) => drop(pick(n).map(|n| live[n].0.stop())),
            Step::DropCaller(n) => drop(pick(n).map(|n| live.swap_remove(n))),
            Step::Settle => {
                settle().await;
                live.retain(|(run, _)| !run.status().is_finished());
                let running = live.iter().filter(|(run, _)| run.status() == Status::Running);
                assert_eq!(running.count(), live.len().min(SLOTS), "a slot leaked or was shared");
                count_endings();
            }
            Step::Close => {
                manager.root().revoke();
                closed = true;
            }
        }
    }

    drop(live);
    settle().await;
    count_endings();
    assert_eq!(endings.len(), spawned, "a caller never settled");
    assert!(endings.values().all(|&times| times == 1), "a caller settled twice");
    assert!(runner.started().iter().all(|start| approved.remove(start)), "an ungated start");
    let fresh: Vec<_> = (0..=SLOTS).map(|_| manager.spawn(Call::new("go")).unwrap()).collect();
    assert_eq!(operator.queue().await.len(), if closed { 0 } else { SLOTS });
    assert!(closed || fresh[SLOTS].status() == Status::Queued);
    spawned
}

fn on_paused_clock<T>(test: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(test)
}

/// Spreads `roll`, from 0 to 99, over all steps but `Close`.
fn step(roll: usize, which: usize) -> Step {
    match roll {
        0..25 => Step::Spawn,
        25..42 => Step::Approve,
        42..48 => Step::Cancel,
        48..62 => Step::Finish(which),
        62..72 => Step::Stop(which),
        72..82 => Step::DropCaller(which),
        _ => Step::Settle,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn any_order_keeps_the_invariants(rolls in prop::collection::vec((0..101usize, 0..99usize), 0..120)) {
        let steps = rolls.into_iter().map(|(roll, n)| if roll == 100 { Step::Close } else { step(roll, n) });
        on_paused_clock(play(steps));
    }
}

#[test]
fn a_hundred_thousand_spawns_keep_the_invariants() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut spawned = 0;
    while spawned < 100_000 {
        let close = random.bool().then_some(Step::Close);
        let steps = (0..8_000).map(|_| step(random.usize(..100), random.usize(..)));
        spawned += on_paused_clock(play(steps.chain(close)));
    }
}
