//! A team's branch, as it is compared with its base and with other teams' branches.

use std::sync::{Arc, OnceLock};

use super::Change;
use crate::adapters::git::edits::Edits;
use crate::adapters::git::history::{History, Tip};
use crate::error::Result;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Base {
    pub name: String,
    pub tip: Tip,
}

/// One team's branch against its base.
pub(super) struct Branch {
    pub team: String,
    pub name: String,
    pub tip: Tip,
    pub base_name: String,
    pub base: Tip,
    /// Where it left its base.
    pub fork: Tip,
    /// Set if these are a task's commits, which stand in for the team's branch.
    pub task_change: Option<Change>,
}

/// A branch with what predicting its conflicts needs. Most checks ask for none of that.
pub(super) struct DiffedBranch {
    pub branch: Arc<Branch>,
    /// What it has changed since its fork.
    pub edits: Edits,
    /// Read only if another branch has changed one of its files.
    pub first_commits: OnceLock<Result<Vec<Tip>>>,
    /// A digest of the merge drivers of its files. Read only if it needs a trial merge.
    pub drivers: OnceLock<String>,
}

impl Branch {
    pub fn read(history: &History, team: String, name: String, tip: Tip, base: Base) -> Result<Self> {
        let fork = history.merge_base(tip, base.tip)?;
        Ok(Self { team, name, tip, base_name: base.name, base: base.tip, fork, task_change: None })
    }
}

impl DiffedBranch {
    pub fn read(history: &History, branch: Arc<Branch>) -> Result<Self> {
        let edits = history.edits_between(branch.fork, branch.tip)?;
        Ok(Self { branch, edits, first_commits: OnceLock::new(), drivers: OnceLock::new() })
    }
}
