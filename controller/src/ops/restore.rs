//! Bringing a workspace back from a snapshot.

use jiff::Timestamp;
use serde::Serialize;

use super::reset::restorable;
use super::snapshot::Before;
use super::workspaces::Verified;
use super::{Federation, Snapshot};
use crate::adapters::git::snapshot::Capture;
use crate::adapters::journal::{Actor, EventKind, TeamRecord};
use crate::adapters::lock::Lock;
use crate::adapters::{archive, files};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::registry::{Team, TeamStatus};
use crate::rules::lifecycle::{Arrival, Position};

/// What restoring did.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Restored {
    /// The team.
    pub name: String,
    /// None if the team had no snapshot, and its workspace was rebuilt from its branch and archetype.
    pub snapshot: Option<Snapshot>,
    /// The files that were replaced, so that this restore can be undone.
    pub replaced: Option<Snapshot>,
    /// What the operator may want to act on.
    pub warnings: Vec<String>,
}

impl Federation {
    /// Puts the workspace's files and the team's state back as they were in a snapshot: the one with this `id`,
    /// or else the latest. A retired team becomes active again. No branch is moved.
    pub fn restore(&self, name: &str, id: Option<&str>, force: bool) -> Result<Restored> {
        let lock = self.lock_team(name)?;
        let team = self.team(name)?;
        self.refuse_if_running(&team)?;
        let snapshot = self.choose_snapshot(&team, id)?;
        let mut restored =
            Restored { name: team.name.to_string(), snapshot: snapshot.clone(), replaced: None, warnings: Vec::new() };
        match (self.verify_branch(&team), &snapshot) {
            (Ok(_), None) if team.status == TeamStatus::Retired => {}
            (Ok(_), None) => {
                return Err(Error::not_found(format!("team {name} has no snapshot"))
                    .with_hint("a reset or a retirement takes one"));
            }
            (Ok(verified), Some(snapshot)) => {
                self.observe_if_possible(&team);
                if let Err(error) = self.keep_learnings(&team, &verified.files) {
                    restored.warnings.push(format!("its latest learnings are only in the new snapshot: {error}"));
                }
                restored.warnings.extend(self.store_warning());
                let (replaced, capture) =
                    self.take_snapshot(&team, verified.worktree.as_ref(), Before::Restore, Actor::Operator, force)?;
                let applied = self.apply(&team, &verified, &capture, snapshot, &mut restored.warnings);
                applied.map_err(|error| restorable(error, &team, &replaced))?;
                restored.replaced = Some(replaced);
            }
            (Err(error), _) if error.kind() == ErrorKind::NotFound => {
                self.rebuild(&team, &lock, force, &mut restored)?
            }
            (Err(error), _) => return Err(error),
        }
        if team.status == TeamStatus::Retired {
            self.set_status(&team, TeamStatus::Active)?;
        }
        let pins = self.journal.read(|tables| tables.team(&team))?.map(|record| record.pins);
        if pins
            .zip(self.open_workspace(&team).ok())
            .is_some_and(|(pins, workspace)| super::pins::drift(&team, &workspace, &pins).is_some())
        {
            restored.warnings.push(format!(
                "the snapshot has another lifecycle than the one in force: `metasquad accept {name}` goes back to it, and \
                 `metasquad archetype upgrade` brings its files up to date"
            ));
        }
        let detail = snapshot.map_or_else(|| "from its branch and archetype".into(), |snapshot| snapshot.id);
        self.journal.write(|tables| tables.record(&team, EventKind::Restored, Actor::Operator, &detail))?;
        Ok(restored)
    }

    fn choose_snapshot(&self, team: &Team, id: Option<&str>) -> Result<Option<Snapshot>> {
        let mut snapshots = self.snapshots(team.name.as_str())?.into_iter();
        let Some(id) = id else {
            // Passing over a restore's own safety copy makes a repeated `restore` give the same result.
            let incidental =
                [Before::Restore, Before::Rollback, Before::Checkpoint, Before::Takeover].map(Before::name);
            return Ok(snapshots.rfind(|snapshot| {
                snapshot.generation == team.generation() && !incidental.contains(&snapshot.before.as_str())
            }));
        };
        snapshots.find(|snapshot| snapshot.id == id || snapshot.reference == id).map(Some).ok_or_else(|| {
            let unknown = Error::not_found(format!("team {} has no snapshot {id:?}", team.name));
            unknown.with_hint(format!("`metasquad snapshots {}` lists them", team.name))
        })
    }

    /// Makes a workspace where there is none, or only files that git no longer knows as one.
    fn rebuild(&self, team: &Team, lock: &Lock, force: bool, restored: &mut Restored) -> Result<()> {
        if team.location.exists() {
            let found = self.put_away(team, Before::Restore, force, &mut restored.warnings)?;
            // Those files are newer than any snapshot that the operator did not ask for by name.
            if restored.snapshot.as_ref().map(|chosen| &chosen.id)
                == self.choose_snapshot(team, None)?.as_ref().map(|latest| &latest.id)
            {
                restored.snapshot = Some(found.clone());
            }
            restored.replaced = Some(found);
        }
        self.forget_worktree(team)?;
        self.exclude_our_files([team])?;
        let branch_exists =
            team.branch().map(|branch| self.repository.branch_tip(&branch)).transpose()?.flatten().is_some();
        let last_head = restored.snapshot.as_ref().and_then(|snapshot| snapshot.head.clone());
        let start = last_head.or_else(|| team.base_branch().map(str::to_owned)).unwrap_or_else(|| "HEAD".into());
        let workspace =
            self.create_workspace(team, (!branch_exists).then_some(start.as_str()), lock, &mut restored.warnings)?;
        let verified = self.verify_branch(team)?;
        if let Some(snapshot) = &restored.snapshot {
            let modules = self.layout.snapshot_modules(&team.name, &snapshot.id);
            if let Some(worktree) = verified.worktree.as_ref().filter(|_| modules.exists()) {
                files::move_folder(&modules, &worktree.modules())?;
            }
            let capture = Capture::take(
                &self.repository,
                &team.location,
                verified.worktree.as_ref(),
                &self.config.snapshots.caches,
            )?;
            self.apply(team, &verified, &capture, snapshot, &mut restored.warnings)?;
        } else {
            let archetype = self.catalog.of_team(team)?.map_or_else(|| self.catalog.generic(), Ok)?;
            self.furnish(team, &workspace, &archetype.package, &Default::default())?;
            let record = TeamRecord::new(team, self.current_pins(team, &workspace)?);
            self.journal.write(|tables| tables.save_team(team, &record))?;
        }
        self.empty_trash(team)
    }

    fn apply(
        &self,
        team: &Team,
        verified: &Verified,
        current: &Capture<'_>,
        snapshot: &Snapshot,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        current.replace_with(&snapshot.reference, snapshot.staged.as_deref())?;
        let head = verified.worktree.as_ref().and_then(|worktree| worktree.head.as_ref());
        if let Some(then) = snapshot.head.as_ref().filter(|then| head.is_some_and(|now| now != *then)) {
            warnings.push(format!(
                "the snapshot was taken on commit {then}, and the branch has moved since; the difference shows as uncommitted changes"
            ));
        }
        let archive = self.layout.snapshot_archive(&team.name, &snapshot.id);
        if !archive.exists() {
            warnings.push(format!("{} is gone, so the status and ignored files were not restored", archive.display()));
            return Ok(());
        }
        // The status file and the journal change together, so that no check sees an illegal move between them.
        self.journal.write(|tables| {
            verified.files.clear_status()?;
            archive::unpack(&archive, &team.location)?;
            let Some(mut record) = tables.team(team)? else { return Ok(()) };
            let (lifecycle, start) = (self.pinned_lifecycle(&record.pins)?, Position::default());
            let position = snapshot
                .state
                .as_ref()
                .and_then(|state| lifecycle.advance(&start, state, Arrival::FirstSeen).ok())
                .unwrap_or(start);
            if position.state != record.position.state {
                let between = (record.position.state_name(), position.state_name());
                tables.record_move(team, EventKind::Transition, Actor::Operator, between, "restored")?;
                record.move_to(position, Timestamp::now());
            }
            tables.save_team(team, &record)
        })
    }
}
