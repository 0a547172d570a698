use serde_json::json;

use crate::support::sandbox::{Ran, Sandbox};
use crate::support::server::{Server, call, say};
use crate::{RUN, await_file, id_of};

/// A repository, and a model that runs the user's last message as a command.
fn repository() -> (Server, Sandbox) {
    let server =
        Server::start(|request| match request.body["messages"].as_array().unwrap().last() {
            Some(last) if last["role"] == "user" => {
                call([("bash", json!({ "command": request.texts("user").pop() }))])
            }
            _ => say("done"),
        });
    let user = Sandbox::with_lab(&server, "allow = ['bash']", "");
    user.write("app/.gitignore", "ignored\n");
    user.sh("git init -q . && git add . && git -c user.name=t -c user.email=t@example.com commit -qm start").ok();
    (server, user)
}

fn leftovers(user: &Sandbox) -> String {
    user.sh("git worktree list | tail -n +2; git branch --list 'spawngate/*'; git status --short")
        .ok()
        .out
}

#[test]
fn no_worktree_is_made_before_submit_and_an_unchanged_one_leaves_nothing() {
    let (server, user) = repository();
    let mut terminal = user.on_terminal("run --worktree pwd");
    terminal.fill_in("pwd", "small", 0);
    assert_eq!(leftovers(&user), "");
    terminal.send("y");
    assert_eq!(terminal.exit_code(), 0);
    assert!(server.last().texts("tool")[0].contains("/own/worktrees/"));
    assert_eq!(leftovers(&user), "");
}

#[test]
fn changes_become_a_branch_and_resume_recreates_the_worktree() {
    let (server, user) = repository();
    user.write("own/agents/apart.md", "---\nisolation: worktree\n---\n");
    let record = user.run(&format!("{RUN} --agent apart 'echo work > file'")).ok().record();
    let branch = format!("spawngate/{}", id_of(&record));
    assert_eq!(record["result"], format!("done\n\nThe changes are on the branch {branch}."));
    assert_eq!(
        (leftovers(&user).trim(), user.sh(&format!("git show {branch}:file")).out.as_str()),
        (&*branch, "work\n")
    );

    assert!(
        user.run(&format!("run --resume {} 'cat file'", id_of(&record))).ok().out.contains(&branch)
    );
    assert_eq!(server.last().texts("tool")[1], "work\n");

    user.sh(&format!("git merge -q {branch} && git branch -qd {branch}")).ok();
    user.run(&format!("run --resume {} 'cat file'", id_of(&record))).ok();
    assert_eq!(server.last().texts("tool")[2], "work\n");
}

#[test]
fn work_is_never_deleted() {
    let (_, user) = repository();
    user.sh("git config status.showUntrackedFiles no").ok();
    let record = user.run(&format!("{RUN} --worktree 'echo work > ignored'")).ok().record();
    assert!(record["result"].as_str().unwrap().contains("The worktree stays at"));
    assert_eq!(user.read(&format!("own/worktrees/{}/ignored", id_of(&record))), "work\n");

    let stopped = user
        .run(&format!("{RUN} --worktree 'echo work > file; kill $PPID; sleep 600'"))
        .ends(130, "stopped")
        .record();
    assert_eq!(user.sh(&format!("git show spawngate/{}:file", id_of(&stopped))).out, "work\n");
}

#[test]
fn a_worktree_that_cannot_be_made_fails_the_run() {
    let (server, user) = crate::answering("", "");
    let record =
        user.run(&format!("{RUN} --worktree hello")).ends(1, "not a git repository").record();
    user.run(&format!("run --resume {} again", id_of(&record))).ends(1, "not a git repository");
    assert!(server.received().is_empty());
}

/// Runs `script` as a child in a worktree, and returns the run's id and result.
fn in_worktree(user: &Sandbox, script: &str) -> (String, String) {
    let script = format!("set -e; {script}; touch ~/script-ended");
    let record = user.run(&format!("{RUN} --worktree {}", shlex::try_quote(&script).unwrap()));
    let record = record.ok().record();
    user.sh("rm ~/script-ended").ok();
    (id_of(&record).to_owned(), record["result"].as_str().unwrap().to_owned())
}

/// A repository that tracks `file`, after `setup`.
fn prepared(setup: &str) -> (Server, Sandbox) {
    let (server, user) = repository();
    user.write(".gitconfig", "[user]\nname = t\nemail = t@example.com\n");
    user.sh(&format!("set -e; echo old > file; git add .; git commit -qm file; {setup}")).ok();
    (server, user)
}

const SUBMODULE: &str = "git init -q ../lib; git -C ../lib commit -q --allow-empty -m one; \
    git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm sub";
const LOSSY_FILTER: &str = "git config filter.f.clean 'grep -v work'; git config filter.f.smudge cat; \
    echo 'file filter=f' > .git/info/attributes";
const CONFLICT: &str = "git checkout -qb other; echo theirs > file; git commit -qam theirs; \
    git checkout -q -; echo ours > file; git commit -qam ours";

#[test]
fn a_worktree_stays_if_git_could_not_make_it_again() {
    for (setup, work, check) in [
        (SUBMODULE, "echo work > sub/new", "grep work sub/new"),
        ("", "git init -q inner; echo work > inner/new", "grep work inner/new"),
        ("", "git update-index --assume-unchanged file; echo work > file", "grep work file"),
        ("", "git update-index --skip-worktree file; echo work > file", "grep work file"),
        ("git sparse-checkout set in", "mkdir out; echo work > out/new", "grep work out/new"),
        (LOSSY_FILTER, "echo work >> file", "grep work file"),
        ("git config core.autocrlf input", r"printf 'old\r\n' > file", "test $(wc -c < file) = 5"),
        ("git config core.fileMode false", "chmod +x file", "test -x file"),
        ("", "mkfifo pipe", "test -p pipe"),
        ("", "git checkout -q --detach HEAD~; echo work > new", "grep work new"),
        (
            "git config core.logAllRefUpdates false",
            "git checkout -q --detach; git commit -q --allow-empty -m work; git checkout -q -",
            "git reflog | grep work",
        ),
        ("", "git commit -q --allow-empty -m work; git reset -q HEAD~", "git reflog | grep work"),
        ("", "git update-ref refs/worktree/mark HEAD", "git rev-parse refs/worktree/mark"),
        ("", "git worktree lock .", "test -e file"),
        ("", "echo work > new; rm .git", "grep work new"),
        (CONFLICT, "! git merge other", "git rev-parse MERGE_HEAD && ! git grep '<<<' HEAD"),
        (CONFLICT, "! git rebase other", "git rebase --abort && grep ours file"),
    ] {
        let (_server, user) = prepared(setup);
        let (id, result) = in_worktree(&user, work);
        assert!(result.contains("The worktree stays at"), "{work}: {result}");
        user.sh(&format!("cd ../own/worktrees/{id} && {check}")).ok();
    }
}

#[test]
fn what_a_checkout_does_to_files_is_not_taken_for_work() {
    for setup in [
        SUBMODULE,
        "git config core.autocrlf true",
        "git config filter.f.clean 'tr A-Z a-z'; git config filter.f.smudge 'tr a-z A-Z'; \
         echo 'file filter=f' > .git/info/attributes",
        "mkdir out; touch out/a; git add .; git commit -qm out; git sparse-checkout set in",
        "ln -s nowhere link; touch '\"quoted' 'two\nlines' run; chmod +x run; git add .; git commit -qm odd",
    ] {
        let (_server, user) = prepared(setup);
        assert_eq!(in_worktree(&user, "git status").1, "done", "{setup}");
        assert_eq!(user.sh("ls -A ../own/worktrees; git branch --list 'spawngate/*'").out, "");
    }
}

#[test]
fn work_that_git_keeps_is_named_and_its_worktree_goes() {
    for (work, said, check) in [
        ("git checkout -q --detach; echo work > file; git commit -qam w", "branch", "$b:file"),
        ("echo work > file; git commit -qam w; git commit -q --amend -m x", "branch", "$b:file"),
        ("echo work > file; git add file; echo later > file", "branch", "$b~:file"),
        ("echo work > file; git stash -q", "git stash list", "stash:file"),
    ] {
        let (_server, user) = prepared("");
        let (id, result) = in_worktree(&user, work);
        assert!(result.contains(said) && !user.has(&format!("own/worktrees/{id}")), "{result}");
        assert_eq!(user.sh(&format!("b=spawngate/{id}; git show {check}")).out, "work\n");
    }
}

#[test]
fn no_commit_goes_to_another_branch() {
    let (_server, user) = prepared("git branch release");
    let (id, result) = in_worktree(&user, "git checkout -q release; echo work > file");
    assert!(result.contains("it is on the branch release"), "{result}");
    assert_eq!(user.sh("git show release:file").out, "old\n");
    assert_eq!(user.read(&format!("own/worktrees/{id}/file")), "work\n");
}

#[test]
fn a_checkout_that_was_killed_is_made_whole_before_a_resume() {
    // The filter stops the checkout halfway, and tells git's process group.
    let (server, user) = prepared(
        "echo last > last; git add .; git commit -qm last; echo 'file filter=f' > .git/info/attributes; \
         git config filter.f.smudge 'test -e ~/group || { ps -o pgid= -p $$ > ~/group; sleep 600; }; cat'",
    );
    let mut run = user.start(&format!("{RUN} --worktree true"));
    await_file(&user, "group");
    run.kill().unwrap();
    user.sh(&format!("kill -s KILL -- -{}", user.read("group").trim())).ok();
    run.wait().unwrap();

    user.run(&format!("run --resume {} 'cat file last'", id_of(&user.records()[0]))).ok();
    assert_eq!(server.last().texts("tool"), ["old\nlast\n"]);
    assert_eq!(leftovers(&user), "");
}

#[test]
fn twenty_processes_can_start_at_once() {
    let (_server, user) = prepared("");
    let start = |number| user.start(&format!("{RUN} --worktree 'echo {number} > file'"));
    let runs: Vec<_> = (0..20).map(start).collect();
    for (number, run) in runs.into_iter().enumerate() {
        let record = Ran::of(run).ok().record();
        let stored = user.sh(&format!("git show spawngate/{}:file", id_of(&record))).out;
        assert_eq!(stored, format!("{number}\n"));
    }
    assert_eq!(user.sh("git worktree list").out.lines().count(), 1);
}

#[test]
fn the_form_and_stderr_say_that_uncommitted_changes_are_left_out() {
    let (_server, user) = prepared("");
    let headless = "run --choose lab/small:low --worktree true";
    assert!(!user.run(headless).ok().err.contains("uncommitted"));
    user.write("app/file", "changed");
    user.write("app/new", "untracked");
    let said = "uncommitted changes to 2 paths are left out";
    user.run(headless).ends(0, said);
    user.on_terminal("run --worktree true").shows(said);
}

#[test]
fn the_child_of_a_finished_worktree_run_resumes_in_that_worktree() {
    let server = Server::start(|request| {
        let last = request.body["messages"].as_array().unwrap().last().unwrap();
        match request.texts("user").pop().unwrap().as_str() {
            _ if last["role"] != "user" => say("done"),
            "top" => crate::delegate(&["echo one > file"]),
            command => call([("bash", json!({ "command": command }))]),
        }
    });
    let (_unused, user) = prepared("");
    user.configure(&server, "openai-chat", "allow = ['bash']", "");
    let top = user.run(&format!("{RUN} --worktree top")).ok().record();
    let records = user.records();
    let child = records.iter().find(|record| record["parent"] == top["id"]).unwrap();

    user.run(&format!("run --resume {} 'echo two >> file'", id_of(child))).ok();
    let branch = format!("spawngate/{}", id_of(&top));
    assert_eq!(user.sh(&format!("git show {branch}:file")).out, "one\ntwo\n");
    assert_eq!(leftovers(&user).trim(), branch);
}

#[test]
fn a_projects_rules_hold_for_a_descendant_in_its_worktree() {
    let (server, user) = repository();
    user.write("p.toml", "[[policy]]\nproject = '~/app'\nmin_depth = 2\ndeny = 'Not here.'");
    user.run(&format!("{RUN} --policy ../p.toml --worktree 'spawngate exec -- true'")).ok();
    assert!(server.last().has("Not here."), "{:#?}", server.last().texts("tool"));
}
