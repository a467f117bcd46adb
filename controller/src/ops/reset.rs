//! Starting a team's work afresh.

use jiff::Timestamp;
use serde::Serialize;

use super::snapshot::Before;
use super::{Federation, HookRun, Snapshot, hooks};
use crate::adapters::journal::{Actor, EventKind};
use crate::error::{Error, Result};
use crate::formats::registry::Team;
use crate::rules::lifecycle::{INITIALIZING, Position};

/// What a reset did.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Reset {
    /// The team.
    pub name: String,
    /// The workspace as it was before.
    pub snapshot: Snapshot,
    /// The cleanup hook, if the team has one.
    pub hook: Option<HookRun>,
}

impl Federation {
    /// Takes a snapshot, clears the status and acknowledgements, and runs the cleanup hook.
    ///
    /// `force` goes ahead even if ignored files are too large for the snapshot.
    pub fn reset(&self, name: &str, force: bool) -> Result<Reset> {
        let _lock = self.lock_team(name)?;
        self.reset_locked(&self.live_team(name)?, Actor::Operator, force)
    }

    pub(super) fn reset_locked(&self, team: &Team, actor: Actor, force: bool) -> Result<Reset> {
        self.refuse_if_running(team)?;
        let verified = self.verify_branch(team)?;
        let workspace = &verified.files;
        self.adopt(team, &verified)?;
        self.observe(team, workspace, None)?;
        let hook = hooks::cleanup_hook(workspace)?;
        hook.iter().try_for_each(|path| self.check_hook_trust(team, workspace, path, actor))?;
        let (snapshot, _) = self.take_snapshot(team, verified.worktree.as_ref(), Before::Reset, actor, force)?;
        let clear = || {
            self.journal.write(|tables| {
                let mut record = self.observe_in(tables, team, workspace)?.record;
                let between = (record.position.state_name(), INITIALIZING);
                tables.record_move(
                    team,
                    EventKind::Reset,
                    actor,
                    between,
                    &format!("after snapshot {}", snapshot.id),
                )?;
                record.move_to(Position::default(), Timestamp::now());
                record.last_run = None;
                tables.save_team(team, &record)?;
                workspace.clear_status()
            })?;
            workspace.clear_acknowledgements()?;
            hook.map(|path| self.run_hook(team, &path, actor)).transpose()
        };
        let hook = clear().map_err(|error| restorable(error, team, &snapshot))?;
        Ok(Reset { name: team.name.to_string(), snapshot, hook })
    }

    /// Takes a snapshot and runs the hook that a component named.
    pub(super) fn run_named_hook(&self, team: &Team, hook: &str) -> Result<(Snapshot, HookRun)> {
        self.refuse_if_running(team)?;
        let verified = self.verify_branch(team)?;
        let path = hooks::named_hook(&verified.files, hook)?;
        self.check_hook_trust(team, &verified.files, &path, Actor::Recovery)?;
        let (snapshot, _) =
            self.take_snapshot(team, verified.worktree.as_ref(), Before::Hook, Actor::Recovery, false)?;
        let run = self.run_hook(team, &path, Actor::Recovery).map_err(|error| restorable(error, team, &snapshot))?;
        Ok((snapshot, run))
    }
}

/// Tells how to get back what a step that failed half-way has changed.
pub(super) fn restorable(error: Error, team: &Team, snapshot: &Snapshot) -> Error {
    error.with_hint(format!("`metasquad restore {} {}` brings back the workspace as it was", team.name, snapshot.id))
}
