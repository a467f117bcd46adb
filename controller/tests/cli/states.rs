use serde_json::json;

use crate::support::*;

#[test]
fn report_takes_legal_moves_and_lists_them_when_it_refuses() {
    let repo = Repo::with_team("coding");
    let workspace = repo.workspace("a");
    repo.sh_in(&workspace.join("src"), "metasquad report --state Implementing --step 'the form' --progress 30");
    repo.try_sh_in(&workspace, "metasquad report --state merged").fails(&[
        "'implementing' to 'merged'",
        "testing",
        "failed",
    ]);
    repo.try_sh_in(&workspace, "metasquad report --state dancing").fails(&["not a state"]);
    assert_eq!(repo.try_sh_in(&workspace, "metasquad report --state testing --progress 101").code, Some(2));
    let team = repo.team("a");
    assert_eq!(
        json!([team["state"], team["step"], team["progress_pct"], team["health"]]),
        json!(["implementing", "the form", 30, "healthy"])
    );
    repo.report("a", "testing PR_OPEN");
    assert_eq!(
        repo.moves("a"),
        ["transition implementing", "refusal merged", "refusal dancing", "transition testing", "transition pr-open"]
    );
    repo.cli("report --state testing").fails(&["not in a team's workspace"]);
}

#[test]
fn a_written_state_may_skip_but_an_illegal_one_is_a_finding_journalled_once() {
    let repo = Repo::with_team("coding");
    repo.write_state("a", "PR Review");
    assert_eq!(repo.team("a")["state"], "pr-review");
    for illegal in ["preparing", "dancing"] {
        repo.write_state("a", illegal);
        repo.team("a");
        let team = repo.team("a");
        assert_eq!(
            json!([team["state"], team["reported_state"], team["health"]]),
            json!(["pr-review", illegal, "degraded"])
        );
        assert_eq!(each(&team["issues"], "category"), ["state-machine"]);
        assert_eq!(each(&team["actions"], "kind"), ["send-directive"]);
        assert_eq!(read_json(repo.workspace("a").join(".squad/status.json")), json!({"state": illegal}));
    }
    repo.write_state("a", "complete");
    assert_eq!(
        repo.moves("a"),
        ["transition pr-review", "refusal preparing", "refusal dancing", "transition complete"]
    );
    assert_eq!(repo.team("a")["health"], "healthy");
}

#[test]
fn only_a_launch_or_a_reset_leaves_a_terminal_state() {
    let repo = Repo::with_team("generic");
    repo.report("a", "complete");
    repo.try_sh_in(&repo.workspace("a"), "metasquad report --state working").fails(&["terminal", "launch or a reset"]);
    repo.launch_and_wait("a", "metasquad report --state working && metasquad report --state failed --error 'no disk'")
        .ok();
    let team = repo.team("a");
    assert_eq!(json!([team["state"], team["health"], team["error"]]), json!(["failed", "failed", "no disk"]));
    repo.ok("reset a");
    assert_eq!(json!([repo.team("a")["state"], repo.team("a")["health"]]), json!(["initializing", "healthy"]));
}

#[test]
fn the_newer_of_the_two_status_files_wins() {
    let repo = Repo::with_team("generic");
    let workspace = repo.workspace("a");
    repo.report("a", "preparing");
    backdate(workspace.join(".squad/status.json"), 1);
    write(workspace.join(".squad/signals/status.json"), r#"{"state": "working", "mine": 1}"#);
    assert_eq!(repo.team("a")["state"], "working");
    repo.report("a", "complete");
    assert_eq!(repo.team("a")["state"], "complete");
    assert_eq!(read_json(workspace.join(".squad/status.json"))["mine"], 1);
}

#[test]
fn an_edited_lifecycle_is_a_finding_until_the_operator_accepts_it() {
    let repo = Repo::with_team("coding");
    let manifest = repo.workspace("a").join(".squad/archetype.json");
    edit_json(&manifest, |manifest| manifest["note"] = json!("reformatted"));
    assert_eq!(repo.team("a")["health"], "healthy");
    edit_json(&manifest, |manifest| manifest["states"] = json!({"lifecycle": ["napping"], "terminal": ["complete"]}));
    assert_eq!(each(&repo.team("a")["issues"], "code"), ["lifecycle-changed"]);
    repo.try_sh_in(&repo.workspace("a"), "metasquad report --state napping").fails(&["not a state"]);
    repo.ok("accept a");
    repo.report("a", "napping");
    assert_eq!(repo.team("a")["health"], "healthy");
}

#[test]
fn no_way_leads_past_a_state_that_needs_approval() {
    let repo = Repo::new();
    let transitions = json!({"build": ["deploy"], "deploy": ["live"]});
    let states = json!({"lifecycle": ["build", "deploy"], "terminal": ["live"], "approval": ["deploy"], "transitions": transitions});
    let workspace = repo.onboard("a", &repo.archetype("gated", json!({"states": states}), &[]));
    repo.report("a", "build");
    repo.try_sh_in(&workspace, "metasquad report --state deploy").fails(&["approval"]);
    repo.write_state("a", "live");
    assert_eq!(repo.team("a")["state"], "build");
    repo.ok("approve a deploy");
    assert_eq!(repo.team("a")["state"], "live");
}

#[test]
fn a_pause_needs_pauseable_ends_the_run_and_resumes_in_place() {
    let repo = Repo::with_team("coding");
    repo.report("a", "implementing");
    repo.launch("a", "sleep 300");
    repo.ok("pause a");
    let paused = repo.json("monitor --stall-after 0s")["teams"][0].clone();
    assert_eq!(json!([paused["status"], paused["running"], paused["health"]]), json!(["paused", false, "healthy"]));
    repo.launch_and_wait("a", "true").fails(&["paused", "metasquad resume a"]);
    assert_eq!(repo.json("launch --all --dry-run")["skipped"], json!(["a"]));
    repo.ok("offboard --team a --mode resume");
    assert_eq!(json!([repo.team("a")["status"], repo.team("a")["state"]]), json!(["active", "implementing"]));

    repo.onboard(
        "b",
        &repo.archetype("rigid", json!({"states": {"lifecycle": ["x"], "terminal": ["y"], "pauseable": false}}), &[]),
    );
    repo.cli("pause b").fails(&["not pauseable"]);
}

#[test]
fn reports_racing_with_checks_are_each_journalled_once() {
    let repo = Repo::with_team("coding");
    std::thread::scope(|scope| {
        let agent = scope.spawn(|| repo.report("a", &"implementing testing ".repeat(15)));
        while !agent.is_finished() {
            assert_eq!(repo.team("a")["issues"], json!([]));
        }
    });
    assert_eq!(repo.moves("a"), ["transition implementing", "transition testing"].repeat(15));
}

#[test]
fn a_request_that_needs_approval_is_put_to_the_operator() {
    let repo = Repo::new();
    let states = json!({"lifecycle": ["building", "deploying"], "terminal": ["done"], "approval": ["deploying"]});
    let workspace = repo.onboard("a", &repo.archetype("gated", json!({"states": states}), &[]));
    repo.try_sh_in(&workspace, "metasquad report --state Deploying").fails(&["metasquad approve"]);
    assert_has(repo.ok("triage"), &["enter deploying", "metasquad approve a"]);
    repo.ok("approve a deploying");
    repo.ok("monitor --check");
    repo.launch_and_wait("a", "metasquad approve a deploying || metasquad accept A")
        .fails(&["cannot decide this for itself"]);
}

#[test]
fn a_team_that_is_remembered_from_a_large_registry_follows_each_change_to_it() {
    let repo = Repo::with_team("coding");
    let (workspace, registry) = (repo.workspace("a"), repo.root.join(".squad/teams.json"));
    let mut document: serde_json::Value = serde_json::from_slice(&std::fs::read(&registry).unwrap()).unwrap();
    document["padding"] = json!("x".repeat(40_000));
    std::fs::write(&registry, document.to_string()).unwrap();
    repo.sh("touch -d '1 hour ago' .squad/teams.json");

    repo.sh_in(&workspace, "metasquad report --state implementing; metasquad report --state testing");
    assert_ne!(repo.sh("ls .git/metasquad/cache/lookups").trim(), "");
    repo.sh("for answer in .git/metasquad/cache/lookups/*; do echo '{' > $answer; done");
    repo.sh_in(&workspace, "metasquad report --state implementing");
    assert_eq!(repo.moves("a"), ["transition implementing", "transition testing", "transition implementing"]);

    repo.sh(r#"sed -i 's/"active"/"retired"/' .squad/teams.json; touch -d '1 hour ago' .squad/teams.json"#);
    repo.try_sh_in(&workspace, "metasquad report --state testing").fails(&["not in a team's workspace"]);
    repo.cli("send a hello").fails(&["retired"]);
}
