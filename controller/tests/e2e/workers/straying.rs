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
