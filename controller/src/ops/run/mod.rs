//! Runs: starting, following and ending them.
//!
//! Each run has a supervising process that holds the workspace's run lock, so a run outlives the command that
//! launched it, and is alive exactly while that lock is held.

mod activity;
mod attempt;
mod brief;
mod choice;
mod conduct;
mod event_log;
mod launch;
mod logs;
mod meter;
mod program;
mod remote;
mod stop;
mod streams;
mod supervise;
mod transcript;

pub(crate) use self::choice::{AD_HOC, Choice};
pub use self::launch::{Launch, LaunchOptions, Launched};
pub(crate) use self::remote::{FOLLOW_COMMAND, RELAYED_VARIABLE, Relay, Request, follow_for_worker};
pub use self::remote::{Worker, WorkerOptions};
pub use self::stop::Stopped;
pub use self::streams::{RunEvent, Streams, Subscription};
pub(crate) use self::supervise::SUPERVISE_COMMAND;
use super::Federation;
use crate::adapters::journal::{Ending, Run, RunState};
use crate::adapters::lock::RunLock;
use crate::adapters::process::{self, Family};
use crate::error::{Error, Result};
use crate::formats::registry::Team;
use crate::rules::outcome::RunOutcome;

pub(super) const AGENT_VARIABLE: &str = "METASQUAD_AGENT";
pub(super) const GUARD_VARIABLE: &str = "METASQUAD_GUARD";
const RUN_VARIABLE: &str = "METASQUAD_RUN";

/// The run of `team` that this process belongs to, if any.
pub(crate) fn current_run(team: &str) -> Option<i64> {
    std::env::var(super::workspaces::TEAM_VARIABLE).ok().filter(|own| own.eq_ignore_ascii_case(team))?;
    std::env::var(RUN_VARIABLE).ok()?.parse().ok()
}

/// The `named` team. Inside a run it is that run's own, and no other.
pub(super) fn acting_for(named: Option<&str>) -> Result<Option<String>> {
    let own = std::env::var(super::workspaces::TEAM_VARIABLE).ok().filter(|team| current_run(team).is_some());
    match (own, named) {
        (Some(own), Some(other)) if !own.eq_ignore_ascii_case(other) => {
            Err(Error::refused(format!("a run of team {own} cannot act for team {other}")))
        }
        (own, _) => Ok(own.or(named.map(str::to_owned))),
    }
}

impl Federation {
    /// `run` as it really stands. If its supervising process has died, it is journalled as lost.
    pub(super) fn settle(&self, team: &Team, run: Run) -> Result<Run> {
        if !run.state.is_live() || RunLock::holder(&self.layout.run_lock(&run.team))?.is_some() {
            return Ok(run);
        }
        self.journal.write(|tables| {
            // It may have ended in good order since we read it.
            if tables.run(run.id)?.is_some_and(|fresh| fresh.state.is_live()) {
                tables.end_run(run.id, &Ending::new(RunState::Lost, RunOutcome::Crashed))?;
                tables.record_end(team, run.id, &format!("run {} lost its supervising process", run.id))?;
            }
            Ok(tables.run(run.id)?.unwrap_or(run))
        })
    }

    pub(super) fn latest_run(&self, team: &Team) -> Result<Option<Run>> {
        self.journal.read(|tables| tables.latest_run(team))?.map(|run| self.settle(team, run)).transpose()
    }

    pub(super) fn live_run(&self, team: &Team) -> Result<Option<Run>> {
        Ok(self.latest_run(team)?.filter(|run| run.state.is_live()))
    }

    /// The caller holds the team's lock, so no run can start after this.
    pub(super) fn refuse_if_running(&self, team: &Team) -> Result<()> {
        let name = &team.name;
        let busy = |why: String| Err(Error::refused(why).with_hint(format!("`metasquad stop {name}` ends it")));
        let Some(run) = self.latest_run(team)? else { return Ok(()) };
        if run.state.is_live() {
            let holder = RunLock::holder(&self.layout.run_lock(name.as_str()))?.and_then(|holder| holder.pid);
            let pid = holder.map_or_else(|| "unknown".into(), |pid| pid.as_raw_nonzero().to_string());
            return busy(format!("team {name} is already {}: run {}, held by pid {pid}", run.state.name(), run.id));
        }
        if run.state == RunState::Lost && !Family::marked(&run.marker).members()?.is_empty() {
            return busy(format!(
                "team {name}'s run {} lost its supervising process, but its agent is still running",
                run.id
            ));
        }
        if self.is_away(team)? {
            return busy(format!("team {name}'s run {} has ended here, but a worker still has its files", run.id));
        }
        Ok(())
    }

    /// Blocks until `run` has ended, and returns it as it ended.
    pub fn wait(&self, run: &Run) -> Result<Run> {
        let team = self.team(&run.team)?;
        loop {
            let fresh = self.refresh(&team, run.id)?;
            if !fresh.state.is_live() {
                return Ok(fresh);
            }
            std::thread::sleep(process::POLL);
        }
    }

    fn refresh(&self, team: &Team, id: i64) -> Result<Run> {
        let run = self.journal.read(|tables| tables.run(id))?;
        self.settle(team, run.ok_or_else(|| Error::not_found(format!("there is no run {id}")))?)
    }
}
