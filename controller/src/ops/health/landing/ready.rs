//! Finding the changes that are finished, and deciding which of them are fit to land.

use serde::Serialize;

use super::task_order;
use crate::error::{Error, Result};
use crate::formats::registry::{Team, TeamStatus};
use crate::ops::delivery::Change;
use crate::ops::health::HealthOps;
use crate::ops::health::monitor::{MonitorOptions, TeamReport};
use crate::rules::finding::{category, code};
use crate::rules::forge::PullRequestState;
use crate::rules::landing::standing::{Obstacle, Standing};
use crate::rules::landing::{ChangeRef, Landing, LandingResult};
use crate::value::first_few;

/// A finished change that has not landed.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct WaitingChange {
    /// The team that made it.
    pub name: String,
    /// The task, if it is a task's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<i64>,
    /// What it is for.
    pub title: String,
    /// Its last commit. Empty if its commits cannot be read.
    pub tip: String,
    /// Whether `land --all` takes it.
    pub ready: bool,
    /// Why it is not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Where it stands. `land --all` also takes a change that is known to conflict or to fail, and sends it back.
    pub standing: Standing,
    /// Why it stands so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing_reason: Option<String>,
    /// Whether the reason is an objection of its team's archetype or of the policy.
    #[serde(skip)]
    pub(crate) is_objected_to: bool,
    /// Whether its team finished before the upgrade. Only a person lands such a change.
    #[serde(skip)]
    pub(crate) predates_upgrade: bool,
}

impl WaitingChange {
    /// The change that it is.
    pub fn change(&self) -> ChangeRef {
        self.task.map_or_else(|| ChangeRef::Team(self.name.clone()), ChangeRef::Task)
    }

    fn unreadable(name: &str, task: Option<i64>, title: String, error: &Error) -> Self {
        let reason = why_unreadable(error);
        Self {
            name: name.to_owned(),
            task,
            title,
            tip: String::new(),
            ready: false,
            reason: Some(reason.clone()),
            standing: Standing::Held,
            standing_reason: Some(reason),
            is_objected_to: false,
            predates_upgrade: false,
        }
    }
}

/// The reason that is given for a change whose branch or base cannot be read.
pub(crate) fn why_unreadable(error: &Error) -> String {
    format!("its commits cannot be read: {}", error.message_with_hint())
}

/// The changes whose work is finished and that have not landed.
#[derive(Default)]
pub(crate) struct FinishedChanges {
    pub readable: Vec<(Change, WaitingChange)>,
    /// Those that cannot be read, because a branch or a base is gone, for example.
    pub unreadable: Vec<WaitingChange>,
}

impl FinishedChanges {
    pub fn into_list(self) -> Vec<WaitingChange> {
        self.readable.into_iter().map(|(_, waiting)| waiting).chain(self.unreadable).collect()
    }
}

impl HealthOps {
    /// The changes whose work is finished and that have not landed, teams' first, in the order in which they were finished.
    pub fn finished_changes(&self) -> Result<FinishedChanges> {
        let names = self.delivery.teams_that_may_have_unlanded_work()?;
        self.finished_changes_among(self.check_only(names)?.iter())
    }

    /// Checks no team if there are no `names`, where a monitor would check them all.
    fn check_only(&self, names: Vec<String>) -> Result<Vec<TeamReport>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // A person may have retired one of them since they were listed.
        Ok(self.monitor(&MonitorOptions { names, skip_missing: true, ..MonitorOptions::default() })?.teams)
    }

    /// [`Self::finished_changes`], for a caller that has the latest check of each team.
    pub fn finished_changes_among<'a>(&self, reports: impl Iterator<Item = &'a TeamReport>) -> Result<FinishedChanges> {
        let records = self.journal.read(|tables| tables.teams())?;
        let registry = self.teams.registry()?;
        let (mut finished, mut unreadable) = (Vec::new(), Vec::new());
        for report in reports {
            let (Some(team), Some(record)) = (registry.find(&report.name), records.get(&report.name)) else { continue };
            if team.branch().is_none() || !report.has_finished {
                continue;
            }
            match self.unlanded_change(team, report) {
                Ok(found) => finished.extend(found.map(|found| (record.entered_at, found))),
                Err(error) => {
                    let title = self.delivery.title_of_change(team);
                    unreadable.push(WaitingChange::unreadable(&report.name, None, title, &error));
                }
            }
        }
        finished.sort_by_key(|(finished_at, _)| *finished_at);
        let of_tasks = self.finished_tasks()?;
        let readable = finished.into_iter().map(|(_, found)| found).chain(of_tasks.readable).collect();
        unreadable.extend(of_tasks.unreadable);
        Ok(FinishedChanges { readable, unreadable })
    }

    /// The changes of the tasks that only have to land, each after those that it builds on.
    pub fn finished_tasks(&self) -> Result<FinishedChanges> {
        let mut finished = FinishedChanges::default();
        let mut changes = Vec::new();
        for task in self.tasks.awaiting_landing()? {
            match self.tasks.change_to_land(task.task_id()) {
                Ok(change) => {
                    let hold = change.hold.or_else(|| task.problem().map(str::to_owned));
                    changes.push(Change { hold, ..change });
                }
                Err(error) => {
                    let team = task.change.as_ref().map_or("", |change| change.team.as_str());
                    finished.unreadable.push(WaitingChange::unreadable(
                        team,
                        Some(task.id),
                        task.title.clone(),
                        &error,
                    ));
                }
            }
        }
        for change in task_order::in_dependency_order(changes) {
            let ready_so_far = finished.readable.iter().filter(|(_, waiting)| waiting.ready).map(|(change, _)| change);
            let waiting = self.task_change_in_queue(&change, ready_so_far)?;
            finished.readable.push((change, waiting));
        }
        Ok(finished)
    }

    /// Whether a finished task's change is fit to land together with `others`.
    pub(super) fn task_change_in_queue<'a>(
        &self,
        change: &Change,
        others: impl Iterator<Item = &'a Change>,
    ) -> Result<WaitingChange> {
        let reason = match task_order::missing_dependency(change, others) {
            Some(missing) => Some(missing),
            None => self.why_task_must_wait(change)?,
        };
        Ok(match reason {
            Some(reason) => self.waiting(change, Some(Obstacle::Other(&reason))),
            None => self.waiting(change, self.objection_to_task(change).as_deref().map(Obstacle::Objection)),
        })
    }

    /// With no `obstacle`, `land --all` takes the change.
    pub(super) fn waiting(&self, change: &Change, obstacle: Option<Obstacle<'_>>) -> WaitingChange {
        let reason = match obstacle {
            Some(Obstacle::Objection(reason) | Obstacle::Other(reason)) => Some(reason.to_owned()),
            Some(Obstacle::Unfinished(reason)) => reason.map(str::to_owned),
            None => None,
        };
        let in_the_way = obstacle.or(change.hold.as_deref().map(Obstacle::Other));
        let (standing, standing_reason) = self
            .delivery
            .standing_of(change, in_the_way)
            .unwrap_or_else(|error| (Standing::Held, Some(error.message_with_hint())));
        WaitingChange {
            name: change.team.name.to_string(),
            task: change.task.map(i64::from),
            title: change.title.clone(),
            tip: change.tip.clone(),
            ready: obstacle.is_none(),
            reason,
            standing,
            standing_reason,
            is_objected_to: matches!(obstacle, Some(Obstacle::Objection(_))),
            predates_upgrade: false,
        }
    }

    fn why_task_must_wait(&self, change: &Change) -> Result<Option<String>> {
        if change.hold.is_some() {
            return Ok(change.hold.clone());
        }
        self.why_not_again(change)
    }

    fn objection_to_task(&self, change: &Change) -> Option<String> {
        match self.unfit_issue_of_task(change) {
            Ok(issue) => issue.map(|issue| format!("{} ({})", issue.title, first_few(&issue.evidence))),
            Err(error) => Some(format!("its team's archetype could not check it: {error}")),
        }
    }

    /// For each change, why its team's archetype or the policy would keep it from landing, if either would.
    pub(super) fn objections(&self, changes: &[Change]) -> Result<Vec<Option<String>>> {
        let of_live_teams =
            changes.iter().filter(|change| change.task.is_none() && change.team.status != TeamStatus::Retired);
        let reports = self.check_only(of_live_teams.map(|change| change.team.name.to_string()).collect())?;
        let objection = |change: &Change| match change.task {
            Some(task) => {
                let all: Vec<String> =
                    self.tasks.objection_to_landing(task)?.into_iter().chain(self.objection_to_task(change)).collect();
                Ok((!all.is_empty()).then(|| all.join("; ")))
            }
            None => Ok(reports.iter().find(|report| report.name == change.team.name.as_str()).and_then(objection_in)),
        };
        changes.iter().map(objection).collect()
    }

    /// The team's change and whether it is fit to land. None if the base has all of it.
    pub fn unlanded_change(&self, team: &Team, report: &TeamReport) -> Result<Option<(Change, WaitingChange)>> {
        let change = self.delivery.change_of_team(team)?;
        if self.delivery.has_landed(&change)? || self.delivery.holds_deliverable(&change)? {
            return Ok(None);
        }
        let mut waiting = self.team_change_in_queue(&change, report)?;
        waiting.predates_upgrade = self.finished_before_upgrade(team, report)?;
        Ok(Some((change, waiting)))
    }

    /// Whether a finished team's change is fit to land.
    pub(super) fn team_change_in_queue(&self, change: &Change, report: &TeamReport) -> Result<WaitingChange> {
        let reason = if change.team.status == TeamStatus::Paused {
            Some("its team is paused".to_owned())
        } else if report.has_issue(code::UNREAD_FEEDBACK) {
            Some("its agent has yet to read the feedback on its pull request".to_owned())
        } else if report.has_issue(code::UNREAD_REVIEW) {
            Some("it was sent back, and its agent has yet to read why".to_owned())
        } else {
            self.why_not_again(change)?
        };
        Ok(match reason {
            Some(reason) => self.waiting(change, Some(Obstacle::Other(&reason))),
            None => self.waiting(change, objection_in(report).as_deref().map(Obstacle::Objection)),
        })
    }

    /// Whether the finished team has a change that automatic landing has yet to land.
    pub fn awaits_automatic_landing(&self, report: &TeamReport) -> Result<bool> {
        if !self.config.land_settings().automatic {
            return Ok(false);
        }
        let team = self.teams.team(&report.name)?;
        if team.branch().is_none() {
            return Ok(false);
        }
        let Some((change, waiting)) = self.unlanded_change(&team, report)? else { return Ok(false) };
        let has_gone_through = |landing: &Landing| landing.tip == change.tip && landing.result.is_success();
        Ok(!waiting.predates_upgrade && !self.delivery.landings_of(&change)?.iter().any(has_gone_through))
    }

    /// A change that was refused, taken back or dropped is tried again once it has a new commit, or when a person names it.
    fn why_not_again(&self, change: &Change) -> Result<Option<String>> {
        if let Some(pull_request) = self.delivery.pull_request_in_force(&change.team, change.task)?
            && pull_request.state == PullRequestState::Closed
        {
            return Ok(Some(format!("its pull request was closed: {}", pull_request.url)));
        }
        // A person may have mended it on the forge.
        let pushed_to_at =
            self.delivery.tracked_pull_request(&change.team, change.task)?.and_then(|tracked| tracked.pushed_to_at);
        let landings = self.delivery.landings_of(change)?;
        let mut of_this_tip = landings.into_iter().rev().filter(|landing| landing.tip == change.tip);
        let last_verdict = of_this_tip.find(|landing| match landing.reverts {
            Some(_) => landing.result == LandingResult::Landed,
            None => !matches!(landing.result, LandingResult::Queued | LandingResult::Unchanged | LandingResult::Held),
        });
        Ok(match last_verdict {
            Some(landing) if landing.reverts.is_some() => Some("it was taken back with `land --revert`".into()),
            Some(landing) if self.was_dropped(change, &landing)? => Some(format!(
                "it has landed before, and was then removed from {}, as by a reset; naming it lands it again",
                change.base
            )),
            Some(landing) if landing.result.sends_back() && pushed_to_at < Some(landing.at) => {
                landing.reason.map(|reason| format!("it was sent back, because {reason}"))
            }
            _ => None,
        })
    }

    /// Whether `landing` put the change on its base, which no longer has it. A person may have removed a secret in this way.
    fn was_dropped(&self, change: &Change, landing: &Landing) -> Result<bool> {
        Ok(landing.result == LandingResult::Landed
            && landing.base == change.base
            && !self.delivery.has_landed(change)?)
    }
}

/// A component that has failed has not looked at the change, so that counts too.
fn objection_in(report: &TeamReport) -> Option<String> {
    let categories = [category::UNFIT, category::POLICY, category::PLUGIN, category::BRANCH];
    let issue = report.issues.iter().find(|issue| categories.contains(&issue.category.as_str()))?;
    Some(issue.title.clone())
}
