//! Comparing branches in memory, without touching any worktree or writing any object.

use std::collections::{BTreeMap, BTreeSet};

use git2::Oid;
use jiff::Timestamp;

use super::Repository;
use super::repository::commit;
use crate::error::{Context, Error, Result};

/// An open repository, for several questions in a row.
pub struct History(git2::Repository);

/// A commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tip(Oid);

impl std::fmt::Display for Tip {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl History {
    pub fn open(repository: &Repository) -> Result<Self> {
        let opened = repository.open()?;
        // A trial merge writes its merged files. This store takes them, and is dropped with us.
        opened
            .odb()
            .and_then(|objects| objects.add_new_mempack_backend(1000).map(drop))
            .doing("read the repository")?;
        Ok(Self(opened))
    }

    pub fn tip(&self, revision: &str) -> Result<Tip> {
        let found = commit(&self.0, revision)?.map(|commit| Tip(commit.id()));
        found.ok_or_else(|| {
            Error::not_found(format!("the branch {} does not exist", revision.trim_start_matches("refs/heads/")))
        })
    }

    pub fn committed_at(&self, tip: Tip) -> Result<Timestamp> {
        Timestamp::from_second(self.0.find_commit(tip.0).doing("read a commit")?.time().seconds())
            .doing("read a commit's time")
    }

    pub fn ahead_and_behind(&self, tip: Tip, base: Tip) -> Result<(usize, usize)> {
        self.0.graph_ahead_behind(tip.0, base.0).doing("compare two branches")
    }

    /// The commit at which two lines of history parted.
    pub fn fork(&self, tip: Tip, other: Tip) -> Result<Tip> {
        self.0.merge_base(tip.0, other.0).map(Tip).doing("compare two branches")
    }

    /// The paths that `tip` has changed since it left `other`, each with the id of its new content.
    pub fn changed_since_fork(&self, tip: Tip, other: Tip) -> Result<BTreeMap<String, String>> {
        let changed = || {
            let tree = |id: Oid| self.0.find_commit(id)?.tree();
            let fork = tree(self.0.merge_base(tip.0, other.0)?)?;
            let diff = self.0.diff_tree_to_tree(Some(&fork), Some(&tree(tip.0)?), None)?;
            let files = diff.deltas().map(|delta| delta.new_file());
            let paths =
                files.filter_map(|file| Some((file.path()?.to_string_lossy().into_owned(), file.id().to_string())));
            Ok::<_, git2::Error>(paths.collect())
        };
        changed().doing("compare two branches")
    }

    /// The files in which merging the two commits would conflict.
    pub fn conflicts(&self, ours: Tip, theirs: Tip) -> Result<Vec<String>> {
        let merge = || {
            let merged = self.0.merge_commits(&self.0.find_commit(ours.0)?, &self.0.find_commit(theirs.0)?, None)?;
            let mut files = BTreeSet::new();
            for conflict in merged.conflicts()? {
                let conflict = conflict?;
                let entry = conflict.our.or(conflict.their).or(conflict.ancestor);
                files.extend(entry.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()));
            }
            Ok::<_, git2::Error>(files.into_iter().collect())
        };
        merge().doing("try a merge")
    }
}
