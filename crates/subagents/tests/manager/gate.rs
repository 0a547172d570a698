use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use selector_core::{Answer, RefusalKind, Root, RunId, async_trait};
use subagents::{
    Agent, Agents, Call, ErrorKind, Event, Manager, RunError, Status, ToolSet, Workspace,
    Workspaces,
};

use crate::{Scripted, attended, catalogue, limits, outcome, settle, unattended};

fn agents(front_matter: &str) -> Agents {
    let mut agents = Agents::default();
    agents.insert(
        Agent::parse(&format!("---\n{front_matter}\n---\n"), Path::new("mine.md")).unwrap(),
    );
    agents
}

fn greedy_call() -> Call {
    Call {
        agent: Some("mine".into()),
        model: Some("big".into()),
        thinking: Some("max".into()),
        max_turns: 9.try_into().ok(),
        ..Call::new("go")
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_or_shows_a_model_before_the_answer() {
    let (builder, mut operator, runner) = attended();
    let manager = builder.build();
    let run = manager.spawn(Call { model: Some("lab/big:max".into()), ..Call::new("go") }).unwrap();
    settle().await;
    let waiting = run.record();
    assert_eq!((waiting.status, waiting.model), (Status::Running, None));
    assert_eq!(waiting.activity.unwrap().as_str(), "awaiting selection");
    assert!(runner.started().is_empty());

    operator.choose("lab/small:low").await;
    let record = run.finished().await;
    assert_eq!(runner.started(), ["go on lab/small:low"]);
    assert_eq!(record.proposed.to_string(), "lab/big max");
}

#[tokio::test(start_paused = true)]
async fn locks_beat_the_call_and_the_operator_beats_locks() {
    let file = "model: small\nthinking: off\nmax_turns: 2\ntools: read, bash";
    for (lock, proposal, turns) in [
        ("false", "lab/big max", 9),
        ("true", "lab/small off (locked)", 2),
        ("[thinking]", "lab/big off (locked)", 9),
    ] {
        let (builder, mut operator, runner) = attended();
        let manager = builder.agents(agents(&format!("{file}\nlocked: {lock}"))).build();
        let run = manager.spawn(greedy_call()).unwrap();
        assert_eq!(operator.choose("lab/big:high").await.proposal.to_string(), proposal);
        assert_eq!(outcome(&run.finished().await), format!("{{Read}} Some({turns})"));
        assert_eq!(runner.started(), ["go on lab/big:high"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_call_fails_before_anyone_is_asked_but_a_foreign_agent_file_does_not() {
    let (builder, mut operator, _) = attended();
    let manager = builder.agents(agents("model: sonnet")).build();
    for (call, hint) in [
        (Call { agent: Some("explor".into()), ..Call::new("go") }, "did you mean `explore`?"),
        (Call { model: Some("lab/smlal".into()), ..Call::new("go") }, "did you mean lab/small?"),
        (Call { thinking: Some("hihg".into()), ..Call::new("go") }, "did you mean `high`?"),
        (Call::new(" "), "empty"),
    ] {
        let error = manager.spawn(call).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
    assert!(operator.queue().await.is_empty());
    manager.spawn(Call { agent: Some("MINE".into()), ..Call::new("go") }).unwrap();
    assert_eq!(operator.requests().await[0].proposal.to_string(), "sonnet (not on offer)");
}

#[tokio::test(start_paused = true)]
async fn a_chain_three_deep_asks_the_root_and_finishes_on_one_slot() {
    let (builder, mut operator, _) = attended();
    let manager = builder.limits(limits(1, 3, 9)).tools(ToolSet::ALL).build();
    let run =
        manager.spawn(Call { agent: Some("plan".into()), ..Call::new("nest nest go") }).unwrap();
    operator.choose("lab/big:max").await;
    operator.choose("lab/small:low").await;
    let deepest = operator.choose("lab/small:off").await;
    assert_eq!(deepest.ancestry, ["plan".into(), "general-purpose".into()]);
    assert_eq!(deepest.proposal.to_string(), "lab/small low", "it inherits from its own parent");
    assert_eq!(
        outcome(&run.finished().await),
        "{Read, Grep, Find, Ls} None",
        "no more than its parent"
    );
}

#[tokio::test(start_paused = true)]
async fn seven_spawns_with_one_stopped_make_six_forms_in_order() {
    let (builder, mut operator, runner) = attended();
    let manager = builder.build();
    let events = manager.subscribe();
    let runs: Vec<_> = (1..=7).map(|n| manager.spawn(Call::new(n.to_string())).unwrap()).collect();
    settle().await;
    runs[2].stop();
    assert_eq!(operator.queue().await, ["1", "2", "4", "5", "6", "7"]);
    for _ in 0..6 {
        operator.choose("lab/small:low").await;
    }
    settle().await;
    assert_eq!(runner.started().len(), 6);
    assert_eq!(events.ready().filter(|event| matches!(event, Event::Finished { .. })).count(), 7);
}

#[tokio::test(start_paused = true)]
async fn shutdown_empties_the_queue_and_a_late_answer_starts_nothing() {
    let (builder, mut operator, runner) = attended();
    let manager = builder.limits(limits(4, 3, 99)).build();
    let runs: Vec<_> = (0..24).map(|_| manager.spawn(Call::new("wait")).unwrap()).collect();
    for _ in 0..3 {
        operator.choose("lab/small:low").await;
    }
    assert_eq!(operator.queue().await.len(), 1, "a queued run opens no form");
    assert_eq!(runs[4].status(), Status::Queued);
    let late = operator.0.requests().next().unwrap().0;

    manager.shutdown().await;
    let pair = catalogue().answer("lab/big:max", None).unwrap();
    assert!(!operator.0.answer(late, Ok(Answer::by_operator(pair))));
    assert!(operator.queue().await.is_empty());
    assert!(runs.iter().all(|run| run.status() == Status::Stopped));
    assert_eq!(runner.started().len(), 3);
    assert!(manager.run(Call::new("go")).await.unwrap().was_refused());
}

#[tokio::test(start_paused = true)]
async fn a_model_that_goes_away_during_the_form_fails_by_name() {
    let (builder, mut operator, runner) = attended();
    let manager = builder.build();
    let run = manager.spawn(Call::new("go")).unwrap();
    settle().await;
    *runner.catalogue.lock() = catalogue().filter(|model| model.id != "big");
    operator.choose("lab/big:max").await;
    assert!(outcome(&run.finished().await).starts_with("lab/big is not available"));
    assert!(runner.started().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_recorded_and_is_not_a_cancel() {
    let manager = Manager::builder(Root::new(), Scripted::new()).build();
    let record = manager.run(Call::new("go")).await.unwrap();
    assert_eq!(record.status, Status::Error);
    assert_eq!(serde_json::to_value(&record).unwrap()["error"]["kind"], "no_provider");
    assert_eq!(record.error.unwrap().kind, ErrorKind::Refused(RefusalKind::NoProvider));
}

#[derive(Clone, Default)]
struct Logged(Arc<Mutex<Vec<&'static str>>>);

#[async_trait]
impl Workspaces for Logged {
    async fn open(
        &self,
        _: &RunId,
        _: &Path,
        _: Option<&Workspace>,
    ) -> Result<Workspace, RunError> {
        self.0.lock().push("open");
        Ok(Workspace::default())
    }

    async fn close(&self, _: &Workspace) -> Option<String> {
        self.0.lock().push("close");
        Some("kept".into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_workspace_comes_after_the_gate_and_is_closed_even_after_a_panic() {
    let (builder, mut operator, _) = attended();
    let log = Logged::default();
    let manager = builder.workspaces(log.clone()).build();
    let isolated = || manager.spawn(Call { isolated: Some(true), ..Call::new("panic") }).unwrap();

    let cancelled = isolated();
    operator.answer(Answer::Cancelled).await;
    let record = cancelled.finished().await;
    assert_eq!((record.status, record.error, log.0.lock().len()), (Status::Stopped, None, 0));

    let approved = isolated();
    operator.choose("lab/small:low").await;
    let record = approved.finished().await;
    assert_eq!((record.status, record.result.as_deref()), (Status::Error, Some("kept")));
    assert_eq!(*log.0.lock(), ["open", "close"]);
}

#[tokio::test(start_paused = true)]
async fn resume_asks_nobody_and_keeps_the_pair() {
    let (builder, mut operator, runner) = attended();
    let manager = builder.build();
    let first = manager.spawn(Call::new("go")).unwrap();
    operator.choose("lab/small:low").await;
    let resume = Call { resume: Some(first.finished().await.id), ..greedy_call() };
    let second = manager.spawn(Call { prompt: "wait".into(), ..resume.clone() }).unwrap();
    assert!(manager.spawn(resume).unwrap_err().to_string().contains("still running"));
    assert!(operator.queue().await.is_empty());
    assert_eq!(runner.started(), ["go on lab/small:low", "wait on lab/small:low"]);
    second.steer("done").unwrap();
    assert_eq!(outcome(&second.finished().await), "done");
    assert!(second.steer("too late").is_err());
}

#[tokio::test(start_paused = true)]
async fn no_run_outlives_its_parent_or_its_manager() {
    let manager = unattended("lab/small:low").0.build();
    let events = manager.subscribe();
    manager.run(Call::new("abandon nest wait")).await.unwrap();
    let ends = events.ready().filter_map(|event| match event {
        Event::Finished { run } => Some(run.status),
        _ => None,
    });
    assert_eq!(ends.collect::<Vec<_>>(), [Status::Stopped, Status::Stopped, Status::Completed]);

    let run = manager.spawn(Call::new("wait")).unwrap();
    drop(manager);
    assert_eq!(run.finished().await.status, Status::Stopped);
}

#[tokio::test(start_paused = true)]
async fn failover_is_one_hop_through_the_gate_without_the_failed_model() {
    let (builder, mut operator, runner) = attended();
    let map =
        [("big", "lab/small"), ("small", "lab/big")].map(|(a, b)| (a.to_owned(), b.to_owned()));
    let manager = builder.failover(map).build();
    let run = manager.spawn(Call::new("fail")).unwrap();
    operator.choose("lab/big:max").await;
    let request = operator.choose("lab/small:low").await;
    assert_eq!(request.proposal.to_string(), "lab/small max");
    assert!(request.catalogue.iter().all(|model| model.id != "big"));

    let record = run.finished().await;
    assert_eq!(runner.started(), ["fail on lab/big:max", "again on lab/small:low"]);
    assert_eq!(record.failover.unwrap().from.to_string(), "lab/big:max");
    assert_eq!(record.status, Status::Error);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn forms_keep_the_order_of_the_calls_across_threads() {
    let (builder, mut operator, _) = attended();
    let manager = builder.limits(limits(300, 3, 9)).build();
    let ids: Vec<_> =
        (0..300).map(|_| manager.spawn(Call::new("go")).unwrap().id().clone()).collect();
    while operator.0.requests().len() < ids.len() {
        operator.0.changed().await;
    }
    assert!(operator.0.requests().map(|(_, request)| &request.run).eq(&ids));
}
