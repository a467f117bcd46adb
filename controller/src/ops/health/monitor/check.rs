//! Checking one team: what the controller sees, and what the archetype's component makes of that.

use std::sync::Arc;

use super::facts::LiveFacts;
use super::report::{LegacyFields, TeamReport};
use super::{Pass, branches, outcomes, stopped, supervision};
use crate::adapters::journal::TeamRecord;
use crate::adapters::plugin::{TeamFacts, TeamOverview, Verdict};
use crate::adapters::workspace::Workspace;
use crate::error::{Error, Result};
use crate::formats::registry::{Team, TeamStatus};
use crate::formats::status::Status;
use crate::ops::archetypes::GENERIC;
use crate::ops::health::HealthOps;
use crate::ops::team::pins;
use crate::rules::finding::{Issue, Severity, category};

/// An issue that ends a check before the component is asked.
type FatalIssue = Box<Issue>;

fn fatal(category: &str, code: &str, error: &Error) -> FatalIssue {
    Box::new(Issue::from_error(Severity::Critical, category, code, error))
}

fn unreadable_team(error: Error) -> FatalIssue {
    fatal(category::BAD_FILE, "unreadable-team", &error)
}

impl HealthOps {
    pub(super) fn check_team(&self, team: &Team, record: Option<TeamRecord>, pass: &Pass<'_>) -> TeamReport {
        let mut report = TeamReport::of(team);
        // The report shows the last known state even if the workspace cannot be read.
        if let Some(record) = &record {
            report.set_record(team, record, self.teams.pinned_lifecycle(&record.pins).ok());
        }
        match self.collect_facts(team, record, pass, &mut report) {
            Ok(facts) => self.diagnose(team, &Arc::new(facts), pass, &mut report),
            Err(issue) => report.issues.push(*issue),
        }
        if let Some(run) = pass.chats_and_turns.get(team.name.as_str())
            && let Ok(run) = self.teams.reconcile_run(team, run.clone())
        {
            outcomes::apply_chat_or_turn(&mut report, run, &self.config);
        }
        branches::leave_team_conflict_to_queue(&mut report, &self.config);
        stopped::apply_stop(&mut report);
        self.apply_sent_back_work(team, pass, &mut report);
        outcomes::apply_last_run(&mut report, &pass.budgets, &self.config, pass.now);
        outcomes::stop_if_overrun(&mut report, self.config.supervisor.max_run_duration(), &pass.clock);
        branches::apply_moved_branches(team, &pass.branches, &mut report);
        report.rework = self.rework(team, &report);
        supervision::apply_recovery_case(&mut report, pass.now);
        if pass.options.legacy_fields && report.legacy.is_none() {
            report.legacy = Some(LegacyFields::of(team));
        }
        report.conclude()
    }

    /// Fills in what the controller can see by itself, and returns the facts that the component may ask for.
    fn collect_facts(
        &self,
        team: &Team,
        record: Option<TeamRecord>,
        pass: &Pass<'_>,
        report: &mut TeamReport,
    ) -> Result<LiveFacts, FatalIssue> {
        // Without a record, a run under this name is that of an earlier team.
        if record.is_some()
            && let Some(run) = pass.mission_runs.get(team.name.as_str())
        {
            let run = self
                .teams
                .reconcile_run(team, run.clone())
                .map_err(|error| fatal(category::WORKSPACE, "unknown-run", &error))?;
            report.set_run(run);
        }
        let workspace =
            self.teams.open_workspace(team).map_err(|error| fatal(category::WORKSPACE, "workspace-missing", &error))?;
        let overview = self.observe_state(team, &workspace, record, pass, report).map_err(unreadable_team)?;
        LiveFacts::new(self, team, workspace, overview, &pass.branches).map_err(unreadable_team)
    }

    /// Reads the team's status file, and puts the accepted state and any issues with it into `report`.
    fn observe_state(
        &self,
        team: &Team,
        workspace: &Workspace,
        record: Option<TeamRecord>,
        pass: &Pass<'_>,
        report: &mut TeamReport,
    ) -> Result<TeamOverview> {
        let observed = self.teams.observe(team, workspace, record)?;
        report.issues.extend(observed.issue());
        // A manifest that was lost is no change of lifecycle.
        let lost_files = self.teams.lost_files_issue(team, workspace);
        report.issues.extend(lost_files.or_else(|| pins::drift(team, workspace, &observed.record.pins)));
        report.set_record(team, &observed.record, Some(Arc::clone(&observed.lifecycle)));
        if let Some(approval) = &report.supervision.approval
            && approval.state.is_some()
        {
            report.issues.push(approval.issue());
        }
        report.phase = observed.phase();
        report.has_finished = observed.record.has_finished(&observed.lifecycle);
        report.reported_state = observed.refused_state().map(str::to_owned);

        let (mut status, status_written_at) = match observed.file {
            Ok(Some(file)) => (file.status, Some(file.modified)),
            Ok(None) | Err(_) => (Status::default(), None),
        };
        // The file may name a state that was refused.
        status.state = observed.record.position.state_name().to_owned();
        report.set_status(&status);
        report.pull_request = self.delivery.pull_request_in_force(team, None)?;
        Ok(TeamOverview {
            name: report.name.clone(),
            now: pass.now,
            clock: Arc::clone(&pass.clock),
            status,
            status_written_at,
            phase: report.phase,
            paused: team.status == TeamStatus::Paused,
            entered_at: observed.record.entered_at,
            stall_after: pass.options.stall_after,
            run: report.run.clone(),
            claim: observed.record.claim,
            requirements_in_force: self.teams.requirements_in_force(team).to_vec(),
            has_forge: self.config.forge.is_some(),
            pull_request: report.pull_request.clone(),
        })
    }

    /// Adds the component's verdict to `report`, and what came to light while the component read the facts.
    fn diagnose(&self, team: &Team, facts: &Arc<LiveFacts>, pass: &Pass<'_>, report: &mut TeamReport) {
        match self.ask_component(team, facts, report) {
            Ok(Verdict { custom, issues, actions }) => {
                report.custom = custom;
                report.issues.extend(issues);
                report.actions = if team.status == TeamStatus::Paused { Vec::new() } else { actions };
            }
            Err(error) => {
                report.issues.push(Issue::from_error(Severity::High, category::PLUGIN, "plugin-failed", &error));
            }
        }
        for issue in report.issues.iter_mut().filter(|issue| issue.code == "idle") {
            issue.evidence.extend(facts.sign_of_hanging().map(str::to_owned));
        }
        // A file's time can lie in the future.
        report.last_activity = facts.last_activity().map(|time| time.min(pass.now));
        if pass.options.legacy_fields {
            report.legacy = Some(facts.legacy_fields());
        }
        if pass.options.check_records {
            facts.check_records();
        }
        report.issues.extend(facts.unreadable_files());
    }

    /// Uses the generic component, and says so in `report`, if the team's archetype has none.
    pub(super) fn ask_component(
        &self,
        team: &Team,
        facts: &Arc<LiveFacts>,
        report: &mut TeamReport,
    ) -> Result<Verdict> {
        let archetype = match self.catalog.of_team(team)? {
            Some(archetype) if !archetype.is_data_only() => archetype,
            _ => {
                report.component = GENERIC.to_owned();
                self.catalog.generic()?
            }
        };
        let plugin = self.catalog.plugin(&archetype)?;
        plugin.check(self.catalog.host()?, Arc::clone(facts) as Arc<dyn TeamFacts>, &report.issues)
    }
}
