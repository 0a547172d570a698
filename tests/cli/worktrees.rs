use serde_json::json;

use crate::support::sandbox::Sandbox;
use crate::support::server::{Server, call, say};
use crate::{RUN, id_of};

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
