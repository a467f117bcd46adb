//! States and recoveries that wait for the operator.

use serde_json::json;

use crate::support::*;

const DEPLOY: &str = "if metasquad report --state deploying; then metasquad report --state live; fi";

#[test]
fn a_gate_holds_the_team_until_it_is_answered_and_then_it_goes_on() {
    let repo = Repo::new();
    repo.gated("a");
    repo.report("a", "building");
    let served = repo.serve("--stall-after 1s");
    repo.launch_and_wait("a", DEPLOY).ok();
    let held = served.until("a", "/run/outcome", "done");
    assert_eq!((&held["state"], &held["attention"]), (&json!("building"), &json!("approval")));
    assert_has(repo.ok("approvals"), &["a: It asks for approval to enter deploying"]);

    repo.ok("reject a --reason 'Not on a Friday'");
    assert_has(repo.ok("signals a"), &["not approved entering deploying: Not on a Friday"]);
    // It is woken to read that, and this agent only asks again.
    eventually(|| repo.events("a", "run-ended").len() == 2);
    served.until("a", "/attention", "approval");
    assert_eq!(served.post("teams/a/approve", json!({"id": "another"})).0, 409);
    assert_eq!(served.post("teams/a/approve", json!({"id": "deploying"})).0, 200);
    served.until("a", "/state", "live");
    assert_eq!((repo.events("a", "launched").len(), repo.events("a", "needs-approval").len()), (3, 2));
    repo.cli("approve a").fails(&["waits for no approval"]);
}

#[test]
fn a_gated_state_in_the_status_file_is_a_request_too() {
    let repo = Repo::new();
    let workspace = repo.gated("a");
    repo.report("a", "building");
    repo.write_state("a", "live");
    assert_eq!(repo.json("approvals")["approvals"][0]["state"], "deploying");
    repo.ok("reject a");
    assert_eq!(read_json(workspace.join(".squad/status.json"))["state"], "building");
    assert_eq!(repo.team("a")["issues"], json!([]));
    repo.write_state("a", "deploying");
    repo.ok("approve a");
    assert_eq!(repo.team("a")["state"], "deploying");
}

#[test]
fn an_answer_wakes_a_team_that_waits_and_a_plain_directive_does_not() {
    let repo = Repo::new();
    repo.gated("a");
    let ask = r#"echo '{"id": "q", "type": "question", "body": "Which?"}' > .squad/signals/outbox/q.json; metasquad report --state asking"#;
    repo.launch_and_wait(
        "a",
        &format!("if [ $METASQUAD_RUN = 1 ]; then {ask}; else metasquad report --state building; sleep 300; fi"),
    )
    .ok();
    repo.ok("send a 'By the way'");
    let served = repo.serve("");
    eventually(|| repo.events("a", "escalated").len() == 1);
    assert_eq!(repo.events("a", "launched").len(), 1);
    assert_eq!(served.post("teams/a/send", json!({"text": "The first", "answers": "q"})).0, 200);
    assert_eq!(served.until("a", "/state", "building")["issues"], json!([]));
}

#[test]
fn a_recovery_that_is_no_longer_proposed_cannot_be_approved() {
    let repo = Repo::new();
    let workspace = repo.probe("a", "propose reset");
    repo.report("a", "working");
    let served = repo.serve("");
    served.until("a", "/attention", "approval");
    drop(served);
    write(workspace.join("probe.txt"), "propose stop");
    repo.cli("approve a").fails(&["no longer needs"]);
    assert_eq!(repo.events("a", "reset"), [""; 0]);
}

#[test]
fn a_destructive_recovery_asks_unless_the_policy_says_otherwise() {
    let repo = Repo::new();
    for team in ["a", "b", "c"] {
        write(repo.probe(team, "propose reset").join("draft.txt"), "hours of work");
        repo.report(team, "working");
    }
    let served = repo.serve("");
    eventually(|| served.get("approvals").as_array().unwrap().len() == 3);
    drop(served);
    assert!(["a", "b", "c"].iter().all(|team| repo.events(team, "reset").is_empty()));

    assert_has(repo.ok("approve a"), &["applied", "metasquad restore a"]);
    assert_eq!(repo.team("a")["state"], "initializing");
    repo.ok("reject b");
    let served = repo.serve("");
    assert_eq!(each(&served.get("approvals"), "team"), ["c"]);
    repo.configure(json!({"supervisor": {"recovery": {"reset": "never"}}}));
    eventually(|| repo.events("c", "escalated").len() == 1 && served.get("approvals") == json!([]));
    assert_eq!((repo.events("b", "needs-approval").len(), repo.events("c", "reset").len()), (1, 0));
    repo.configure(json!({"supervisor": {"recovery": {"Reset": "Automatic"}}}));
    served.until("c", "/state", "initializing");
    assert_eq!(served.get("teams/c/snapshots")[0]["before"], "reset");
}
