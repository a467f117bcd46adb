//! The rules that every archetype gets, and the pieces that their remedies are made of.
//!
//! | Code | Category | Fires when | Remedy |
//! |---|---|---|---|
//! | `idle` | `stalled` | no activity for the setting `idleMinutes` (30 if unset) | [`restart`] |
//! | `run-ended` | `run` | the run exited or was lost with work left | relaunch |
//! | `cannot-start` | `run` | the same, with exit code 126 or 127 | escalate |
//! | `failed` | `failed` | the team is in a failure state | escalate |
//! | `alert`, `question` | `signal` | one of the 5 newest pending outbox signals is one | escalate |
//!
//! [`remedy`] also answers [`BrokenFiles`] and the controller's `state-machine` issue.
//!
//! ```
//! use metasquad_archetype_sdk::{Error, RunState, shared, testing::FakeTeam};
//!
//! let fake = FakeTeam::new().state("writing").run(RunState::Lost);
//! let issues = shared::issues(&fake.team(), &[])?;
//! assert_eq!(issues[0].code, "run-ended");
//! assert_eq!(shared::remedy(&fake.team(), &issues[0])[0].kind.name(), "relaunch");
//! # Ok::<(), Error>(())
//! ```

use crate::{
    Action, BrokenFiles, Issue, Mailbox, Minutes, Phase, Result, Run, RunState, Severity, Signal, Team,
    describe_duration,
};
use serde::Deserialize;

const IDLE_WHEN_UNSET: Minutes = Minutes::new(30);
const PENDING_OUTBOX_SIGNALS: u32 = 5;
const LONGEST_QUOTE: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    idle_minutes: Option<Minutes>,
}

/// Applies the shared rules.
///
/// In the `also_waiting` states a team is neither idle nor missing a run, even if its lifecycle
/// does not list them under `waiting`. Teams from the TypeScript federation have no such list.
pub fn issues(team: &Team, also_waiting: &[&str]) -> Result<Vec<Issue>> {
    let mut issues = Vec::new();
    match team.phase() {
        _ if team.is_paused() => {}
        Phase::Succeeded => {}
        Phase::Failed => issues.push(failure(team)),
        Phase::Waiting => issues.extend(calls_for_help(team)),
        Phase::NotStarted | Phase::Working => {
            if also_waiting.is_empty() || !team.read_status().is_any(also_waiting) {
                issues.extend(idleness(team)?);
                issues.extend(early_end(team));
            }
            issues.extend(calls_for_help(team));
        }
    }
    Ok(issues)
}

/// The actions for a shared issue; none for an issue that these rules do not know.
pub fn remedy(team: &Team, issue: &Issue) -> Vec<Action> {
    // Only the operator may decide on an edited lifecycle.
    if issue.category == "state-machine" && issue.code != "lifecycle-changed" {
        let request = "Report a legal state with `metasquad report --state STATE`.";
        return vec![directive(issue, request)];
    }
    match issue.code.as_str() {
        "idle" => {
            restart(team, issue, "Carry on from your last finished step. If something blocks you, send an alert.")
        }
        "run-ended" => wake(team),
        "cannot-start" | "failed" | "alert" | "question" | "lifecycle-changed" | "needs-approval" => escalate(issue),
        BrokenFiles::CODE => {
            instruct(team, issue, "Write the file again, in the form that your playbook gives for it.")
        }
        _ => Vec::new(),
    }
}

/// Sends the issue and `request` as a directive, and starts a run if none is alive to read it.
pub fn instruct(team: &Team, issue: &Issue, request: &str) -> Vec<Action> {
    let mut actions = vec![directive(issue, request)];
    actions.extend(wake(team));
    actions
}

/// Like [`instruct`], but replaces a running agent with a new one.
pub fn restart(team: &Team, issue: &Issue, request: &str) -> Vec<Action> {
    if team.run_is(RunState::Running) {
        vec![Action::stop(), directive(issue, request), Action::relaunch()]
    } else {
        instruct(team, issue, request)
    }
}

/// Starts a run, unless one is alive or the last one showed that the agent cannot start.
pub fn wake(team: &Team) -> Vec<Action> {
    match team.run() {
        Some(run) if matches!(run.state, RunState::Queued | RunState::Running) => Vec::new(),
        Some(run) if could_not_start(run) => Vec::new(),
        _ => vec![Action::relaunch()],
    }
}

/// Hands the issue and its evidence to the operator.
pub fn escalate(issue: &Issue) -> Vec<Action> {
    let mut message = issue.title.clone();
    if !issue.evidence.is_empty() {
        message = format!("{message} ({})", issue.evidence.join("; "));
    }
    vec![Action::escalate(message)]
}

fn directive(issue: &Issue, request: &str) -> Action {
    let mut text = format!("{}. {request}", issue.title.trim_end_matches('.'));
    for line in &issue.evidence {
        text.push_str("\n- ");
        text.push_str(line);
    }
    Action::send_directive(text)
}

fn idleness(team: &Team) -> Result<Option<Issue>> {
    if !team.should_be_active() {
        return Ok(None);
    }
    let threshold = team.settings::<Settings>()?.idle_minutes.unwrap_or(IDLE_WHEN_UNSET);
    Ok(team.is_stalled(threshold).then(|| {
        let status = team.read_status();
        let idle = describe_duration(team.idle_time());
        let limit = describe_duration(team.stall_after().unwrap_or(threshold.into()));
        Issue::high("idle", format!("No activity for {idle} in {}", status.state))
            .stalled()
            .with_evidence([format!("the limit is {limit}")])
            .with_evidence(status.step.iter().map(|step| format!("last step: {}", quote(step))))
    }))
}

fn early_end(team: &Team) -> Option<Issue> {
    let run = team.run()?;
    let ending = match (run.state, run.exit_code) {
        (RunState::Exited, Some(code)) => format!("exited with code {code}"),
        (RunState::Exited, None) => "exited".to_owned(),
        (RunState::Lost, _) => "was lost".to_owned(),
        _ => return None,
    };
    let issue = if could_not_start(run) {
        Issue::critical("cannot-start", format!("The agent could not start: it {ending}"))
            .with_evidence(["check that the agent command is installed and executable"])
    } else {
        let state = &team.read_status().state;
        Issue::high("run-ended", format!("The run {ending} while the team was still {state}"))
    };
    Some(issue.in_category("run"))
}

/// A shell exits with these codes for a command that is not executable or not found.
fn could_not_start(run: Run) -> bool {
    run.state == RunState::Exited && matches!(run.exit_code, Some(126 | 127))
}

fn failure(team: &Team) -> Issue {
    let status = team.read_status();
    let cause = status.error.as_deref().map_or_else(|| "it gave no reason".to_owned(), quote);
    Issue::critical("failed", format!("The team failed: {cause}"))
        .with_evidence(status.step.iter().map(|step| format!("last step: {}", quote(step))))
}

fn calls_for_help(team: &Team) -> impl Iterator<Item = Issue> {
    let pending = team.pending_signals(Mailbox::Outbox, PENDING_OUTBOX_SIGNALS);
    pending.into_iter().filter_map(call_for_help)
}

fn call_for_help(signal: Signal) -> Option<Issue> {
    let (severity, label) = match signal.kind.as_str() {
        "alert" => (Severity::High, "Alert"),
        "question" => (Severity::Medium, "Question"),
        _ => return None,
    };
    let mut texts = [&signal.subject, &signal.body].map(|text| quote(text)).to_vec();
    texts.retain(|text| !text.is_empty());
    let headline = texts.first().map_or("no text", String::as_str);
    let issue = Issue::new(severity, &signal.kind, format!("{label} from the team: {headline}"))
        .in_category("signal")
        .with_evidence(texts.iter().skip(1))
        .with_evidence([format!("signal {}", signal.id)]);
    Some(issue)
}

/// An agent's own words, cut to fit one line of a table.
fn quote(text: &str) -> String {
    let text = text.trim();
    let line = text.lines().next().unwrap_or_default();
    let mut quoted: String = line.chars().take(LONGEST_QUOTE).collect();
    if quoted.len() < text.len() {
        quoted.push('…');
    }
    quoted
}
