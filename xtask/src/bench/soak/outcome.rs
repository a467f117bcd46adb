//! Checking how each team has ended, against the ledger, git and the controller's own account.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::base;
use super::ledger::Notification;
use super::night::{BUDGET_CENTS, CALL_CENTS, Night};
use super::teams::{Ending, Fate, Group};

const MAX_LISTED_FAULTS: usize = 20;

/// All that is known once the night is over.
pub struct Outcome<'a> {
    night: &'a Night,
    notifications: Vec<Notification>,
    merged_teams: Vec<String>,
    lines_on_base: HashSet<String>,
    reports: Vec<Value>,
    landings: Vec<Value>,
    costs: Vec<Value>,
}

fn list(answer: &Value, key: &str) -> Result<Vec<Value>> {
    answer[key].as_array().cloned().with_context(|| format!("the controller's answer has no {key}"))
}

impl<'a> Outcome<'a> {
    pub fn read(night: &'a Night) -> Result<Self> {
        Ok(Self {
            night,
            notifications: night.ledger.notifications()?,
            merged_teams: base::merged_teams(night)?,
            lines_on_base: base::lines_in(night, "main", ".")?.into_iter().collect(),
            reports: list(&night.ask(&["monitor"])?, "teams")?,
            landings: list(&night.ask(&["land", "--list", "--limit", &u32::MAX.to_string()])?, "landings")?,
            costs: list(&night.ask(&["cost"])?, "teams")?,
        })
    }

    /// Fails unless every team has ended as it should. Returns each team's ending.
    pub fn check_teams(&self) -> Result<Vec<Ending>> {
        let mut endings = Vec::new();
        let mut faults = Vec::new();
        for group in &self.night.groups {
            match self.check_group(group) {
                Ok(found) => endings.extend(found),
                Err(error) => faults.push(format!("{error:#}")),
            }
        }
        let count = faults.len();
        faults.truncate(MAX_LISTED_FAULTS);
        ensure!(count == 0, "{count} teams or pairs have ended wrongly:\n{}", faults.join("\n"));
        Ok(endings)
    }

    /// A supervisor repeats a notification only if the one before was killed while it sent that.
    pub fn check_repeats(&self, kills: usize) -> Result<()> {
        let repeats = self.night.ledger.deliveries()?.len() - self.notifications.len();
        ensure!(repeats <= kills, "{repeats} notifications were repeated, after only {kills} kills");
        Ok(())
    }

    fn check_group(&self, group: &Group) -> Result<Vec<Ending>> {
        let mut endings = Vec::new();
        for team in &group.names {
            endings.push(self.check_team(team).context(team.clone())?);
        }
        endings.sort();
        let expected = group.way.endings;
        ensure!(endings == expected, "{}: expected {expected:?}, and found {endings:?}", group.names.join(" and "));
        Ok(endings)
    }

    fn check_team(&self, team: &str) -> Result<Ending> {
        let fate = self.only_fate_told(team)?;
        let overlaps = self.night.ledger.overlaps(team)?;
        ensure!(overlaps.is_empty(), "it had two agents at once, in the runs {overlaps:?}");
        self.check_landings(team, fate)?;
        self.check_report(team, fate)?;
        self.check_spending(team)?;
        self.check_work_is_kept(team, fate)?;
        Ok(Ending { fate, starts: self.night.ledger.starts(team)?.len() })
    }

    fn notifications_of(&self, team: &str) -> impl Iterator<Item = &Notification> {
        self.notifications.iter().filter(move |notification| notification.team == team)
    }

    fn only_fate_told(&self, team: &str) -> Result<Fate> {
        let fates: Vec<Fate> = self.notifications_of(team).filter_map(Notification::fate).collect();
        let is_false_alarm = |told: &Notification| matches!(told.event.as_str(), "failed" | "needs-approval");
        let has_false_alarm = self.notifications_of(team).any(is_false_alarm);
        let (&[fate], false) = (fates.as_slice(), has_false_alarm) else {
            let told: Vec<_> = self.notifications_of(team).map(|told| (&told.event, &told.message)).collect();
            bail!("the operator should hear of its end once, and heard {told:?}");
        };
        Ok(fate)
    }

    fn check_landings(&self, team: &str, fate: Fate) -> Result<()> {
        let expected = usize::from(fate == Fate::Landed);
        let merges = self.merged_teams.iter().filter(|merged| *merged == team).count();
        let listed = self.landings.iter().filter(|landing| landing["name"] == team && landing["result"] == "landed");
        let listed = listed.count();
        let told = self.notifications_of(team).filter(|notification| notification.event == "landed").count();
        ensure!(
            [merges, listed, told] == [expected; 3],
            "it should have {expected} landings, but git has {merges}, `land --list` {listed} and the notifications {told}"
        );
        Ok(())
    }

    fn check_report(&self, team: &str, fate: Fate) -> Result<()> {
        let report = self.reports.iter().find(|report| report["name"] == team).context("`monitor` leaves it out")?;
        let is_healthy = report["state"] == "complete" && list(report, "issues")?.is_empty();
        ensure!(report["running"] == false, "it is still running");
        ensure!(is_healthy == (fate == Fate::Landed), "its fate is {fate:?}, but `monitor` says {report}");
        Ok(())
    }

    /// Only the call that is under way when a budget runs out may take spending past it.
    fn check_spending(&self, team: &str) -> Result<()> {
        let spent = self.night.ledger.model_calls(team)? * CALL_CENTS;
        ensure!(spent < BUDGET_CENTS + CALL_CENTS, "it has spent {spent} cents of {BUDGET_CENTS}");
        let cost = self.costs.iter().find(|cost| cost["team"] == team).and_then(|cost| cost["cost_usd"].as_f64());
        let counted = (cost.unwrap_or_default() * 100.0).round() as usize;
        ensure!(counted == spent, "it has spent {spent} cents, and `cost` counts {counted}");
        Ok(())
    }

    /// The work of a team that has landed must be on the base. Any other team's must still be in its workspace.
    fn check_work_is_kept(&self, team: &str, fate: Fate) -> Result<()> {
        let workspace = self.night.fleet.root().join(".worktrees").join(team);
        for write in self.night.ledger.last_writes(team)? {
            if fate == Fate::Landed {
                ensure!(self.lines_on_base.contains(&write), "main lacks {write}");
                continue;
            }
            let (path, line) = write.split_once(':').context("the ledger has a write without a path")?;
            let is_kept = fs::read_to_string(workspace.join(path)).is_ok_and(|text| text.trim_end() == line);
            ensure!(is_kept, "its workspace has lost {write}");
            ensure!(!self.lines_on_base.contains(&write), "it has not landed, but main has {write}");
        }
        Ok(())
    }
}
