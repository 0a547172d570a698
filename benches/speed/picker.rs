//! The form against fzf and pi's model picker, on a pseudo-terminal.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::sandbox::{SPAWNGATE, Sandbox};
use crate::support::until;
use crate::{median, millis, row, with_peers, words};

const LAUNCHES: usize = 21;
const FROM_FILE: &str = "--catalog models.json";
const QUERIES: [&str; 4] = ["sonnet 4", "gpt5mini", "flash lite", "hiaku"];
/// A screen that has been still for this long is finished.
const STILL: Duration = Duration::from_millis(150);

pub fn compare() {
    let user = with_peers(Sandbox::new());
    let catalogue: Vec<Value> =
        serde_json::from_str(&user.run("models --all --json").ok().out).unwrap();
    let start = |line: &str| Pty::start(&words(&user, line), 100, 30);
    for copies in [1, 10] {
        let count = write_catalogues(&user, &catalogue, copies);
        // fzf needs a shell for its input, so both get one.
        let launch = |line: &str, ready: &str| {
            let begun = Instant::now();
            let terminal = start(&format!("sh -c 'exec {line}'"));
            (millis(terminal.shows(ready) - begun), terminal)
        };
        let form = |flags: &str| {
            launch(&format!("{SPAWNGATE} exec {flags} -- true"), &format!("1/{count}"))
        };
        let fzf = || launch("fzf < models.txt", &format!("{count}/{count}"));
        let compare_launches = |source: &str, flags: &str| {
            let (own, fzf): (Vec<_>, Vec<_>) =
                (0..LAUNCHES).map(|_| (form(flags).0, fzf().0)).unzip();
            let work = format!("launch to list, {source}, {count} models");
            row(&work, median(own), "fzf", median(fzf), "ms");
        };
        if copies == 1 {
            compare_launches("built-in catalogue", "");
            // A refresh stores its copy in the format of the built-in one.
            user.write("own/catalogue.txt", include_str!("../../crates/catalogue/data/models.txt"));
            compare_launches("refreshed catalogue", "");
        }
        compare_launches("`--catalog`", FROM_FILE);

        let pi = start("pi --no-session");
        pi.shows("ctrl+");
        sleep(Duration::from_secs(3));
        pi.send("/model\r");
        pi.shows(&format!("/{count})"));
        let pi = key_time(&{ pi });
        let (own, fzf) = (key_time(&form(FROM_FILE).1), key_time(&fzf().1));
        let (name, best, other) = if pi < fzf {
            ("pi", pi, format!("fzf {fzf:.2}"))
        } else {
            ("fzf", fzf, format!("pi {pi:.2}"))
        };
        row(&format!("key to redrawn list, {count} models ({other} ms)"), own, name, best, "ms");
    }
    let form = user.on_terminal("exec -- true");
    user.write(
        "own/config.toml",
        "[providers.p]\nbase_url = 'http://127.0.0.1:1'\nmodels = [{ id = 'm' }]",
    );
    let run = user.on_terminal("run hello");
    // Another user's, since a console that lists those two runs has a clock to keep.
    let idle_user = Sandbox::new();
    println!(
        "| wake-ups in 5 s: open form of `exec`, of `run`, idle console | {} | | |",
        wake_ups(&[form, run, idle_user.console()])
    );
}

/// Writes `copies` of `catalogue` for each of the three programs, and returns the number of models.
fn write_catalogues(user: &Sandbox, catalogue: &[Value], copies: usize) -> usize {
    let mut models = Vec::new();
    let (mut lines, mut providers) = (String::new(), json!({}));
    for (copy, model) in
        (0..copies).flat_map(|copy| catalogue.iter().map(move |model| (copy, model)))
    {
        // A name of its own keeps pi from adding its built-in models to the provider.
        let provider = format!(
            "{}-{}",
            model["provider"].as_str().unwrap(),
            char::from(b'a' + u8::try_from(copy).unwrap())
        );
        let (id, name) =
            (model["id"].as_str().unwrap(), model["name"].as_str().unwrap_or_default());
        lines.extend([&provider, "/", id, " ", name, "\n"]);
        if providers[&provider].is_null() {
            providers[&provider] = json!({ "baseUrl": "http://127.0.0.1:1", "api": "openai-completions", "apiKey": "x", "models": [] });
        }
        providers[&provider]["models"].as_array_mut().unwrap().push(json!({ "id": id }));
        let mut model = model.clone();
        model["provider"] = provider.into();
        models.push(model);
    }
    user.write("app/models.json", serde_json::to_vec(&models).unwrap());
    user.write("app/models.txt", lines);
    user.write(".pi/agent/models.json", json!({ "providers": providers }).to_string());
    models.len()
}

/// The median milliseconds from a key to the last byte that it brings, typing and erasing each query.
fn key_time(terminal: &Pty) -> f64 {
    let last_output = || terminal.when("", |_| true);
    let settle =
        || until("a still screen", || Some(last_output()).filter(|at| at.elapsed() > STILL));
    settle();
    let keys = QUERIES.iter().flat_map(|query| query.chars().chain(query.chars().map(|_| '\x7f')));
    median(keys.map(|key| {
        let pressed = Instant::now();
        terminal.send(key.encode_utf8(&mut [0; 4]));
        until("a redraw", || (last_output() > pressed).then_some(()));
        millis(settle() - pressed)
    }))
}

fn wake_ups(terminals: &[Pty]) -> String {
    let switches = |terminal: &Pty| -> u64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", terminal.pid())).unwrap();
        let statuses: String = threads
            .map(|thread| std::fs::read_to_string(thread.unwrap().path().join("status")).unwrap())
            .collect();
        statuses
            .lines()
            .filter_map(|line| line.split_once("ctxt_switches:")?.1.trim().parse::<u64>().ok())
            .sum()
    };
    sleep(Duration::from_secs(2));
    let before: Vec<_> = terminals.iter().map(switches).collect();
    sleep(Duration::from_secs(5));
    terminals
        .iter()
        .zip(before)
        .map(|(terminal, before)| (switches(terminal) - before).to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
