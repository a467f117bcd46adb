//! Turning a team's report into the facts on which the recovery rules decide.

use std::time::Duration;

use jiff::Timestamp;

use crate::adapters::files;
use crate::adapters::journal::{EventKind, RunState};
use crate::error::Result;
use crate::formats::config;
use crate::formats::registry::{Team, TeamStatus};
use crate::ops::common::read_settings_file;
use crate::ops::health::HealthOps;
use crate::ops::health::monitor::{Rework, TeamReport};
use crate::rules::awake_clock::AwakeClock;
use crate::rules::finding::{Action, ActionKind, category, code};
use crate::rules::lifecycle::Phase;
use crate::rules::outcome::RunOutcome;
use crate::rules::recovery::{Hold, RecoveryCase, Situation};

impl HealthOps {
    /// What the component proposes, overridden where the controller knows better. Also clears `case.wake` if no
    /// answer from the operator is left for a run to read.
    pub(super) fn situation(
        &self,
        team: &Team,
        report: &TeamReport,
        case: &mut RecoveryCase,
        stall_after: Option<Duration>,
    ) -> Result<Situation> {
        let mut situation = reported_situation(report, self.layout.awake_clock(), stall_after);
        if case.wake && !situation.live {
            case.wake = report.run.is_some() && may_work(report) && self.has_pending_directive(team);
        }
        let has_answer_to_read = case.wake && !situation.live;
        let is_unasked = !has_answer_to_read && case.plan.is_empty() && self.would_start_unasked(team, report)?;

        // An agent that has just reported its end may still commit, so its issues count only once its run has ended.
        let is_winding_up = report.has_finished && situation.live;

        if situation.overrun {
            situation.hold = None;
        } else if !may_work(report)
            || case.halted
            || is_winding_up
            || (!has_answer_to_read && self.waits_for_operator(team, report))
            || is_unasked
        {
            situation.hold = Some(Hold::Inactive);
        } else if report.has_issue(code::BUDGET_SPENT) {
            situation.hold = Some(Hold::Budget);
        } else if situation.at_limit {
            situation.proposed = relaunch("the usage limit has lifted");
        } else if has_answer_to_read {
            situation.hold = None;
            situation.wait_is_over = true;
            situation.proposed = relaunch("the operator has answered");
        } else if run_outcome(report) == Some(RunOutcome::Budget) {
            situation.hold = None;
            // An agent that ends itself for a budget may mean one of its own, which another run would meet again.
            situation.wait_is_over = report.run.as_ref().is_some_and(|run| run.state == RunState::Stopped);
            situation.proposed = relaunch("its budget has room again");
        } else if !situation.live && report.has_issue(code::CANNOT_START) && self.may_start_with_new_settings(report) {
            situation.wait_is_over = true;
            situation.proposed = relaunch("the settings have changed");
        }

        let has_actions = !situation.proposed.is_empty() || !case.plan.is_empty();
        if has_actions && let Some(run) = &report.run {
            let blocking = self.agents.limit_on_relaunch(team, run)?;
            situation.usage_limit_lifts_at = blocking.map(|blocking| blocking.limit.lifts_at);
        }
        Ok(situation)
    }

    /// Whether a supervisor starts no run of this idle team until a person acts, as after a stop or a restore.
    pub fn is_left_idle(&self, team: &Team, report: &TeamReport) -> Result<bool> {
        let mut case = report.case.clone();
        case.catch_up(report.last_run, report.rank);
        Ok(matches!(self.situation(team, report, &mut case, None)?.hold, Some(Hold::Inactive | Hold::Stopped)))
    }

    /// Whether a recovery would begin work that the operator has not asked for: the team's mission has not been launched,
    /// or was launched for one step, which is done.
    fn would_start_unasked(&self, team: &Team, report: &TeamReport) -> Result<bool> {
        if report.run.is_none() && report.phase == Phase::NotStarted {
            return Ok(true);
        }
        if !report.proposes_relaunch() {
            return Ok(false);
        }
        let is_sent_back = report.rework == Rework::Needed;
        if report.last_run.is_some() {
            return Ok(!is_sent_back && self.agents.has_done_requested_step(team)?);
        }
        Ok(match self.journal.read(|tables| tables.latest_start(team))? {
            // Another system had launched it, and we have taken it over.
            Some(EventKind::FirstSeen) => false,
            // Its state comes from a task, a chat or a snapshot.
            Some(_) => true,
            // Somebody works in it by hand, and only work that they have handed in is put right.
            None => !is_sent_back,
        })
    }

    /// Whether the agent could not start, and the settings in force were written after that run was queued.
    fn may_start_with_new_settings(&self, report: &TeamReport) -> bool {
        let path = self.root().join(config::FILE);
        let (Some(run), Some(written_at)) = (&report.run, files::modified(&path)) else { return false };
        let is_in_force = matches!(read_settings_file(self.root()), Ok(Some(file)) if file.text == self.config.text);
        run.could_not_start() && is_in_force && (run.queued_at..Timestamp::now()).contains(&written_at)
    }

    fn has_pending_directive(&self, team: &Team) -> bool {
        self.teams.signals(team.name.as_str(), true).is_ok_and(|pending| !pending.inbox.is_empty())
    }

    fn waits_for_operator(&self, team: &Team, report: &TeamReport) -> bool {
        let is_waiting = report.phase == Phase::Waiting && report.rework != Rework::Needed;
        is_waiting || self.has_unanswered_question(team, report)
    }

    /// Whether the last run asked something and ended, and has had no answer. Another run would only ask again.
    ///
    /// Neither a plain directive nor a dismissal is an answer.
    pub fn has_unanswered_question(&self, team: &Team, report: &TeamReport) -> bool {
        let Some(run) = report.run.as_ref().filter(|run| run.outcome == Some(RunOutcome::Unfinished)) else {
            return false;
        };
        let is_sent_back = report.rework == Rework::Needed && self.has_pending_directive(team);
        let calls = self.teams.unanswered_calls(team).unwrap_or_default();
        !is_sent_back && calls.iter().any(|call| call.timestamp.as_second() >= run.queued_at.as_second())
    }
}

/// The situation as the report alone describes it.
fn reported_situation(report: &TeamReport, clock: AwakeClock, stall_after: Option<Duration>) -> Situation {
    let run_state = report.run.as_ref().map(|run| run.state);
    let proposed = report.actions.iter().filter(|action| !matches!(action.kind, ActionKind::Escalate { .. }));
    Situation {
        now: clock.now(),
        clock,
        live: run_state.is_some_and(RunState::is_live),
        hold: if run_state == Some(RunState::Stopped) { Some(Hold::Stopped) } else { None },
        proposed: proposed.cloned().collect(),
        rank: report.rank,
        cause: main_cause(report),
        at_limit: report.is_at_usage_limit(),
        // A relaunch is proposed after a refusal only once the operator has changed the team's rights.
        wait_is_over: report.run.as_ref().is_some_and(|run| run.refused.is_some()),
        usage_limit_lifts_at: None,
        overrun: report.has_issue(code::OVERRUN),
        stall_after,
    }
}

/// The title of the worst issue, apart from those that only describe the recovery itself.
fn main_cause(report: &TeamReport) -> String {
    let worst = report
        .issues
        .iter()
        .find(|issue| issue.category != category::APPROVAL && issue.category != category::ESCALATED);
    match worst {
        Some(issue) => issue.title.clone(),
        None => "It has work left".into(),
    }
}

/// False for a team that is paused, is in a terminal state with nothing to put right, or waits for the approval of a state.
fn may_work(report: &TeamReport) -> bool {
    report.status == TeamStatus::Active && !report.has_ended() && !report.awaits_approval_of_state()
}

fn run_outcome(report: &TeamReport) -> Option<RunOutcome> {
    report.run.as_ref().and_then(|run| run.outcome)
}

fn relaunch(reason: &str) -> Vec<Action> {
    vec![Action { kind: ActionKind::Relaunch { step: None }, reason: reason.into() }]
}
