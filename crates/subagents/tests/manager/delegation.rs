use std::pin::pin;

use futures_util::poll;
use serde_json::json;
use subagents::{Call, Event};

use crate::{attended, limits, outcome, settle, unattended};

fn id_in(reply: &str) -> &str {
    reply.lines().next().unwrap().strip_prefix("agent_id: ").unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_background_call_returns_once_chosen_or_at_once_if_queued() {
    let (builder, mut operator, _) = attended();
    let manager = builder.limits(limits(1, 3, 9)).build();
    let tools = manager.delegation();
    let background =
        json!({ "prompt": "wait", "run_in_background": true, "model": "", "resume": "" });

    let mut first = pin!(tools.call("subagent", background.clone()));
    assert!(poll!(&mut first).is_pending());
    assert!(tools.call("subagent", background).await.unwrap().contains("status: queued"));
    operator.choose("lab/small:low").await;
    let reply = first.await.unwrap();
    assert!(reply.contains("status: running\nmodel: lab/small:low"), "{reply}");

    let about =
        json!({ "agent_id": id_in(&reply), "wait": true, "timeout": 5, "message": "all done" });
    assert!(tools.call("get_subagent_result", about.clone()).await.unwrap().contains("running"));
    tools.call("steer_subagent", about.clone()).await.unwrap();
    assert!(tools.call("get_subagent_result", about.clone()).await.unwrap().ends_with("all done"));
    assert!(tools.call("steer_subagent", about).await.unwrap_err().contains("has ended"));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_withdraws_its_form() {
    let (builder, mut operator, _) = attended();
    let manager = builder.build();
    let tools = manager.delegation();
    for background in [false, true] {
        let arguments = json!({ "prompt": "go", "run_in_background": background });
        let mut call = Box::pin(tools.call("subagent", arguments));
        assert!(poll!(&mut call).is_pending());
        assert_eq!(operator.queue().await, ["go"]);
        drop(call);
        assert!(operator.queue().await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_background_outcome_reaches_its_parent_once_and_nobody_else() {
    let manager = unattended("lab/small:low").0.build();
    let events = manager.subscribe();
    let parent = manager.spawn(Call::new("background wait")).unwrap();
    settle().await;
    let mut ids = events.ready().map(|event: Event| event.run_id().clone());
    let child = ids.find(|id| id != parent.id()).unwrap();

    let outsider = manager.delegation().call("stop_subagent", json!({ "agent_id": child })).await;
    assert!(outsider.unwrap_err().starts_with("You have no subagent"));
    manager.find(&child).unwrap().steer("the finding").unwrap();
    assert_eq!(outcome(&parent.finished().await).matches("the finding").count(), 1);
}
