//! The issues of a team whose worktree has left its branch, whose base has moved, or whose branch meets another's.

use super::report::TeamReport;
use crate::adapters::journal::RunState;
use crate::error::{Error, Result};
use crate::formats::config::Config;
use crate::formats::registry::{Team, TeamStatus};
use crate::ops::delivery::BranchComparer;
use crate::rules::finding::{Action, ActionKind, Issue, Severity, category, code};

/// Call this once `report` has its actions, since no run can start in a worktree that has left its branch.
pub(super) fn apply_moved_branches(team: &Team, branches: &BranchComparer, report: &mut TeamReport) {
    if report.issues.iter().any(|issue| issue.category == category::WORKSPACE) {
        return;
    }
    if let Err(error) = add_issues(team, branches, report) {
        report.issues.push(Issue::from_error(Severity::Low, category::BRANCH, "unreadable-branch", &error));
    }
}

/// Automatic landing takes one of two teams that conflict, and sends the other back, so nobody needs to choose. A pull
/// request can wait for days, and there the warning stays.
pub(super) fn leave_team_conflict_to_queue(report: &mut TeamReport, config: &Config) {
    let Some(position) = report.issues.iter().position(|issue| issue.code == code::TEAM_CONFLICT) else { return };
    if !config.land_settings().automatic || config.forge.is_some() {
        return;
    }
    let issue = report.issues.remove(position);
    report.actions.retain(|action| match &action.kind {
        ActionKind::Escalate { message } => !message.starts_with(&issue.title),
        _ => true,
    });
}

fn add_issues(team: &Team, branches: &BranchComparer, report: &mut TeamReport) -> Result<()> {
    if let Some(stray) = branches.stray_if_idle(team)? {
        let problem = stray.problem(team);
        let is_run_lost = report.run.as_ref().is_some_and(|run| run.state == RunState::Lost);
        if stray.is_unfinished {
            report.issues.push(Issue::from_error(Severity::Medium, category::BRANCH, "unfinished-rebase", &problem));
        } else {
            report.issues.push(Issue::from_error(Severity::High, category::BRANCH, "wrong-branch", &problem));
            // The next launch follows the work of a lost run.
            if !(is_run_lost && stray.can_be_followed) {
                report.actions.clear();
                escalate(team, report, &problem);
            }
        }
    }
    if let Some(fault) = branches.base_fault(team)? {
        report.issues.push(Issue::from_error(Severity::High, category::BRANCH, fault.code, &fault.problem));
        // What the component proposes rests on a comparison with the wrong base. A live run may still need stopping.
        report.actions.retain(|action| matches!(action.kind, ActionKind::Stop | ActionKind::Escalate { .. }));
        escalate(team, report, &fault.problem);
    }
    Ok(())
}

fn escalate(team: &Team, report: &mut TeamReport, problem: &Error) {
    if team.status == TeamStatus::Active {
        let kind = ActionKind::Escalate { message: problem.message_with_hint() };
        report.actions.push(Action { kind, reason: "its work cannot go on or land until this is put right".into() });
    }
}
