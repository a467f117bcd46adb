//! What agents and operators do in git and on disk besides committing to the team's branch.

use serde_json::json;

use super::cluster::Cluster;
use crate::support::*;

#[test]
fn commits_off_the_branch_come_home_and_reach_no_other_team() {
    let cluster = Cluster::new("a b");
    let _worker = cluster.worker("one", "");
    cluster.script(
        "git switch -q -c experiment; commit side; git switch -q squad/a; commit own
        echo unsure >> README.md; git stash -q; git switch -q --detach main; commit loose",
    );
    cluster.cli("launch a --wait");
    assert_eq!(cluster.commits("a"), "own");
    assert_has(cluster.ok("logs a"), &["heads/experiment, stash/0, detached", "refs/metasquad/fetched/a/side/"]);
    let subjects = cluster.sh("git for-each-ref --format='%(subject)' refs/metasquad/fetched/a/side");
    assert_has(subjects, &["side", "loose", "WIP on squad/a"]);

    cluster.script("test -z \"$(git stash list)\"; git switch -q -c feature; commit ahead");
    cluster.cli("launch b --wait");
    assert_eq!(cluster.commits("b"), "ahead");
}

#[test]
fn what_cannot_travel_from_a_carried_folder_is_kept_on_the_worker() {
    let cluster = Cluster::new("a");
    let _worker = cluster.worker("one", "");
    cluster.script("git init -q .squad/clone; echo key > .squad/.env.local");
    cluster.cli("launch a --wait");
    assert_has(cluster.ok("logs a"), &["what does not travel is kept in", ".squad/clone", ".squad/.env.local"]);
    let kept = "ls -d ../one/kept/a/*/workspace/.squad/clone/.git ../one/kept/a/*/workspace/.squad/.env.local";
    eventually(|| cluster.try_sh_in(&cluster.root, kept).code == Some(0));
}

#[test]
fn a_file_in_place_of_a_folder_costs_none_of_the_private_files_here() {
    let cluster = Cluster::new("a");
    let _worker = cluster.worker("one", "");
    cluster.sh("echo '*.local' >> .git/info/exclude");
    cluster.sh_in(&cluster.workspace("a"), "echo one > src/.env; echo two > src/key.local");
    cluster.script("git rm -q -r src; commit src");
    cluster.cli("launch a --wait");
    assert_eq!(read(cluster.workspace("a").join("src")), "one\n");

    cluster.ok(&format!("restore a {}", each(&cluster.json("snapshots a")["snapshots"], "id")[0]));
    assert_eq!(cluster.sh_in(&cluster.workspace("a"), "cat src/.env src/key.local"), "one\ntwo");
}

#[test]
fn a_run_whose_worktree_is_deleted_ends_and_a_restore_has_all_its_work() {
    let cluster = Cluster::new("a");
    let _worker = cluster.worker("one", "");
    cluster.tune(json!({"homeTimeoutSeconds": 5}));
    cluster.script(
        "commit first; metasquad report --state preparing; reach begun; await go; commit second; echo x > loose",
    );
    cluster.ok("launch a");
    cluster.until_reached("begun");
    cluster.sh("rm -rf .worktrees/a");
    cluster.allow("go");
    cluster.ended_run("a");

    cluster.ok("restore a");
    assert_eq!(cluster.commits("a"), "first second");
    assert_eq!(cluster.sh_in(&cluster.workspace("a"), "git status --porcelain"), "?? loose");
}

#[test]
fn an_edit_here_reaches_a_quiet_agent_and_a_commit_here_stays() {
    let cluster = Cluster::new("a");
    let _worker = cluster.worker("one", "");
    cluster.script("reach begun; until [ -e advice ]; do sleep 0.1; done; metasquad report --state preparing");
    cluster.ok("launch a");
    cluster.until_reached("begun");
    cluster.sh_in(&cluster.workspace("a"), "echo x > advice; git add advice; git commit -q -m advice");
    cluster.ended_run("a");
    assert_eq!(cluster.commits("a"), "advice");
    assert_eq!(cluster.sh_in(&cluster.workspace("a"), "git status --porcelain"), "");
}

#[test]
fn a_commit_here_that_the_workers_branch_replaces_is_named_and_can_be_restored() {
    let cluster = Cluster::new("a");
    let _worker = cluster.worker("one", "");
    cluster.script("reach begun; await go; commit theirs");
    cluster.ok("launch a");
    cluster.until_reached("begun");
    let ours = cluster.sh_in(&cluster.workspace("a"), "git commit -q --allow-empty -m ours; git rev-parse HEAD");
    cluster.allow("go");
    cluster.ended_run("a");
    assert_eq!(cluster.commits("a"), "theirs");

    let snapshot = cluster.json("snapshots a")["snapshots"][0].take();
    let id = snapshot["id"].as_str().unwrap();
    assert_eq!(snapshot["head"], ours);
    assert_has(cluster.ok("history a"), &[&format!("replaces commit {ours} made here, which is in snapshot {id}")]);
    cluster.cli("restore a").fails(&[&format!("metasquad restore a {id}")]);
}

#[test]
fn a_worker_clears_only_the_folders_that_it_made() {
    let cluster = Cluster::new("");
    cluster.sh("mkdir -p ../one/teams/design; echo plan > ../one/teams/design/notes");
    let _worker = cluster.worker("one", "");
    assert_eq!(read(cluster.outside("one/teams/design/notes")), "plan\n");
}

#[test]
fn a_team_of_the_same_name_in_another_clone_does_not_take_over_a_run() {
    let cluster = Cluster::new("a");
    let _worker = cluster.worker("one", "");
    cluster.script("reach begun; await go; commit own");
    cluster.ok("launch a");
    cluster.until_reached("begun");
    let other = Repo::new();
    other.sh(&format!("git remote add origin {}", cluster.outside("remote.git").display()));
    other.configure(json!({"agentCommand": "true", "remote": {"address": cluster.address()}}));
    other.ok("onboard a --archetype coding --placement remote");
    other.cli("launch a").fails(&["another clone has a team a at work"]);

    cluster.allow("go");
    cluster.ended_run("a");
    assert_eq!((cluster.commits("a"), cluster.starts()), ("own".into(), "a one".into()));
}
