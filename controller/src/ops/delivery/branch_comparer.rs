//! Comparing teams' branches and predicting merge conflicts from their commits, without touching any worktree.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde::Serialize;

use super::branch::{Base, Branch, DiffedBranch};
use super::change_index::{ChangeIndex, Footprint, could_conflict};
use super::{Change, DeliveryOps};
use crate::adapters::git::edits::TEXT_DRIVER;
use crate::adapters::git::history::{History, Tip};
use crate::adapters::git::worktree;
use crate::adapters::plugin::GitFacts;
use crate::digest;
use crate::error::Result;
use crate::formats::registry::Team;
use crate::ops::common::{Failure, Memo};
use crate::rules::line_ranges;

/// A handle keeps every file that it has merged in memory, until it is closed.
const MERGES_BETWEEN_CLOSINGS: usize = 32;

/// Two branches that would not merge cleanly.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Conflict {
    /// A team.
    pub team: String,
    /// The other team, or else the first one's base branch.
    pub with: String,
    /// Whether `with` is the base branch.
    pub with_base: bool,
    /// Where they conflict.
    pub files: Vec<String>,
}

/// Git facts for one pass over the teams. Each is worked out once, and only if someone asks.
pub(crate) struct BranchComparer {
    pub(super) delivery: DeliveryOps,
    idle_handles: Arc<Mutex<Vec<History>>>,
    /// By team name.
    branches: Memo<String, Result<Option<Arc<Branch>>>>,
    /// By team name.
    diffed_branches: Memo<String, Result<Option<Arc<DiffedBranch>>>>,
    /// By the name that the registry has for the base.
    bases: Memo<String, Result<Option<Base>>>,
    /// The commits that a base has lost, by its name and its tip.
    pub(super) dropped_commits: Arc<Memo<Base, Result<Arc<HashSet<Tip>>>>>,
    /// By path. None if the file's attributes cannot be read.
    merge_drivers: Arc<Memo<String, Option<String>>>,
    trial_merge_count: Arc<AtomicUsize>,
    /// Whether a base has the work of a branch.
    in_base: Arc<Memo<(Tip, Tip), Result<bool>>>,
    index: Arc<OnceLock<Result<ChangeIndex>>>,
}

impl BranchComparer {
    pub fn new(delivery: &DeliveryOps) -> Self {
        Self {
            delivery: delivery.clone(),
            idle_handles: Arc::default(),
            branches: Memo::default(),
            diffed_branches: Memo::default(),
            bases: Memo::default(),
            dropped_commits: Arc::default(),
            merge_drivers: Arc::default(),
            trial_merge_count: Arc::default(),
            in_base: Arc::default(),
            index: Arc::default(),
        }
    }

    /// A comparer that takes a task's commits for the branch of the team that made them.
    pub fn for_task(delivery: &DeliveryOps, change: &Change) -> Result<Self> {
        let comparer = Self::new(delivery);
        let team = change.team.name.to_string();
        let branch = comparer.with_history(|history| {
            let tip = history.tip(&change.tip)?;
            let base = Base { name: change.base.clone(), tip: history.tip(&change.base)? };
            let branch = Branch::read(history, team.clone(), change.team.branch().unwrap_or_default(), tip, base)?;
            Ok(Branch { task_change: Some(change.clone()), ..branch })
        })?;
        comparer.branches.get(team, || Ok(Some(Arc::new(branch))))?;
        Ok(comparer)
    }

    /// A comparer that reads a team's own branch and base again, and shares what `self` knows of the other teams.
    pub fn with_fresh_branches(&self) -> Self {
        Self {
            idle_handles: Arc::clone(&self.idle_handles),
            dropped_commits: Arc::clone(&self.dropped_commits),
            merge_drivers: Arc::clone(&self.merge_drivers),
            trial_merge_count: Arc::clone(&self.trial_merge_count),
            in_base: Arc::clone(&self.in_base),
            index: Arc::clone(&self.index),
            ..Self::new(&self.delivery)
        }
    }

    /// None for a team that has no branch.
    pub fn git_facts(&self, team: &Team) -> Result<Option<GitFacts>> {
        let Some(branch) = self.branch(team)? else { return Ok(None) };
        let mid_merge =
            branch.task_change.is_none() && worktree::is_mid_merge(&self.delivery.repository, &team.location)?;
        self.with_history(|history| {
            let (commits_ahead, commits_behind) = history.ahead_and_behind(branch.tip, branch.base)?;
            Ok(Some(GitFacts {
                branch: branch.name.clone(),
                base: branch.base_name.clone(),
                commits_ahead,
                commits_behind,
                last_commit_at: history.committed_at(branch.tip)?,
                mid_merge,
            }))
        })
    }

    pub fn conflict_with_base(&self, team: &Team) -> Result<Option<Conflict>> {
        let Some(ours) = self.branch_with_changes(team)? else { return Ok(None) };
        let branch = &ours.branch;
        let base_changes = self.delivery.base_changes.get((branch.base, branch.fork), || {
            self.with_history(|history| history.edits_between(branch.fork, branch.base)).map(Arc::new)
        })?;
        if !could_conflict(&ours.edits, &base_changes) {
            return Ok(None);
        }
        let files = self.conflicting_files(branch.tip, branch.base, [self.drivers_of(&ours), ""])?;
        if files.is_empty() || self.is_in_base(branch)? {
            return Ok(None);
        }
        Ok(Some(Conflict { team: branch.team.clone(), with: branch.base_name.clone(), with_base: true, files }))
    }

    /// Conflicts with each other team whose name `is_wanted`.
    pub fn conflicts_with_teams(&self, team: &Team, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Conflict>> {
        let Some(ours) = self.branch_with_changes(team)? else { return Ok(Vec::new()) };
        let mut conflicts = Vec::new();
        let rivals = self.index()?.rivals_of(&ours, |diffed, path| self.footprint(diffed, path));
        for other in rivals.filter(|other| is_wanted(&other.branch.team)) {
            // Both teams get the answer of the same merge.
            let (first, second) = if ours.branch.team < other.branch.team { (&*ours, other) } else { (other, &*ours) };
            let drivers = [self.drivers_of(first), self.drivers_of(second)];
            let files = self.conflicting_files(first.branch.tip, second.branch.tip, drivers)?;
            if !files.is_empty() && !self.is_in_base(&ours.branch)? && !self.is_in_base(&other.branch)? {
                conflicts.push(Conflict {
                    team: ours.branch.team.clone(),
                    with: other.branch.team.clone(),
                    with_base: false,
                    files,
                });
            }
        }
        Ok(conflicts)
    }

    pub(super) fn can_read_branch(&self, team: &Team) -> bool {
        self.diffed_branch(team).is_ok()
    }

    pub(super) fn trial_merge_count(&self) -> usize {
        self.trial_merge_count.load(Ordering::Relaxed)
    }

    pub(super) fn index(&self) -> Result<&ChangeIndex> {
        self.index.get_or_init(|| self.build_index()).as_ref().map_err(Clone::clone)
    }

    fn build_index(&self) -> Result<ChangeIndex> {
        let mut index = ChangeIndex::default();
        for team in self.delivery.teams.registry()?.live() {
            match self.diffed_branch(team) {
                Ok(Some(diffed)) => index.add(diffed),
                Ok(None) => {}
                Err(error) => index.failures.push(Failure::new(&team.name, error)),
            }
        }
        Ok(index)
    }

    fn branch_with_changes(&self, team: &Team) -> Result<Option<Arc<DiffedBranch>>> {
        Ok(self.diffed_branch(team)?.filter(|diffed| !diffed.edits.is_empty()))
    }

    fn diffed_branch(&self, team: &Team) -> Result<Option<Arc<DiffedBranch>>> {
        self.diffed_branches.get(team.name.to_string(), || {
            let Some(branch) = self.branch(team)? else { return Ok(None) };
            let diffed = self.with_history(|history| DiffedBranch::read(history, branch))?;
            Ok(Some(Arc::new(diffed)))
        })
    }

    pub(super) fn branch(&self, team: &Team) -> Result<Option<Arc<Branch>>> {
        self.branches.get(team.name.to_string(), || self.read_branch(team))
    }

    /// None if the team's base does not exist.
    pub(super) fn base(&self, team: &Team) -> Result<Option<Base>> {
        let recorded = self.delivery.teams.recorded_base_of(team)?;
        self.bases.get(recorded.clone(), || {
            self.with_history(|history| {
                if let Some(tip) = history.find(&recorded)? {
                    return Ok(Some(Base { name: recorded, tip }));
                }
                let name = self.delivery.teams.name_after_renames(recorded)?;
                Ok(history.find(&name)?.map(|tip| Base { name, tip }))
            })
        })
    }

    fn read_branch(&self, team: &Team) -> Result<Option<Arc<Branch>>> {
        let Some(name) = team.branch() else { return Ok(None) };
        let base = match self.base(team)? {
            Some(base) => base,
            None => {
                // This fails with advice, unless the base has just come back.
                let name = self.delivery.teams.existing_base_of(team)?;
                Base { tip: self.with_history(|history| history.tip(&name))?, name }
            }
        };
        self.with_history(|history| {
            let tip = history.tip(&format!("refs/heads/{name}"))?;
            Ok(Some(Arc::new(Branch::read(history, team.name.to_string(), name, tip, base)?)))
        })
    }

    /// Whether the branch's work has reached its base as other commits. It then conflicts only with its own later edits.
    fn is_in_base(&self, branch: &Branch) -> Result<bool> {
        self.in_base
            .get((branch.tip, branch.base), || self.with_history(|history| history.has_change(branch.base, branch.tip)))
    }

    /// The lines of `path` that the branch has changed. None if lines cannot tell how the file merges.
    ///
    /// A failure to read them gives None too. The file then gets a trial merge, which reports what cannot be read.
    fn footprint(&self, diffed: &DiffedBranch, path: &str) -> Option<Footprint> {
        let edit = diffed.edits.get(path)?;
        if !edit.is_in_place || self.merge_driver(path)? != TEXT_DRIVER {
            return None;
        }
        let read_lines = || Ok(self.with_history(|history| history.changed_lines(edit))?.map(line_ranges::bounded));
        let Ok(Some(lines)) = self.delivery.changed_lines.get(&edit.content_ids(), read_lines) else { return None };
        let read_first = || self.with_history(|history| history.first_commits(diffed.branch.tip, diffed.branch.fork));
        let first_commits = diffed.first_commits.get_or_init(read_first).clone().ok()?;
        Some(Footprint { lines, first_commits })
    }

    fn merge_driver(&self, path: &str) -> Option<String> {
        let read = || self.with_history(|history| history.merge_driver(Path::new(path))).ok();
        self.merge_drivers.get(path.to_owned(), read)
    }

    fn drivers_of<'a>(&self, diffed: &'a DiffedBranch) -> &'a str {
        let drivers = diffed.edits.keys().map(|path| self.merge_driver(path).unwrap_or_default());
        diffed.drivers.get_or_init(|| digest::of(drivers))
    }

    /// Tries the merge, unless its result is kept. That depends on `drivers` too, which can change without a commit.
    fn conflicting_files(&self, ours: Tip, theirs: Tip, drivers: [&str; 2]) -> Result<Vec<String>> {
        let key = [ours.as_bytes(), theirs.as_bytes(), drivers[0].as_bytes(), drivers[1].as_bytes()];
        self.delivery.trial_merges.get(&key, || {
            let files = self.with_history(|history| history.conflicts(ours, theirs));
            let count = self.trial_merge_count.fetch_add(1, Ordering::Relaxed) + 1;
            if count.is_multiple_of(MERGES_BETWEEN_CLOSINGS) {
                self.idle_handles().clear();
            }
            files
        })
    }

    /// Opening a repository costs more than most queries do, so handles are reused.
    pub(super) fn with_history<T>(&self, query: impl FnOnce(&History) -> Result<T>) -> Result<T> {
        let idle = self.idle_handles().pop();
        let history = match idle {
            Some(history) => history,
            None => History::open(&self.delivery.repository)?,
        };
        let result = query(&history);
        self.idle_handles().push(history);
        result
    }

    fn idle_handles(&self) -> MutexGuard<'_, Vec<History>> {
        self.idle_handles.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
