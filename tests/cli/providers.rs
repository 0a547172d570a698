//! Failures, failover, images, discovery and keys.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::sandbox::{KEY, Sandbox};
use crate::support::server::{Received, Reply, Server, Turn, call, fail, say};
use crate::{APIS, RUN, answering, id_of};

/// A server that gives `replies` in turn, and then an answer.
fn first_replying(replies: Vec<Reply>) -> Server {
    let next = AtomicUsize::new(0);
    Server::start(move |_| {
        replies
            .get(next.fetch_add(1, Ordering::Relaxed))
            .cloned()
            .unwrap_or_else(|| say("the answer"))
    })
}

#[test]
fn passing_failures_are_retried_and_leave_no_trace_in_the_answer() {
    let half = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"half an \"}}]}\n\n";
    for failure in [
        fail(500, "oops"),
        Reply::Stall,
        Reply::Broken(half.into()),
        Reply::Broken("data: {not json\n\n".into()),
    ] {
        let server = first_replying(vec![failure.clone()]);
        let user = Sandbox::with_lab(&server, "stream_timeout = '2s'", "");
        assert_eq!(
            user.run("run --choose lab/small:low hello").ends(0, "retry 1").out,
            "the answer\n",
            "{failure:?}"
        );
        assert_eq!(server.received()[0].body, server.last().body);
    }
}

#[test]
fn retries_honour_retry_after_and_are_bounded() {
    let busy = |header| Reply::Status(429, header, "slow down".into());
    let run = |replies| {
        let server = first_replying(replies);
        (
            Sandbox::with_lab(&server, "", "").run("run --choose lab/small:low hello"),
            server.received().len(),
        )
    };
    run(vec![busy("retry-after: 2\r\n")]).0.ends(0, "retry 1 in 2.0 s");
    for (replies, requests) in [
        (vec![busy("retry-after: 0\r\n"); 9], 4),
        (vec![busy("retry-after: 86400\r\n")], 1),
        (vec![fail(401, "slow down")], 1),
    ] {
        let (ran, sent) = run(replies);
        ran.ends(1, "slow down");
        assert_eq!(sent, requests);
    }
}

#[test]
fn caching_is_asked_for_where_it_must_be() {
    for api in APIS {
        let (server, user) = answering("", "");
        user.configure(&server, api, "", "");
        user.run(&format!("{RUN} hello")).ok();
        assert_eq!(server.last().has("cache_control"), api == "anthropic", "{api}");
    }
}

#[test]
fn a_built_in_provider_needs_only_its_key() {
    let server = Server::start(|_| say("the answer"));
    let mut user = Sandbox::new();
    user.set("ANTHROPIC_API_KEY", KEY).set("ANTHROPIC_BASE_URL", &server.url);
    assert_eq!(
        user.run("run --json --choose claude-haiku-4-5:medium hello").ok().record()["cost"],
        0.000_15
    );
    assert_eq!(server.last().body["thinking"], json!({ "type": "enabled", "budget_tokens": 8192 }));
}

#[test]
fn a_server_that_reports_no_usage_does_not_run_for_free() {
    let server =
        Server::start(|_| Reply::Turn(Turn { usage: None, ..Turn::calling([("ls", json!({}))]) }));
    let user = Sandbox::with_lab(&server, "max_cost = 0.01", "");
    assert_eq!(
        user.run("run --json --choose lab/big:low hello").ends(1, "max_cost").record()["usage"]["estimated"],
        true
    );
}

#[test]
fn no_key_reaches_a_record_an_error_or_an_event() {
    let echo = Server::start(|request| fail(401, &format!("bad key in {}", request.headers)));
    let mut gone = Server::start(|_| Reply::Stall);
    gone.url = "http://127.0.0.1:1".into();
    for (server, api) in APIS.into_iter().flat_map(|api| [(&echo, api), (&gone, api)]) {
        let user = Sandbox::with_lab(server, "", "");
        user.configure(server, api, "max_retries = 0", "");
        let ran = user.run(&format!("{RUN} 'my key is {KEY}'")).ends(1, "lab/small");
        assert!(
            ![ran.out, ran.err, user.sh("cat ../own/runs/*").out].concat().contains(KEY),
            "{api}"
        );
    }
    let user = Sandbox::new();
    for mistake in ["api_key", "api_key_env"] {
        user.write("own/config.toml", format!("[providers.openai]\n{mistake} = '{KEY}'"));
        assert!(!user.run("models").ends(2, "api_key_env").err.contains(KEY));
    }
}

fn big_fails() -> (Server, Sandbox) {
    let server = Server::start(|request| match (request.body["model"].as_str(), request.turn()) {
        (Some("big"), 0) => call([("ls", json!({}))]),
        (Some("big"), _) if !request.has("mended") => fail(403, "out of credit"),
        _ => say("the answer"),
    });
    let user = Sandbox::with_lab(&server, "failover = { 'lab/big' = 'lab/small' }", "");
    (server, user)
}

#[test]
fn failover_returns_to_the_form_with_the_reason_and_keeps_the_transcript() {
    let (server, user) = big_fails();
    let config = user.read("own/config.toml");
    let mut terminal = user.on_terminal("run hello");
    terminal.choose("hello", "big", 0);
    terminal.shows("lab/big:low failed: lab/big: status 403: out of credit");
    terminal.shows("1/2");
    assert_eq!(server.received().len(), 2);
    terminal.choose("hello", "", 0);
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!((server.last().pair().as_str(), server.last().turn()), ("small:low", 1));
    let record = &user.records()[0];
    assert_eq!(
        (&record["model"], &record["failover"]["from"]["model"]),
        (&json!("lab/small"), &json!("lab/big"))
    );
    assert_eq!(user.read("own/config.toml"), config);
}

#[test]
fn a_failover_that_nobody_answers_is_an_error_that_can_be_resumed() {
    let (server, user) = big_fails();
    let record = user
        .run("run --json --choose lab/big:low hello")
        .ends(1, "No failover: nobody can choose")
        .record();
    user.run(&format!("run --resume {} mended", id_of(&record))).ok();
    assert!(server.received().iter().map(Received::pair).all(|pair| pair == "big:low"));
}

#[test]
fn a_run_with_an_image_is_offered_only_models_that_take_one() {
    let (server, user) = answering("", "");
    user.write("app/shot.PNG", b"\x89PNG\r\n\x1a\nrest");
    user.write("app/fake.png", "text");
    user.run(&format!("{RUN} --image shot.PNG look")).ends(125, "lab/small does not read images");
    user.run(&format!("{RUN} --image fake.png look")).ends(2, "not a PNG");
    user.run("run --choose lab/big:low --image shot.PNG look").ok();
    assert!(server.last().has("data:image/png;base64,iVBORw0KGgpyZXN0"));
}

#[test]
fn inputs_come_from_the_entry_then_the_catalogue_then_the_providers_default() {
    let user = Sandbox::new();
    let models = "models = [{ id = 'gpt-4o', input = ['text'] }, { id = 'claude-haiku-4-5' }, { id = 'gpt-3.5-turbo' }, { id = 'mine' }]";
    for (default, expected) in
        [("", [1, 2, 1, 1]), ("default_input = ['text', 'image']", [1, 2, 1, 2])]
    {
        user.write(
            "own/config.toml",
            format!("[providers.p]\nbase_url = 'http://127.0.0.1:1'\n{default}\n{models}"),
        );
        let listed = user.run("models --json").ok().json();
        assert_eq!([0, 1, 2, 3].map(|n| listed[n]["input"].as_array().unwrap().len()), expected);
    }
}

#[test]
fn discovery_lists_a_servers_models_and_one_that_is_down_costs_only_its_own() {
    let list = json!({ "data": [{ "id": "qwen3:8b", "max_model_len": 4096 }, { "id": "nomic-embed-text" }] }).to_string();
    let up = Server::start(move |request| {
        if request.path == "/v1/models" { Reply::Status(200, "", list.clone()) } else { say("hi") }
    });
    let hung = Server::start(|_| Reply::Stall);
    let user = Sandbox::new();
    let entry = |name: &str, url: &str| {
        format!("[providers.{name}]\nbase_url = '{url}/v1'\ndiscover = true\n")
    };
    user.write(
        "own/config.toml",
        [entry("up", &up.url), entry("hung", &hung.url), entry("down", "http://127.0.0.1:1")]
            .concat(),
    );

    let listed = user
        .run("models --json")
        .ends(0, "down did not list its models")
        .ends(0, "hung did not")
        .json();
    assert_eq!(
        listed,
        json!([{ "provider": "up", "id": "qwen3:8b", "thinking": ["off"], "input": ["text"], "context": 4096 }])
    );
    user.run("run --choose qwen3:8b:off hello").ok();
    assert!(up.last().pair() == "qwen3:8b:-" && !up.last().headers.contains("authorization"));
}
