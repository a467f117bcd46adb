use proptest::prelude::*;
use serde_json::{Value, json};

use super::Arrival::{FirstSeen, Reported, Written};
use super::*;
use crate::rules::states::States;

fn states(declared: Value) -> States {
    serde_json::from_value(declared).unwrap()
}

fn lifecycle(declared: Value) -> Lifecycle {
    Lifecycle::new(&states(declared)).unwrap()
}

fn walk(lifecycle: &Lifecycle, path: &[&str]) -> Result<Position, Refusal> {
    path.iter().try_fold(Position::default(), |position, to| lifecycle.advance(&position, to, Reported))
}

fn reviewed() -> Value {
    json!({
        "lifecycle": ["plan", "build", "in-review", "ship"],
        "terminal": ["done", "failed"],
        "pauseable": ["build"],
        "transitions": {"plan": ["build"], "build": ["in-review", "failed"], "in-review": ["build", "ship"], "ship": ["done"]}
    })
}

#[test]
fn the_default_lifecycle_waits_and_comes_back_but_never_goes_backward() {
    let default = Lifecycle::default();
    assert!(
        walk(&default, &["preparing", "paused", "working", "Waiting_For-Feedback", "paused", "working", "finished"])
            .is_ok()
    );
    assert!(walk(&default, &["preparing", "paused", "preparing"]).is_ok());
    assert!(walk(&default, &["working", "paused", "preparing"]).is_err());
    assert!(walk(&default, &["complete", "paused"]).is_err());
    assert_eq!(default.phase(&walk(&default, &["failed"]).unwrap()), Phase::Failed);
}

#[test]
fn without_transitions_a_team_may_stay_skip_or_end() {
    let plain = lifecycle(json!({"lifecycle": ["a", "b", "c"], "terminal": ["done"]}));
    assert!(walk(&plain, &["a", "a", "c", "done", "done"]).is_ok());
    assert_eq!(walk(&plain, &["b", "a"]).unwrap_err().legal, ["c", "done"]);
    assert!(walk(&plain, &["a", "paused"]).is_err());
}

#[test]
fn a_report_takes_one_edge_and_a_written_state_any_path() {
    let reviewed = lifecycle(reviewed());
    let plan = walk(&reviewed, &["plan"]).unwrap();
    assert_eq!(reviewed.advance(&plan, "ship", Reported).unwrap_err().legal, ["build"]);
    let review = reviewed.advance(&plan, "IN REVIEW", Written).unwrap();
    assert_eq!(review.state_name(), "in-review");
    assert!(reviewed.advance(&review, "plan", Written).is_err());
    assert!(reviewed.advance(&review, INITIALIZING, Written).is_err());
    assert!(reviewed.advance(&Position::default(), "nonsense", FirstSeen).is_err());
}

#[test]
fn a_pause_resumes_where_it_began() {
    let reviewed = lifecycle(reviewed());
    assert!(walk(&reviewed, &["plan", "paused"]).is_err());
    assert_eq!(walk(&reviewed, &["build", "paused", "in-review"]).unwrap_err().legal, ["build", "failed"]);
    assert!(walk(&reviewed, &["build", "paused", "build", "in-review"]).is_ok());
}

#[test]
fn no_path_leads_through_a_state_that_needs_approval() {
    let mut declared = reviewed();
    declared["approval"] = json!(["ship"]);
    let gated = lifecycle(declared);
    let mut review = walk(&gated, &["build", "in-review"]).unwrap();
    for (to, arrival) in [("ship", Reported), ("ship", Written), ("done", Written)] {
        assert!(gated.advance(&review, to, arrival).unwrap_err().reason.contains("approval"));
    }
    assert!(gated.advance(&Position::default(), "done", FirstSeen).is_ok());
    review.approved.push("ship".into());
    assert_eq!(gated.advance(&review, "ship", Reported).unwrap().approved, Vec::<String>::new());
}

#[test]
fn a_senseless_lifecycle_is_refused_with_its_path() {
    for (change, expected) in [
        (json!({"lifecycle": ["a b", "A_b"]}), "$.states.lifecycle[1]: 'A_b' is a duplicate"),
        (json!({"terminal": ["b"]}), "$.states.terminal[0]: 'b' is a duplicate"),
        (json!({"terminal": []}), "no way to end"),
        (json!({"transitions": {"a": ["x"]}}), "$.states.transitions.a: 'x' is an unknown state"),
        (json!({"transitions": {"a": ["done"]}}), "'b' is unreachable"),
        (json!({"transitions": {"a": ["b", "done"]}}), "no way to end from 'b'"),
        (json!({"transitions": {"a": ["b"], "b": ["done"], "done": ["a"]}}), "'done' is terminal"),
        (json!({"failures": ["a"]}), "$.states.failures: 'a' is not listed in terminal"),
        (json!({"pauseable": ["x"]}), "$.states.pauseable: 'x' is an unknown state"),
    ] {
        let mut declared = json!({"lifecycle": ["a", "b"], "terminal": ["done"]});
        declared.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let error = Lifecycle::new(&states(declared)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(error.hint().is_some());
    }
}

#[test]
fn a_teams_own_states_keep_the_archetypes_transitions_only_if_they_are_the_same() {
    let mut archetype = reviewed();
    archetype["waiting"] = json!(["in-review"]);
    let archetype = states(archetype);
    let same = states(json!({"lifecycle": ["Plan", "build", "in_review", "ship"], "terminal": ["failed", "done"]}));
    assert_eq!(States::effective(Some(&same), Some(&archetype)).unwrap().transitions, archetype.transitions);
    let shorter = states(json!({"lifecycle": ["build", "in-review"], "terminal": ["done"]}));
    let effective = States::effective(Some(&shorter), Some(&archetype)).unwrap();
    assert_eq!((effective.transitions, effective.waiting), (None, archetype.waiting));
}

const NAMES: [&str; 7] = ["s0", "s1", "s2", "s3", "done", "failed", "paused"];

/// A chain through every state, with random further edges and approval gates.
fn any_lifecycle() -> impl Strategy<Value = Lifecycle> {
    let edges = prop::collection::vec((0..4usize, 0..6usize), 0..8);
    (edges, prop::sample::subsequence(&NAMES[..6], 0..2), any::<bool>()).prop_map(|(edges, approval, pauseable)| {
        let mut transitions = json!({"s0": ["s1"], "s1": ["s2"], "s2": ["s3"], "s3": ["done", "failed"]});
        for (from, to) in edges {
            transitions[NAMES[from]].as_array_mut().unwrap().push(NAMES[to].into());
        }
        lifecycle(json!({
            "lifecycle": NAMES[..4], "terminal": NAMES[4..6],
            "transitions": transitions, "approval": approval, "pauseable": pauseable
        }))
    })
}

fn reachable_by_reports(lifecycle: &Lifecycle, start: &Position) -> Vec<Position> {
    let mut found = vec![start.clone()];
    let mut next = 0;
    while let Some(position) = found.get(next).cloned() {
        for moved in NAMES.iter().filter_map(|name| lifecycle.advance(&position, name, Reported).ok()) {
            if !found.contains(&moved) {
                found.push(moved);
            }
        }
        next += 1;
    }
    found
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_written_state_is_legal_exactly_if_reports_could_reach_it(lifecycle in any_lifecycle()) {
        for position in reachable_by_reports(&lifecycle, &Position::default()) {
            let onward = reachable_by_reports(&lifecycle, &position);
            for name in NAMES {
                let by_reports = onward.iter().any(|reached| reached.state_name() == name);
                prop_assert_eq!(lifecycle.advance(&position, name, Written).is_ok(), by_reports);
            }
        }
    }

    #[test]
    fn reports_never_leave_an_end_or_pass_a_gate(lifecycle in any_lifecycle()) {
        for position in reachable_by_reports(&lifecycle, &Position::default()) {
            prop_assert!(!lifecycle.state(position.state_name()).is_some_and(|state| state.needs_approval));
            let legal = lifecycle.legal_moves(&position);
            prop_assert!(legal.is_empty() || !lifecycle.phase(&position).is_terminal());
            for name in NAMES.into_iter().filter(|name| *name != position.state_name()) {
                prop_assert_eq!(lifecycle.advance(&position, name, Reported).is_ok(), legal.iter().any(|legal| legal == name));
            }
        }
    }
}
