//! The rules that an archetype gets without writing any.

use metasquad_archetype_sdk::testing::{FakeTeam, Outcome};
use metasquad_archetype_sdk::{ActionKind, Mailbox, RunState, prelude::*};
use std::time::Duration;

const HOUR: Minutes = Minutes::new(60);

struct Plain;

impl MonitorCollector for Plain {
    type Custom = ();
}
impl TriageAnalyzer for Plain {}
impl RecoveryEngine for Plain {}

fn check(fake: FakeTeam) -> Outcome<()> {
    fake.check::<Plain>().unwrap()
}

fn working() -> FakeTeam {
    FakeTeam::new().run(RunState::Running).state("working")
}

#[test]
fn an_idle_agent_is_replaced() {
    for fake in [working(), FakeTeam::new().run(RunState::Running)] {
        let outcome = check(fake.advance(HOUR));
        assert_eq!(outcome.codes(), ["idle"]);
        assert_eq!(outcome.issues[0].category, "stalled");
        assert_eq!(outcome.action_kinds(), ["stop", "send-directive", "relaunch"]);
        assert_eq!(outcome.actions[0].reason, outcome.issues[0].title);
    }
}

#[test]
fn teams_with_nothing_to_do_are_never_idle() {
    for fake in [
        FakeTeam::new(),
        working().paused(),
        working().run(RunState::Queued),
        working().state("Waiting_For_Feedback").exited(0),
        working().state("complete").exited(0),
    ] {
        let outcome = check(fake.advance(HOUR));
        assert_eq!((outcome.issues, outcome.actions), (vec![], vec![]));
    }
}

#[test]
fn stall_after_replaces_the_setting_in_both_directions() {
    let patient = working().setting("idleMinutes", 90).advance(HOUR);
    assert!(check(patient.clone()).issues.is_empty());
    assert_eq!(check(patient.stall_after(Duration::from_secs(2))).codes(), ["idle"]);
    assert!(check(working().advance(HOUR).stall_after(Minutes::new(61))).issues.is_empty());
}

#[test]
fn an_unusable_setting_is_shown() {
    let error = working().setting("idleMinutes", "soon").check::<Plain>().unwrap_err();
    assert!(error.to_string().contains(r#""idleMinutes":"soon""#), "{error}");
}

#[test]
fn two_issues_share_one_relaunch() {
    let outcome = check(working().exited(1).advance(HOUR));
    assert_eq!(outcome.codes(), ["idle", "run-ended"]);
    assert_eq!(outcome.action_kinds(), ["send-directive", "relaunch"]);
}

#[test]
fn a_run_that_was_stopped_on_purpose_is_no_issue() {
    assert!(check(working().run(RunState::Stopped)).issues.is_empty());
}

#[test]
fn an_agent_that_cannot_start_is_never_relaunched() {
    for code in [126, 127] {
        let outcome = check(working().exited(code).advance(HOUR));
        assert_eq!(outcome.codes(), ["idle", "cannot-start"]);
        assert_eq!(outcome.action_kinds(), ["send-directive", "escalate"]);
    }
}

#[test]
fn a_failure_shows_the_first_line_of_its_error() {
    let outcome = check(working().state("failed").error("disk full\nat line 3"));
    assert_eq!(outcome.issues[0].title, "The team failed: disk full…");
    assert_eq!(outcome.action_kinds(), ["escalate"]);
}

#[test]
fn an_alert_counts_until_it_is_acknowledged_or_the_team_finishes() {
    let alerting = working().signal(Mailbox::Outbox, "ALERT", "No access");
    assert_eq!(check(alerting.clone()).codes(), ["alert"]);
    assert!(check(alerting.clone().acknowledge(Mailbox::Outbox)).issues.is_empty());
    assert!(check(alerting.state("complete")).issues.is_empty());
}

#[test]
fn an_illegal_state_gets_one_directive_with_the_legal_ones() {
    let issue = Issue::high("illegal-move", "`done` is not a state")
        .in_category("state-machine")
        .with_evidence(["legal: complete, failed"]);
    let fake = working().controller_issue(issue.clone()).controller_issue(issue);
    let actions = check(fake.clone()).actions;
    let [Action { kind: ActionKind::SendDirective(text), .. }] = &actions[..] else {
        panic!("expected one directive, found {actions:?}");
    };
    assert!(text.ends_with("- legal: complete, failed"), "{text}");
    assert!(check(fake.paused()).actions.is_empty());
}
