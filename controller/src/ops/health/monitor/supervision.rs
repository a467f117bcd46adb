//! What the supervisor has done about a team, and what it has left to the operator.

use jiff::Timestamp;

use super::report::{Rework, Supervision, TeamReport};
use crate::adapters::journal::RunState;
use crate::error::Error;
use crate::formats::registry::TeamStatus;
use crate::ops::team::Approval;
use crate::rules::claim::Claim;
use crate::rules::finding::{ActionKind, Issue, Severity, category, code};
use crate::rules::lifecycle::Phase;

impl Approval {
    pub(super) fn issue(&self) -> Issue {
        let team = &self.team;
        let waiting = Error::refused(&self.title)
            .with_hint(format!("`metasquad approve {team}` or `metasquad reject {team}` answers"));
        Issue::from_error(Severity::Medium, category::APPROVAL, code::NEEDS_APPROVAL, &waiting)
    }
}

/// Something that the operator is asked to look at.
pub(crate) struct Escalation<'a> {
    pub message: &'a str,
    /// The code of the issue that it is about, if it is about one.
    pub code: Option<&'a str>,
}

impl TeamReport {
    /// What its component or the controller asks the operator to look at, apart from a failure or an approval.
    pub(crate) fn escalations(&self) -> Vec<Escalation<'_>> {
        let mut escalations = Vec::new();
        let is_left_alone = self.phase == Phase::Succeeded && self.rework == Rework::Exempt;
        if self.phase == Phase::Failed || self.status != TeamStatus::Active || is_left_alone {
            return escalations;
        }
        for action in &self.actions {
            if let ActionKind::Escalate { message } = &action.kind {
                escalations.push(Escalation { message, code: self.code_of_quoted_issue(message) });
            }
        }
        for issue in self.issues.iter().filter(|issue| self.is_left_to_operator(issue)) {
            escalations.push(Escalation { message: &issue.title, code: Some(&issue.code) });
        }
        if self.supervision.approval.is_some() {
            escalations.retain(|escalation| escalation.code != Some(code::NEEDS_APPROVAL));
        }
        escalations
    }

    /// An action carries only text through a component. One that escalates an issue starts with the issue's title.
    fn code_of_quoted_issue(&self, message: &str) -> Option<&str> {
        let quoted = self.issues.iter().filter(|issue| message.starts_with(&issue.title));
        quoted.max_by_key(|issue| issue.title.len()).map(|issue| issue.code.as_str())
    }

    /// Whether `issue` must be dealt with, and no proposed action does that.
    fn is_left_to_operator(&self, issue: &Issue) -> bool {
        if self.actions.is_empty() && (issue.severity == Severity::Critical || issue.category == category::PLUGIN) {
            return true;
        }
        // The relaunch after a limit goes on with the work, but it would hide what the last run has done wrong.
        if self.is_at_usage_limit() && issue.category != category::POLICY {
            return false;
        }
        // No run would read a directive, and the team sends no `done`, so nobody would hear of it again.
        self.rework == Rework::Needed
            && issue.category != category::ESCALATED
            && !self.has_live_run()
            && self.actions.iter().all(|action| matches!(action.kind, ActionKind::SendDirective { .. }))
    }

    /// False for a team that is paused, has failed, or has finished with nothing left for a recovery to do.
    fn is_recoverable(&self) -> bool {
        let has_ended = self.has_finished || self.phase.is_terminal();
        self.status == TeamStatus::Active && (!has_ended || self.rework == Rework::Needed)
    }

    /// Whether it has a pending claim that no run will check. A team that the operator has stopped is left alone.
    pub(crate) fn has_standing_claim(&self) -> bool {
        let is_halted = self.case.is_halted_after(self.last_run);
        let was_stopped = self.run.as_ref().is_some_and(|run| run.state == RunState::Stopped);
        let is_idle = self.status == TeamStatus::Active && !self.has_live_run();
        self.claim.as_ref().is_some_and(Claim::is_pending) && is_idle && !is_halted && !was_stopped
    }
}

/// Adds what the journal remembers of the team's recovery. Call it once the report has its final actions.
pub(super) fn apply_recovery_case(report: &mut TeamReport, now: Timestamp) {
    let mut case = report.case.clone();
    case.catch_up(report.last_run, report.rank);
    let is_recoverable = report.is_recoverable();

    // An approval that names no state is for a recovery.
    if let Some(approval) = &report.supervision.approval
        && approval.state.is_none()
    {
        if is_recoverable {
            report.issues.push(approval.issue());
        } else {
            report.supervision.approval = None;
        }
    }

    let gave_up = if is_recoverable { case.gave_up } else { None };
    let escalated = gave_up.clone().or_else(|| report.escalations().first().map(|first| first.message.to_owned()));
    if let Some(why) = &gave_up {
        report.issues.insert(0, gave_up_issue(&report.name, why));
    }

    let resume_slot = case.resume_slot;
    let will_retry = is_recoverable && gave_up.is_none() && (resume_slot.is_some() || !report.actions.is_empty());
    let mut next_attempt_at = None;
    if will_retry {
        next_attempt_at = resume_slot.max(case.not_before).filter(|time| *time > now);
        if let Some(until) = resume_slot.filter(|time| *time > now) {
            report.issues.push(parked_issue(&report.name, until));
        }
    }
    report.supervision = Supervision {
        attempts: case.attempts,
        next_attempt_at,
        parked: will_retry && resume_slot.is_some(),
        escalated,
        approval: report.supervision.approval.take(),
    };
}

fn gave_up_issue(team: &str, why: &str) -> Issue {
    let error = Error::failed(format!("The supervisor has given up: {why}"))
        .with_hint(format!("`metasquad launch {team}` or a reset lets it try again"));
    Issue::from_error(Severity::High, category::ESCALATED, "gave-up", &error)
}

fn parked_issue(team: &str, until: Timestamp) -> Issue {
    let error = Error::refused(format!("A usage limit of its runner parks it until {until:.0}"))
        .with_hint(format!("`metasquad launch {team}` tries at once"));
    Issue::from_error(Severity::Low, category::RUN, "parked", &error)
}
