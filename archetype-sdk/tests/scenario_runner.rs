//! A scenario that expects the wrong thing must fail, or the passing ones prove nothing.

use metasquad_archetype_sdk::{prelude::*, testing::check_scenarios};
use std::{fs, panic, path::Path};

struct Plain;

impl MonitorCollector for Plain {
    type Custom = ();
}
impl TriageAnalyzer for Plain {}
impl RecoveryEngine for Plain {}

/// The team has two issues, `idle` and `run-ended`, both high.
fn passes(expect: &str) -> bool {
    let plugin = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scenario-runner");
    let case = plugin.join("scenarios/only");
    let team = r#""state": "working", "minutesIdle": 60, "run": {"state": "lost"}"#;
    fs::create_dir_all(&case).unwrap();
    fs::write(plugin.join("archetype.json"), "{}").unwrap();
    fs::write(case.join("scenario.json"), format!(r#"{{{team}, "expect": {{{expect}}}}}"#)).unwrap();
    panic::catch_unwind(|| check_scenarios::<Plain>(plugin)).is_ok()
}

#[test]
fn only_an_exact_expectation_passes() {
    let both = r#""issues": [{"severity": "high"}, {"code": "idle"}]"#;
    assert!(passes(both));
    assert!(!passes(r#""issues": [{"code": "idle"}]"#));
    assert!(!passes(r#""issues": [{"code": "idle"}, {"code": "idle"}]"#));
    assert!(!passes(&format!(r#"{both}, "actions": ["relaunch", "send-directive"]"#)));
    assert!(!passes(&format!(r#"{both}, "custom": {{"pages": 1}}"#)));
}
