use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_tier_vector_holds() {
    let repo = Repo::new();
    let cases = read_json(fixture("vectors/tiers.json"))["cases"].as_array().unwrap().clone();
    assert_eq!(cases.len(), 35);
    for case in cases {
        repo.configure(json!({"routing": {"rules": case["rules"]}}));
        let load = case["current_load"].as_u64().map(|load| format!("--load={load}"));
        let arguments: Vec<_> =
            ["--json", "route", case["message"].as_str().unwrap()].into_iter().chain(load.as_deref()).collect();
        let mut route = repo.run(&arguments).json();
        route.as_object_mut().unwrap().remove("reason");
        assert_eq!(route, case["expect"], "{}", case["name"]);
    }
}

#[test]
fn a_launch_maps_its_tier_to_models() {
    let repo = Repo::with_team("coding");
    repo.ok("onboard b --archetype coding --description 'Rewrite the whole parser'");
    let rules = json!([{"pattern": "typo", "tier": "direct", "agents": ["nobody", "fenster"]}]);
    repo.configure(json!({"runner": "claude", "routing": {"rules": rules}, "runners": {"codex": {"models": {"standard": ["x", "y"]}}}}));
    let plan = |flags: &str| -> Value {
        let team = &repo.json(&format!("launch --dry-run {flags}"))["teams"][0];
        json!([team["tier"], team["runner"], team["models"], team["agent"]])
    };
    assert_eq!(plan("b"), json!(["full", "claude", ["opus", "sonnet"], "Keyser"]));
    assert_eq!(plan("b --load 4"), json!(["standard", "claude", ["sonnet"], "Keyser"]));
    assert_eq!(plan("a --prompt 'Fix a typo'"), json!(["lightweight", "claude", ["haiku", "sonnet"], "Fenster"]));
    assert_eq!(plan("a --agent codex"), json!(["standard", "codex", ["x", "y"], "Keyser"]));
    repo.configure(json!({"model": "big", "teams": {"a": {"runner": "copilot"}}}));
    assert_eq!(plan("a --agent mcmanus"), json!(["standard", "copilot", [], "McManus"]));
    assert_eq!((plan("b")[2].clone(), plan("b --model p,q")[2].clone()), (json!(["big"]), json!(["p", "q"])));
    repo.cli("launch a --runner absent").fails(&["no runner \"absent\"", "claude"]);
}

#[test]
fn load_counts_only_when_asked_for() {
    let repo = Repo::new();
    for team in ["a", "b", "c", "d"] {
        repo.onboard(team, "generic");
        repo.launch(team, "sleep 300");
    }
    assert_eq!(repo.json("route 'Migrate all tables'")["tier"], "full");
    repo.configure(json!({"routing": {"lowerTierUnderLoad": true}}));
    assert_eq!(repo.json("route 'Migrate all tables'")["tier"], "standard");
}
