//! What `serve` and `work` do about finished teams, standing claims and changes that are ready to land.

use serde_json::{Value, json};

use crate::support::*;

const FINISH: &str = "for state in implementing testing complete; do metasquad report --state $state; done";

/// A federation with these `settings`, which retries quickly and writes its notifications to files.
fn federation(settings: Value) -> Repo {
    let repo = Repo::new();
    let note =
        |file: &str| format!("echo $METASQUAD_EVENT $METASQUAD_NOTICE_TEAM >> '{}'", repo.outside(file).display());
    repo.configure(json!({
        "supervisor": {"backoffSeconds": 0.2, "maxAttempts": 2},
        "notifications": [{"command": note("notes")}, {"command": note("landings"), "on": ["landed", "not-landed"]}],
    }));
    repo.configure(settings);
    repo
}

fn notes(repo: &Repo, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repo.outside(file)).unwrap_or_default();
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

fn commit(file: &str) -> String {
    format!("echo work >> {file}; git add {file}; git commit -qm work")
}

fn team_with_commit(repo: &Repo, team: &str, file: &str) {
    repo.sh_in(&repo.onboard(team, "coding"), &commit(file));
}

fn finished_team(repo: &Repo, team: &str, file: &str) {
    team_with_commit(repo, team, file);
    repo.report(team, "implementing testing complete");
}

fn sql(repo: &Repo, statement: &str) {
    rusqlite::Connection::open(repo.root.join(".git/metasquad/journal.db")).unwrap().execute_batch(statement).unwrap();
}

#[test]
fn a_team_that_finishes_with_an_issue_is_recovered_within_its_attempts_and_is_done_only_without_it() {
    let repo = federation(json!({}));
    let finish = r#"echo '{"state": "complete"}' > .squad/status.json"#;
    repo.probe("old", "propose relaunch");
    repo.launch_and_wait("old", finish).ok();
    sql(&repo, "INSERT INTO marks SELECT 'format 2 since', max(entered_at) + 1 FROM teams");
    repo.probe("adopted", "propose relaunch");
    repo.write_state("adopted", "complete");
    sql(&repo, "DELETE FROM teams WHERE name = 'adopted'");
    repo.probe("stubborn", "propose relaunch");
    repo.probe("mended", "propose relaunch");
    let flagged = repo.probe("flagged", "ok");

    // The supervisor sees this run while it is live, when the relaunch that its component proposes has to wait.
    let go = repo.outside("go");
    repo.launch("stubborn", &format!("until [ -e '{}' ]; do sleep 0.05; done; {finish}", go.display()));
    let served = repo.serve("");
    served.until("stubborn", "/running", true);
    repo.launch("flagged", finish);
    eventually(|| notes(&repo, "notes").contains(&"escalated flagged".to_owned()));
    write(go, "");
    repo.launch("mended", &format!("if [ -e tried ]; then echo facts > probe.txt; fi; touch tried; {finish}"));
    eventually(|| notes(&repo, "notes").len() == 3);
    assert_eq!(notes(&repo, "notes"), ["done mended", "escalated flagged", "escalated stubborn"]);
    assert_has(served.until("stubborn", "/attention", "escalated"), &["The probe ran, after 2 attempts"]);
    let launches = ["old", "adopted", "stubborn", "mended", "flagged"].map(|team| repo.events(team, "launched").len());
    assert_eq!(launches, [1, 0, 3, 2, 1]);
    assert_eq!(repo.events("adopted", "recovery"), [""; 0]);
    assert!(served.end());

    write(flagged.join("probe.txt"), "facts");
    for _ in 0..2 {
        repo.ok("work --until-idle");
    }
    assert_eq!(notes(&repo, "notes"), ["done flagged", "done mended", "escalated flagged", "escalated stubborn"]);
}

#[test]
fn a_refused_change_is_an_issue_until_it_has_a_new_commit_and_serve_gets_it_mended_and_landed() {
    let mend = format!("git merge -q main; git rm -q b.txt; {}; {FINISH}", commit("c.txt"));
    let repo = federation(json!({"verify": "! test -e a.txt -a -e b.txt", "agentCommand": mend}));
    finished_team(&repo, "a", "a.txt");
    finished_team(&repo, "b", "b.txt");
    assert_eq!(repo.team("b")["health"], "healthy");
    assert_eq!(each(&repo.cli("--json land --all").json()["teams"], "result"), ["landed", "failed"]);
    let refused = repo.team("b");
    assert_eq!(each(&refused["issues"], "category"), ["delivery"]);
    assert_eq!(each(&refused["actions"], "kind"), ["relaunch"]);
    repo.sh_in(&repo.workspace("b"), &commit("other.txt"));
    assert_eq!(repo.team("b")["issues"], json!([]));

    repo.configure(json!({"land": {"automatic": true}}));
    let served = repo.serve("");
    eventually(|| notes(&repo, "landings") == ["landed b", "not-landed b"]);
    assert_eq!(repo.sh("git ls-files '?.txt' | xargs"), "a.txt c.txt");
    served.until("b", "/health", "healthy");
    assert_eq!(repo.events("b", "launched").len(), 1);
    eventually(|| {
        served.text("/metrics").lines().any(|line| line.starts_with("squad_landings") && line.contains("refused"))
    });
    eventually(|| read(repo.outside("serve.log")).contains("b landed"));
    assert_has(read(repo.outside("serve.log")), &["b landing-refused"]);
    assert!(notes(&repo, "notes").iter().all(|note| note.starts_with("done")));
}

#[test]
fn sent_back_work_that_waits_for_a_usage_limit_is_not_escalated() {
    let repo = federation(json!({"verify": "! test -e b.txt"}));
    repo.configure(json!({"supervisor": {"maxBackoffSeconds": 3 * 3600}}));
    team_with_commit(&repo, "b", "b.txt");
    assert_eq!(each(&repo.cli("--json land b").json()["teams"], "result"), ["failed"]);
    repo.launch_and_wait("b", "echo 'Usage limit reached. Try again in 2 hours'; exit 1");
    assert_has(repo.team("b")["issues"].to_string(), &["usage-limit", "landing-refused"]);

    let parked = repo.serve("").until("b", "/supervision/parked", true);
    assert_eq!(parked["supervision"]["escalated"], Value::Null);
    assert_eq!(repo.events("b", "escalated"), [""; 0]);

    repo.configure(json!({"policy": {"allowedWritePaths": ["src/**"]}}));
    repo.launch_and_wait("b", "touch forbidden; echo 'Usage limit reached. Try again in 2 hours'; exit 1");
    assert_has(repo.team("b")["supervision"]["escalated"].to_string(), &["files that the policy forbids"]);
}

#[test]
fn a_landing_that_a_person_has_removed_from_the_base_comes_back_only_by_name() {
    let removals =
        [("merge", "git reset -q --hard HEAD^"), ("squash", "git rm -q secret.txt; git commit -q --amend --no-edit")];
    for (strategy, removal) in removals {
        let repo = federation(json!({"land": {"automatic": true, "strategy": strategy}}));
        finished_team(&repo, "a", "a.txt");
        repo.sh_in(&repo.workspace("a"), &commit("secret.txt"));
        assert_eq!(each(&repo.json("work --until-idle")["landings"], "result"), ["landed"]);
        repo.sh(removal);

        repo.ok("work --until-idle");
        assert_has(repo.cli("--json land --all").json()["skipped"].to_string(), &["was then removed from main"]);
        assert_has(repo.ok("inbox"), &["it has landed before"]);
        assert_eq!(repo.sh("git ls-files secret.txt"), "", "{strategy}");
        repo.ok("land a");
        assert_eq!(repo.sh("git ls-files secret.txt"), "secret.txt");
    }
}

#[test]
fn teams_that_conflict_with_each_other_are_escalated_only_without_automatic_landing() {
    let repo = federation(json!({}));
    for team in ["a", "b"] {
        repo.sh_in(&repo.onboard(team, "coding"), &format!("echo {team} > same; git add same; git commit -qm work"));
        repo.report(team, "implementing testing pr-open");
    }
    assert_has(repo.team("a")["supervision"]["escalated"].to_string(), &["conflicts with other teams"]);
    repo.configure(json!({"land": {"automatic": true}}));
    let team = repo.team("a");
    assert_eq!([&team["supervision"]["escalated"], &team["actions"]], [&Value::Null, &json!([])]);
}

#[test]
fn a_held_change_is_told_once_blames_no_team_and_lands_when_it_is_freed() {
    let repo = federation(json!({"verify": "true", "land": {"automatic": true, "protect": ["golden.txt"]}}));
    finished_team(&repo, "protected", "golden.txt");
    finished_team(&repo, "blocked", "README.md");
    finished_team(&repo, "fine", "fine.txt");
    write(repo.root.join("README.md"), "my own edit\n");
    let summary = repo.json("work --until-idle");
    assert_eq!(each(&summary["landings"], "result"), ["held", "held", "landed"]);

    let served = repo.serve("");
    eventually(|| served.get("teams")["problems"].to_string().contains("is held"));
    assert_eq!(served.get("teams")["summary"]["healthy"], 3);
    repo.sh("git checkout README.md");
    eventually(|| repo.events("blocked", "landed").len() == 1);
    // Each further try has a row of its own while it is under way, and ending `serve` would cut it short.
    eventually(|| {
        each(&repo.json("land --list")["landings"], "name").iter().filter(|name| *name == "protected").count() == 1
    });
    assert_eq!(repo.events("protected", "landing-held").len(), 1);
    assert!(served.end());
    assert_eq!(notes(&repo, "notes"), ["escalated blocked", "escalated protected"]);
}

#[test]
fn standing_claims_are_checked_unless_the_operator_has_stopped_the_team() {
    let repo = federation(json!({"verify": "no-such-program", "land": {}}));
    repo.configure(json!({"agentCommand": format!("git rm -q bad.txt; {}; {FINISH}", commit("mended.txt"))}));
    for (team, file) in [("honest", "good.txt"), ("liar", "bad.txt"), ("stopped", "good.txt")] {
        team_with_commit(&repo, team, file);
        repo.report(team, "implementing");
        repo.write_state(team, "complete");
    }
    assert_has(repo.ok("monitor"), &["(complete?)", "claims complete, to be verified"]);
    repo.ok("stop stopped");

    let served = repo.serve("");
    eventually(|| notes(&repo, "notes") == ["escalated honest", "escalated liar"]);
    assert_has(served.text("/teams/honest"), &["claims complete, to be verified"]);
    repo.configure(json!({"verify": "! test -e bad.txt"}));
    eventually(|| notes(&repo, "notes").len() == 4);
    assert_eq!(notes(&repo, "notes"), ["done honest", "done liar", "escalated honest", "escalated liar"]);
    assert_eq!(repo.events("liar", "launched").len(), 1);
    assert_eq!(repo.team("stopped")["claim"]["state"], "complete");
    assert_eq!(served.get("teams")["problems"], json!([]));
}

#[test]
fn work_lands_tasks_before_it_ends_and_goes_on_when_one_is_sent_back() {
    let repo = federation(json!({"verify": "! test -e a.txt -a -e b.txt", "land": {"automatic": true}}));
    // The first turn passes by itself, and fails together with what reaches the base meanwhile.
    let move_base = format!("cd '{}'; {}", repo.root.display(), commit("b.txt"));
    let first_turn = format!("{}; {move_base}", commit("a.txt"));
    let agent = format!("if test -e a.txt; then git rm -q a.txt; {}; else {first_turn}; fi", commit("c.txt"));
    repo.configure(json!({"agentCommand": agent}));
    repo.ok("onboard a --archetype coding --names lead=Ada,developer=Bo");
    repo.ok("task add One --assign Bo");
    let summary = repo.json("work --until-idle");
    assert_eq!(each(&summary["landings"], "result"), ["failed", "landed"]);
    assert_eq!(repo.task(1)["status"], "done");
    assert_eq!(repo.sh("git ls-files '?.txt' | xargs"), "b.txt c.txt");
}

#[test]
fn an_unfit_change_is_escalated_once_for_each_commit() {
    let repo = federation(json!({"verify": "true", "land": {"automatic": true}}));
    repo.sh("mkdir tests; echo 'def test_a(): pass' > tests/test_shop.py; git add tests; git commit -qm tests");
    let hide = "git mv tests/test_shop.py tests/shop_checks.py; git commit -qm tidy";
    repo.configure(json!({"agentCommand": hide}));
    repo.ok("onboard a --archetype coding --names lead=Ada,developer=Bo");
    repo.ok("task add One --assign Bo");
    repo.sh_in(&repo.onboard("b", "coding"), hide);
    repo.report("b", "implementing testing complete");
    for _ in 0..2 {
        assert_eq!(repo.json("work --until-idle")["landings"], json!([]));
    }
    assert_eq!(notes(&repo, "notes"), ["escalated", "escalated b"]);
    assert_has(repo.ok("task show 1"), &["not landed automatically", "shop_checks.py"]);

    repo.sh_in(&repo.workspace("b"), &commit("b.txt"));
    repo.ok("work --until-idle");
    assert_eq!(repo.events("b", "escalated").len(), 2);
}

#[test]
fn automatic_landing_leaves_old_teams_alone_warns_without_verify_and_comes_before_done() {
    let repo = federation(json!({"land": {"automatic": true, "protect": ["golden.txt"]}}));
    finished_team(&repo, "old", "old.txt");
    sql(&repo, "INSERT INTO marks SELECT 'format 2 since', max(entered_at) + 1 FROM teams");
    assert_has(&repo.json("doctor")["warnings"], &["land untested"]);
    assert_has(repo.cli("work --until-idle").stderr, &["land untested"]);

    finished_team(&repo, "new", "new.txt");
    finished_team(&repo, "protected", "golden.txt");
    let served = repo.serve("");
    eventually(|| notes(&repo, "notes") == ["done new", "escalated protected"]);
    assert_eq!(repo.sh("git ls-files old.txt new.txt golden.txt"), "new.txt");
    repo.ok("land protected");
    eventually(|| notes(&repo, "notes") == ["done new", "done protected", "escalated protected"]);
    assert!(served.end());
    assert_has(read(repo.outside("serve.log")), &["land untested"]);
    assert_eq!(each(&repo.json("land --all")["teams"], "name"), ["old"]);
}

#[test]
fn serve_tells_of_a_finished_team_whose_component_fails_and_does_not_land_it() {
    let repo = federation(json!({"verify": "true", "land": {"automatic": true}}));
    repo.probe("broken", "fail");
    let finish = r#"echo '{"state": "complete"}' > .squad/status.json"#;
    repo.launch_and_wait("broken", &format!("{}; {finish}", commit("a.txt"))).ok();
    assert_eq!(repo.json("land --list")["waiting"][0]["ready"], false);
    let served = repo.serve("");
    eventually(|| notes(&repo, "notes") == ["escalated broken"]);
    assert!(served.end());
    assert_eq!(repo.events("broken", "escalated").len(), 1);
    assert_eq!(repo.sh("git ls-files a.txt"), "");
}

#[test]
fn stopping_serve_or_work_ends_a_running_verification() {
    let repo = federation(json!({}));
    finished_team(&repo, "a", "a.txt");
    let pids = repo.outside("pids");
    let hang = format!("echo $$ >> '{}'; exec sleep 600", pids.display());
    repo.configure(json!({"verify": hang, "land": {"automatic": true}}));

    let served = repo.serve("");
    eventually(|| lines_in(&pids) == 1);
    repo.onboard("b", "coding");
    repo.write_state("b", "implementing");
    served.until("b", "/state", "implementing");
    assert!(served.end());
    eventually(|| !is_alive(&read(&pids)));

    let work = repo.spawn(&["work"]);
    eventually(|| lines_in(&pids) == 2);
    repo.sh(&format!("kill {}", work.id()));
    Outcome::of(work).ok();
    assert!(!read(&pids).lines().any(is_alive));
    assert_eq!(repo.events("a", "escalated"), [""; 0]);
}

#[test]
fn prune_and_doctor_know_of_verifications_and_land_settings() {
    let mut repo = federation(json!({"verify": "true"}));
    finished_team(&repo, "a", "a.txt");
    assert_eq!(repo.json("prune --log-days 1")["verification_logs"], json!([]));
    assert_has(repo.ok("prune --log-days 0"), &["and 1 verification"]);
    assert_eq!(repo.sh("ls .git/metasquad/verifications"), "");
    assert_eq!(repo.json("verify a")["teams"][0]["remembered"], false);
    assert_eq!(repo.json("doctor")["faults"], json!([]));

    let moved = repo.outside("moved");
    std::fs::rename(&repo.root, &moved).unwrap();
    repo.root = moved;
    assert_eq!(each(&repo.json("doctor --fix")["faults"], "kind"), ["moved-repository"]);
    repo.ok("land a");
    assert_eq!(repo.json("doctor")["faults"], json!([]));
    assert!(!repo.sh("git worktree list").contains("prunable"));

    repo.configure(json!({"land": {"remote": "nowhere"}}));
    sql(&repo, "UPDATE teams SET states = json_remove(states, '$.requires')");
    assert_has(&repo.json("doctor")["warnings"], &["land.remote", "lifecycle of a lacks"]);
}
