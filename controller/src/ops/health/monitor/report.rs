//! The result of checking one team, and of checking all teams.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::adapters::journal::{Run, RunState, TeamRecord};
use crate::error::Error;
use crate::formats::registry::{BrokenEntry, Placement, Team, TeamStatus};
use crate::formats::status::Status;
use crate::ops::team::Approval;
use crate::rules::budget::Budget;
use crate::rules::claim::Claim;
use crate::rules::finding::{Action, ActionKind, Health, Issue, Severity, category};
use crate::rules::forge::pull_request::PullRequest;
use crate::rules::ids::RunId;
use crate::rules::lifecycle::{INITIALIZING, Lifecycle, Phase};
use crate::rules::name::short_archetype_name;
use crate::rules::outcome::RunOutcome;
use crate::rules::recovery::RecoveryCase;
use crate::value::Time;

/// Where a team's recovery stands.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Supervision {
    /// Automatic recoveries since the team last made progress.
    pub attempts: u32,
    /// When a supervisor tries again.
    #[schemars(with = "Option<Time>")]
    pub next_attempt_at: Option<Timestamp>,
    /// Whether it waits to resume after a usage limit.
    pub parked: bool,
    /// Why the operator must look, if so.
    pub escalated: Option<String>,
    /// What it waits for the operator to approve.
    pub approval: Option<Approval>,
}

/// Whether a team that has finished, or believes so, has more to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rework {
    NotNeeded,
    /// It has finished with an issue, or its work was sent back.
    Needed,
    /// It has an issue, but finished before the supervisor acted on finished teams.
    Exempt,
}

/// Shown as the state of a team whose onboarding has not finished.
const PROVISIONING: &str = "provisioning";

/// One team, as its archetype and the controller see it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct TeamReport {
    /// Its name.
    pub name: String,
    /// Its archetype's short name.
    pub archetype: String,
    /// The archetype whose component checked it: its own, or `generic`.
    pub component: String,
    /// Worktree or directory.
    pub placement: Placement,
    /// Its workspace.
    pub location: PathBuf,
    /// Its branch.
    pub branch: Option<String>,
    /// Its last accepted state, or `initializing`, or `provisioning`.
    pub state: String,
    /// The state in its status file, if that was refused.
    pub reported_state: Option<String>,
    /// The state that it says it has reached, if the evidence for that is not in, or speaks against it.
    pub claim: Option<Claim>,
    /// The pull request that the controller has opened for its mission.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    /// What the state means.
    pub phase: Phase,
    /// What it says it is doing.
    pub step: Option<String>,
    /// From 0 to 100.
    pub progress_pct: Option<u8>,
    /// What it says went wrong.
    pub error: Option<String>,
    /// Whether an agent is at work. A queued run does not count.
    pub running: bool,
    /// Whether the operator has stopped it with work left. It then waits for a launch or an answer.
    pub stopped: bool,
    /// Its live run, or else its latest since the last reset.
    pub run: Option<Run>,
    /// When it was last seen to do anything.
    #[schemars(with = "Option<Time>")]
    pub last_activity: Option<Timestamp>,
    /// Active or paused.
    pub status: TeamStatus,
    /// Its condition in one word.
    pub health: Health,
    /// What is wrong, worst first.
    pub issues: Vec<Issue>,
    /// What its component proposes, in order.
    pub actions: Vec<Action>,
    /// Its component's own facts.
    pub custom: Value,
    /// Where its recovery stands.
    pub supervision: Supervision,
    /// The lifecycle that applies to it.
    #[serde(skip)]
    pub lifecycle: Option<Arc<Lifecycle>>,
    /// The position of its state in that lifecycle, from 1. It is 0 before the first state.
    #[serde(skip)]
    pub rank: usize,
    #[serde(skip)]
    pub(crate) last_run: Option<RunId>,
    #[serde(skip)]
    pub(crate) case: RecoveryCase,
    /// Whether it has succeeded, or waits with its work handed in.
    #[serde(skip)]
    pub(crate) has_finished: bool,
    #[serde(skip)]
    pub(crate) entered_at: Timestamp,
    #[serde(skip)]
    pub(crate) rework: Rework,
    /// Present if asked for.
    #[serde(flatten)]
    pub legacy: Option<LegacyFields>,
}

/// What the TypeScript monitor printed besides, under its names.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LegacyFields {
    /// The team's name.
    pub domain: String,
    /// Its id.
    pub domain_id: Option<String>,
    /// From 0 to 100.
    pub progress_pct: Option<u8>,
    /// The agent that its status names.
    pub agent_active: Option<String>,
    /// The age of its status file.
    pub last_update_minutes: Option<i64>,
    /// Whether its deliverable is there.
    pub deliverable_exists: bool,
    /// Whether it has a run's output.
    pub log_exists: bool,
    /// Its last few learnings.
    pub recent_learnings: Vec<String>,
}

/// How many teams are in each condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    /// All that were checked.
    pub total: usize,
    /// With no issues.
    pub healthy: usize,
    /// With some issue.
    pub degraded: usize,
    /// Making no progress.
    pub stalled: usize,
    /// In a failure state, or unable to work.
    pub failed: usize,
    /// With an agent at work.
    pub running: usize,
    /// Waiting for a slot.
    pub queued: usize,
    /// Paused by the operator.
    pub paused: usize,
    /// Stopped by the operator.
    pub stopped: usize,
    /// In a terminal state that is no failure.
    pub finished: usize,
}

/// One pass over the teams.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fleet {
    /// By name.
    pub teams: Vec<TeamReport>,
    /// Their counts.
    pub summary: Summary,
    /// The budgets that are filling up, or that some usage escapes.
    pub budgets: Vec<Budget>,
    /// When the pass began.
    pub timestamp: Timestamp,
}

impl LegacyFields {
    pub(super) fn of(team: &Team) -> Self {
        Self { domain: team.name.to_string(), domain_id: team.id.clone(), ..Self::default() }
    }
}

impl TeamReport {
    fn named(name: String) -> Self {
        Self {
            name,
            archetype: String::new(),
            component: String::new(),
            placement: Placement::default(),
            location: PathBuf::new(),
            branch: None,
            state: INITIALIZING.into(),
            reported_state: None,
            claim: None,
            pull_request: None,
            phase: Phase::NotStarted,
            step: None,
            progress_pct: None,
            error: None,
            running: false,
            stopped: false,
            run: None,
            last_activity: None,
            status: TeamStatus::Active,
            health: Health::Healthy,
            issues: Vec::new(),
            actions: Vec::new(),
            custom: Value::Null,
            supervision: Supervision::default(),
            lifecycle: None,
            rank: 0,
            last_run: None,
            case: RecoveryCase::default(),
            has_finished: false,
            entered_at: Timestamp::UNIX_EPOCH,
            rework: Rework::NotNeeded,
            legacy: None,
        }
    }

    pub(in crate::ops::health) fn of(team: &Team) -> Self {
        let archetype = short_archetype_name(&team.archetype);
        Self {
            archetype: archetype.into(),
            component: archetype.into(),
            placement: team.placement,
            location: team.location.clone(),
            branch: team.branch(),
            status: team.status,
            ..Self::named(team.name.to_string())
        }
    }

    pub(super) fn of_broken_entry(entry: &BrokenEntry) -> Self {
        let issue = Issue::from_error(Severity::Critical, category::BAD_FILE, "bad-registry-entry", &entry.error);
        Self { issues: vec![issue], ..Self::named(entry.name.clone()) }.conclude()
    }

    /// The report of a team whose onboarding has not finished. That is an issue only if it `is_interrupted`.
    pub(super) fn of_provisioning(team: &Team, is_interrupted: bool) -> Self {
        let mut report = Self { state: PROVISIONING.into(), ..Self::of(team) };
        if is_interrupted {
            let error =
                Error::failed("its onboarding was interrupted").with_hint("run the same `metasquad onboard` again");
            report.issues.push(Issue::from_error(
                Severity::High,
                category::WORKSPACE,
                "onboarding-interrupted",
                &error,
            ));
        }
        report.conclude()
    }

    pub(super) fn set_record(&mut self, team: &Team, record: &TeamRecord, lifecycle: Option<Arc<Lifecycle>>) {
        record.position.state_name().clone_into(&mut self.state);
        self.rank = lifecycle.as_ref().map_or(0, |lifecycle| lifecycle.rank(&record.position));
        self.lifecycle = lifecycle;
        self.last_run = record.last_run;
        self.entered_at = record.entered_at;
        self.case = record.case.clone();
        self.claim.clone_from(&record.claim);
        self.supervision.approval = Approval::of(team, record);
    }

    /// Whether a run is queued or at work.
    pub(crate) fn has_live_run(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.state.is_live())
    }

    /// Whether a usage limit has ended its last run. A supervisor launches it again once the limit has lifted.
    pub(crate) fn is_at_usage_limit(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.outcome == Some(RunOutcome::UsageLimit))
    }

    /// Whether it is in a terminal state, with nothing to put right.
    pub(crate) fn has_ended(&self) -> bool {
        self.phase.is_terminal() && self.rework != Rework::Needed
    }

    /// Whether it has ended, and not by failing.
    pub(crate) fn has_succeeded(&self) -> bool {
        self.has_ended() && self.phase != Phase::Failed
    }

    pub(crate) fn awaits_approval_of_state(&self) -> bool {
        self.supervision.approval.as_ref().is_some_and(|approval| approval.state.is_some())
    }

    /// Whether its mission waits for its first launch.
    pub(crate) fn awaits_launch(&self) -> bool {
        let can_start = self.status == TeamStatus::Active && self.lifecycle.is_some() && self.health != Health::Failed;
        can_start && self.phase == Phase::NotStarted && self.run.is_none()
    }

    pub(crate) fn has_issue(&self, code: &str) -> bool {
        self.issues.iter().any(|issue| issue.code == code)
    }

    pub(crate) fn proposes_relaunch(&self) -> bool {
        self.actions.iter().any(|action| matches!(action.kind, ActionKind::Relaunch { .. }))
    }

    pub(super) fn set_run(&mut self, run: Run) {
        self.running = run.state == RunState::Running;
        self.run = Some(run);
    }

    pub(super) fn set_status(&mut self, status: &Status) {
        self.state.clone_from(&status.state);
        self.step = status.step.clone();
        self.progress_pct = status.progress_pct;
        self.error = status.error.clone();
    }

    /// Sorts the issues, worst first, and derives the team's health from them.
    pub(super) fn conclude(mut self) -> Self {
        self.issues.sort_by_key(|issue| std::cmp::Reverse(issue.severity));
        self.health = Health::of(self.phase, &self.issues);
        self
    }
}

impl Fleet {
    pub(super) fn new(mut teams: Vec<TeamReport>, budgets: Vec<Budget>, timestamp: Timestamp) -> Self {
        teams.sort_by(|left, right| left.name.cmp(&right.name));
        Self { summary: Summary::of(teams.iter()), teams, budgets, timestamp }
    }
}

impl Summary {
    pub(crate) fn of<'a>(teams: impl Iterator<Item = &'a TeamReport>) -> Self {
        let mut summary = Self::default();
        for team in teams {
            summary.total += 1;
            match team.health {
                Health::Healthy => summary.healthy += 1,
                Health::Degraded => summary.degraded += 1,
                Health::Stalled => summary.stalled += 1,
                Health::Failed => summary.failed += 1,
            }
            if team.running {
                summary.running += 1;
            }
            if team.run.as_ref().is_some_and(|run| run.state == RunState::Queued) {
                summary.queued += 1;
            }
            if team.status == TeamStatus::Paused {
                summary.paused += 1;
            }
            if team.stopped {
                summary.stopped += 1;
            }
            if team.phase == Phase::Succeeded {
                summary.finished += 1;
            }
        }
        summary
    }
}
