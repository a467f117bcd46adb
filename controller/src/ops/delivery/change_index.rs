//! Finding the branches that could conflict with one, without looking at each pair. Only those need a trial merge.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::branch::DiffedBranch;
use super::folders::{folders_above, has_path_below};
use crate::adapters::git::edits::Edits;
use crate::adapters::git::history::Tip;
use crate::ops::common::Failure;
use crate::rules::line_ranges::{LineRange, RangeIndex};

/// Where a branch has changed a file that merges line by line.
pub(super) struct Footprint {
    /// In the file as it was at the branch's fork.
    pub lines: Vec<LineRange>,
    /// The commits with which the branch leaves its base.
    pub first_commits: Vec<Tip>,
}

/// Every live branch, and which of them changed each path. The numbers are positions in `branches`.
#[derive(Default)]
pub(super) struct ChangeIndex {
    branches: Vec<Arc<DiffedBranch>>,
    by_path: HashMap<String, ChangedPath>,
    /// Each folder above a changed path, since one team's file may be another's folder.
    by_folder: HashMap<String, BTreeSet<usize>>,
    /// Teams whose branches could not be read.
    pub failures: Vec<Failure>,
}

#[derive(Default)]
struct ChangedPath {
    by: Vec<usize>,
    /// Read only if two branches have changed the path in different ways.
    footprints: OnceLock<Footprints>,
}

/// The branches that have changed one path.
struct Footprints {
    by_fork: HashMap<Tip, Siblings>,
    /// Those whose lines say nothing, because they add, delete or rename the file, for example.
    without: Vec<usize>,
}

/// Branches with the same fork. That is the merge base of any two of them, unless they share a first commit.
struct Siblings {
    all: Vec<usize>,
    by_first_commit: HashMap<Tip, Vec<usize>>,
    by_lines: RangeIndex<usize>,
}

impl ChangeIndex {
    pub fn add(&mut self, diffed: Arc<DiffedBranch>) {
        let position = self.branches.len();
        for path in diffed.edits.keys() {
            self.by_path.entry(path.clone()).or_default().by.push(position);
            for folder in folders_above(path) {
                self.by_folder.entry(folder.to_owned()).or_default().insert(position);
            }
        }
        self.branches.push(diffed);
    }

    pub fn branch_count(&self) -> usize {
        self.branches.len()
    }

    /// The other teams' branches that could conflict with `ours`, which may be newer than the index.
    pub fn rivals_of(
        &self,
        ours: &DiffedBranch,
        footprint: impl Fn(&DiffedBranch, &str) -> Option<Footprint>,
    ) -> impl Iterator<Item = &DiffedBranch> {
        let mut positions = BTreeSet::new();
        for (path, edit) in &ours.edits {
            let disagrees = |position: &usize| {
                let other = &self.branches[*position];
                other.branch.team != ours.branch.team && !other.edits[path].agrees_with(edit)
            };
            // They changed the same file in another way.
            if let Some(changed) = self.by_path.get(path).filter(|changed| changed.by.iter().any(disagrees)) {
                let nearby = match footprint(ours, path) {
                    Some(our_footprint) => {
                        let read = || self.read_footprints(&changed.by, |other| footprint(other, path));
                        changed.footprints.get_or_init(read).not_clear_of(ours.branch.fork, &our_footprint)
                    }
                    None => changed.by.clone(),
                };
                positions.extend(nearby.into_iter().filter(disagrees));
            }
            // They have a file where `ours` has a folder.
            positions
                .extend(folders_above(path).filter_map(|folder| self.by_path.get(folder)).flat_map(|file| &file.by));
            // They have a folder where `ours` has a file.
            positions.extend(self.by_folder.get(path).into_iter().flatten());
        }
        positions.retain(|position| self.branches[*position].branch.team != ours.branch.team);
        positions.into_iter().map(|position| &*self.branches[position])
    }

    fn read_footprints(
        &self,
        positions: &[usize],
        footprint: impl Fn(&DiffedBranch) -> Option<Footprint>,
    ) -> Footprints {
        let mut by_fork: HashMap<Tip, Vec<(usize, Footprint)>> = HashMap::new();
        let mut without = Vec::new();
        for &position in positions {
            let diffed = &self.branches[position];
            match footprint(diffed) {
                Some(footprint) => by_fork.entry(diffed.branch.fork).or_default().push((position, footprint)),
                None => without.push(position),
            }
        }
        Footprints { by_fork: by_fork.into_iter().map(|(fork, all)| (fork, Siblings::new(all))).collect(), without }
    }
}

impl Footprints {
    /// The branches whose lines do not show that they merge cleanly with `ours`. One may come up more than once.
    fn not_clear_of(&self, our_fork: Tip, ours: &Footprint) -> Vec<usize> {
        let mut positions = self.without.clone();
        for (fork, siblings) in &self.by_fork {
            if *fork == our_fork {
                let related = ours.first_commits.iter().filter_map(|commit| siblings.by_first_commit.get(commit));
                positions.extend(related.flatten());
                positions.extend(ours.lines.iter().flat_map(|range| siblings.by_lines.touching(*range)));
            } else {
                positions.extend(&siblings.all);
            }
        }
        positions
    }
}

impl Siblings {
    fn new(footprints: Vec<(usize, Footprint)>) -> Self {
        let (mut all, mut ranges) = (Vec::new(), Vec::new());
        let mut by_first_commit: HashMap<Tip, Vec<usize>> = HashMap::new();
        for (position, footprint) in footprints {
            all.push(position);
            ranges.extend(footprint.lines.into_iter().map(|range| (range, position)));
            for commit in footprint.first_commits {
                by_first_commit.entry(commit).or_default().push(position);
            }
        }
        Self { all, by_first_commit, by_lines: RangeIndex::new(ranges) }
    }
}

/// Whether both sides changed a file in different ways, or one has a file where the other has a folder.
pub(super) fn could_conflict(ours: &Edits, theirs: &Edits) -> bool {
    let disagree = ours.iter().any(|(path, edit)| theirs.get(path).is_some_and(|other| !other.agrees_with(edit)));
    disagree
        || has_path_below(ours.keys(), |folder| theirs.contains_key(folder))
        || has_path_below(theirs.keys(), |folder| ours.contains_key(folder))
}
