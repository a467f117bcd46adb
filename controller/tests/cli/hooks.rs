use serde_json::json;

use crate::support::*;

#[test]
fn a_reset_clears_status_and_acknowledgements_and_runs_the_archetypes_hook() {
    let repo = Repo::with_team("deliverable");
    let workspace = repo.workspace("a");
    let id = repo.json("send a 'Skip old repos'")["id"].clone();
    repo.ok(&format!("signals a --ack {id}"));
    write(
        workspace.join(".squad/signals/inbox/old.json"),
        r#"{"type": "directive", "body": "Be brief", "acknowledged": true}"#,
    );
    for path in ["deliverable.json", "SCAN_SUMMARY.md", "raw/one.json", "mine.txt"] {
        write(workspace.join(path), "{}");
    }
    write(workspace.join(".squad/signals/status.json"), r#"{"state": "scanning"}"#);
    repo.report("a", "distilling");
    assert_eq!(repo.json("signals a --pending")["inbox"], json!([]));

    repo.launch_and_wait("a", "true").ok();
    repo.run(&["launch", "a", "--reset", "--wait", "--agent-command", "echo $METASQUAD_RUN_TYPE"]).ok();
    assert_eq!(repo.ok("logs a"), "reset\n");
    for path in
        ["deliverable.json", "SCAN_SUMMARY.md", "raw/one.json", ".squad/status.json", ".squad/signals/status.json"]
    {
        assert!(!workspace.join(path).exists(), "{path}");
    }
    assert!(workspace.join("mine.txt").exists() && workspace.join("raw").is_dir());
    assert_eq!(repo.json("signals a --pending")["inbox"].as_array().unwrap().len(), 2);
}

#[test]
fn only_the_first_hook_found_runs() {
    let repo = Repo::with_team("generic");
    let workspace = repo.workspace("a");
    assert_eq!(repo.json("reset a")["hook"], json!(null));
    write(workspace.join(".squad/cleanup-hook.ts"), "throw new Error('the shell hook comes first')");
    write(workspace.join(".squad/cleanup-hook.sh"), "[[ -n $BASH ]] && echo $METASQUAD_TEAM in ${PWD##*/}");
    assert_eq!(repo.json("reset a")["hook"], json!({"path": ".squad/cleanup-hook.sh", "output": "a in a"}));

    let name = |hook: &str| {
        edit_json(workspace.join(".squad/archetype.json"), |manifest| manifest["cleanup_hook"] = json!(hook))
    };
    name("scripts/tidy up.sh");
    repo.cli("reset a").fails(&["$.cleanup_hook", "does not exist"]);
    write(workspace.join("scripts/tidy up.sh"), "echo named");
    assert_eq!(repo.json("reset a")["hook"]["output"], "named");
    name("../../README.md");
    repo.cli("reset a").fails(&["outside"]);
}

#[test]
fn a_manifest_may_name_its_hook_by_its_place_in_the_plugin() {
    let repo = Repo::new();
    repo.onboard(
        "a",
        &repo.archetype("own", json!({"cleanup_hook": "team/hooks/wipe.sh"}), &[("team/hooks/wipe.sh", "echo wiped")]),
    );
    assert_eq!(repo.json("reset a")["hook"]["output"], "wiped");
}

#[test]
fn a_failed_or_endless_hook_shows_its_output_and_stops_the_launch() {
    let repo = Repo::with_team("generic");
    let workspace = repo.workspace("a");
    let launch = || repo.cli("launch a --reset --wait --agent-command 'touch ran'");
    write(workspace.join(".squad/cleanup-hook.sh"), "echo tidying; echo disk on fire >&2; exit 3");
    launch().fails(&["exit code 3", "tidying", "disk on fire", "metasquad restore a"]);
    repo.configure(json!({"hookTimeoutSeconds": 2}));
    write(workspace.join(".squad/cleanup-hook.sh"), "sleep 300 & echo $! > pid; echo waiting; wait");
    launch().fails(&["timed out", "waiting"]);
    assert!(!is_alive(&read(workspace.join("pid"))));
    assert!(!workspace.join("ran").exists());
}

#[test]
fn recovery_runs_no_edited_hook_though_an_operator_may() {
    let repo = Repo::new();
    let workspace = repo.probe("a", "propose reset");
    repo.report("a", "working");
    write(workspace.join(".squad/cleanup-hook.sh"), "echo ran >> trace");
    let refused = repo.cli("recover --apply").fails(&[]);
    assert_has(refused.stdout, &["recovery will not run it", "metasquad accept a"]);
    assert_eq!((lines_in(workspace.join("trace")), &repo.team("a")["state"]), (0, &json!("working")));
    repo.sh("metasquad reset a; metasquad accept a; metasquad recover --apply");
    assert_eq!(lines_in(workspace.join("trace")), 2);
}
