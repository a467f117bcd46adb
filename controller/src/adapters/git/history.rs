//! Comparing branches in memory, without touching any worktree or writing any object.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use git2::Oid;
use jiff::Timestamp;

use super::branch_log::BranchLog;
use super::commit_graph::{self, Comparison};
use super::edits::{self, Edit, Edits};
use super::recent_answers::RecentAnswers;
use super::repository::commit;
use super::{Repository, file_diffs};
use crate::error::{Context, Error, Result};
use crate::rules::change_facts::FileDiff;
use crate::rules::line_ranges::LineRange;

static COMPARISONS: RecentAnswers<Comparison> = RecentAnswers::new();
static CHOSEN_MERGE_BASES: RecentAnswers<Oid> = RecentAnswers::new();
/// By a branch's fork and tip, a commit of its base up to which the base has never had the branch's change.
static SEARCHED_IN_VAIN: RecentAnswers<Oid> = RecentAnswers::new();

/// An open repository, for several questions in a row.
pub struct History(git2::Repository);

/// A commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tip(Oid);

impl Tip {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl std::fmt::Display for Tip {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Debug)]
pub struct CommitInfo {
    pub id: Tip,
    /// The first line of its message.
    pub subject: String,
    pub is_merge: bool,
}

impl History {
    pub fn open(repository: &Repository) -> Result<Self> {
        let opened = repository.open()?;
        keep_new_objects_in_memory(&opened).doing("read the repository")?;
        Ok(Self(opened))
    }

    /// The commit that `revision` names. None if there is no such branch or commit.
    pub fn find(&self, revision: &str) -> Result<Option<Tip>> {
        Ok(commit(&self.0, revision)?.map(|commit| Tip(commit.id())))
    }

    /// The commits of those `revisions` that exist.
    pub fn find_all(&self, revisions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Tip>> {
        let mut found = Vec::new();
        for revision in revisions {
            found.extend(self.find(revision.as_ref())?);
        }
        Ok(found)
    }

    /// The commit that `revision` names, which must exist.
    pub fn tip(&self, revision: &str) -> Result<Tip> {
        self.find(revision)?.ok_or_else(|| {
            Error::not_found(format!("the branch {} does not exist", revision.trim_start_matches("refs/heads/")))
        })
    }

    /// The tip of each local branch, by its name.
    pub fn branch_tips(&self) -> Result<HashMap<String, Tip>> {
        let mut tips = HashMap::new();
        for reference in self.0.references_glob("refs/heads/*").doing("list the branches")?.flatten() {
            let name = String::from_utf8_lossy(reference.name_bytes());
            if let (Some(name), Some(tip)) = (name.strip_prefix("refs/heads/"), reference.target()) {
                tips.insert(name.to_owned(), Tip(tip));
            }
        }
        Ok(tips)
    }

    /// The last commit that `base` was at without having `tip`. None if `base` has been at `tip` itself.
    pub fn before_merge_of(&self, base: Tip, tip: Tip) -> Result<Option<Tip>> {
        let mut commit = base;
        while commit != tip {
            if !self.contains(commit, tip)? {
                return Ok(Some(commit));
            }
            commit = Tip(self.0.find_commit(commit.0).and_then(|found| found.parent_id(0)).doing("read a commit")?);
        }
        Ok(None)
    }

    pub fn committed_at(&self, tip: Tip) -> Result<Timestamp> {
        let commit = self.0.find_commit(tip.0).doing("read a commit")?;
        Timestamp::from_second(commit.time().seconds()).doing("read a commit's time")
    }

    /// The whole message of the commit.
    pub fn message(&self, tip: Tip) -> Result<String> {
        let commit = self.0.find_commit(tip.0).doing("read a commit")?;
        Ok(String::from_utf8_lossy(commit.message_bytes()).into_owned())
    }

    pub fn ahead_and_behind(&self, tip: Tip, base: Tip) -> Result<(usize, usize)> {
        let comparison = compare(&self.0, tip.0, base.0).doing("compare two branches")?;
        Ok((comparison.ahead, comparison.behind))
    }

    /// The commit at which two lines of history parted.
    pub fn merge_base(&self, tip: Tip, other: Tip) -> Result<Tip> {
        merge_base(&self.0, tip.0, other.0).map(Tip).doing("compare two branches")
    }

    /// What `tip` has changed since it left `other`.
    pub fn changed_since_fork(&self, tip: Tip, other: Tip) -> Result<Edits> {
        self.edits_between(self.merge_base(tip, other)?, tip)
    }

    /// The paths whose content differs between two commits.
    pub fn changed_between(&self, from: Tip, to: Tip) -> Result<Vec<String>> {
        Ok(self.edits_between(from, to)?.into_keys().collect())
    }

    pub fn edits_between(&self, from: Tip, to: Tip) -> Result<Edits> {
        edits::between(&self.0, from.0, to.0).doing("compare two commits")
    }

    /// The lines that an edit in place replaces, in order. None for a binary file.
    pub fn changed_lines(&self, edit: &Edit) -> Result<Option<Vec<LineRange>>> {
        edits::changed_lines(&self.0, edit).doing("compare two versions of a file")
    }

    /// The name of the driver with which a trial merge combines two versions of the file.
    pub fn merge_driver(&self, path: &Path) -> Result<String> {
        edits::merge_driver(&self.0, path).doing("read a file's attributes")
    }

    /// The commits with which `tip` leaves `fork`. Two branches that share any commit since share one of these.
    pub fn first_commits(&self, tip: Tip, fork: Tip) -> Result<Vec<Tip>> {
        let first = first_commits(&self.0, tip.0, fork.0).doing("list a branch's commits")?;
        Ok(first.into_iter().map(Tip).collect())
    }

    /// What differs between two commits, file by file. Long lists and long diffs are cut off.
    pub fn file_diffs(&self, from: Tip, to: Tip) -> Result<Vec<FileDiff>> {
        file_diffs::between(&self.0, from.0, to.0).doing("compare two commits")
    }

    /// Whether the branch's reflog shows that it was ever moved, other than by a fast-forward.
    ///
    /// Once a branch is merged, the commits alone no longer tell it from a branch on which nothing was committed.
    pub fn was_committed_on(&self, branch: &str) -> Result<bool> {
        Ok(self.log_of(branch)?.has_more_than_fast_forwards())
    }

    pub fn log_of(&self, branch: &str) -> Result<BranchLog> {
        BranchLog::read(&self.0, &format!("refs/heads/{branch}"))
    }

    /// The commits that `branch` once had, and lost when it was reset, amended, rebased or fetched with force.
    pub fn commits_dropped_from(&self, branch: &str, tip: Tip) -> Result<HashSet<Tip>> {
        let mut former_tips = self.log_of(branch)?.tips_before_forced_moves();
        if former_tips.is_empty() {
            return Ok(HashSet::new());
        }
        // Git may have pruned a former tip.
        former_tips.retain(|former| self.0.find_commit(*former).is_ok());
        missing_from(&self.0, tip.0, &former_tips).doing("list a branch's former commits")
    }

    /// Whether the worktree at `folder` is on `branch`, and that exists. This costs far less than opening the worktree.
    ///
    /// False also if that cannot be told from here.
    pub fn shows_worktree_on(&self, folder: &Path, branch: &str) -> bool {
        // Git names a worktree after its folder, unless that name is taken.
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let Ok(head) = self.0.find_reference(&format!("worktrees/{name}/HEAD")) else { return false };
        head.symbolic_target_bytes() == Some(format!("refs/heads/{branch}").as_bytes()) && head.resolve().is_ok()
    }

    pub fn has_path(&self, commit: Tip, path: &Path) -> Result<bool> {
        let tree = self.0.find_commit(commit.0).and_then(|commit| commit.tree()).doing("read a commit")?;
        Ok(tree.get_path(path).is_ok())
    }

    /// Whether `ancestor` is `commit` or in its history.
    pub fn contains(&self, commit: Tip, ancestor: Tip) -> Result<bool> {
        if commit == ancestor {
            return Ok(true);
        }
        Ok(compare(&self.0, ancestor.0, commit.0).doing("compare two commits")?.ahead == 0)
    }

    /// Those of `commits` and their ancestors that `base` lacks. One walk answers for all of them.
    pub fn missing_from(&self, base: Tip, commits: impl Iterator<Item = Tip>) -> Result<HashSet<Tip>> {
        let commits: Vec<Oid> = commits.map(|commit| commit.0).collect();
        missing_from(&self.0, base.0, &commits).doing("compare branches")
    }

    /// The commits of `tip` that none of `others` has, newest first.
    pub fn commits_only_in(&self, tip: Tip, others: &[Tip]) -> Result<Vec<CommitInfo>> {
        commits_only_in(&self.0, tip, others).doing("list a branch's commits")
    }

    /// Whether `base` has ever had all that `tip` changed: by a merge, or as other commits, after a squash or a rebase.
    pub fn has_change(&self, base: Tip, tip: Tip) -> Result<bool> {
        has_change(&self.0, base.0, tip.0).doing("compare two branches")
    }

    /// Whether `branch` has ever had all that `commit` changed. False also if either is gone, or they share no history.
    pub fn has_work_of(&self, branch: &str, commit: &str) -> Result<bool> {
        let (Some(holder), Some(work)) = (self.find(branch)?, self.find(commit)?) else { return Ok(false) };
        match has_change(&self.0, holder.0, work.0) {
            Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(false),
            answer => answer.doing("compare two branches"),
        }
    }

    /// The files in which merging the two commits would conflict.
    pub fn conflicts(&self, ours: Tip, theirs: Tip) -> Result<Vec<String>> {
        conflicting_files(&self.0, ours.0, theirs.0).doing("try a merge")
    }
}

/// A trial merge writes its merged files as objects, and these must not reach the disk.
fn keep_new_objects_in_memory(repository: &git2::Repository) -> Result<(), git2::Error> {
    const PRIORITY_ABOVE_DISK: i32 = 1000;
    repository.odb()?.add_new_mempack_backend(PRIORITY_ABOVE_DISK)?;
    Ok(())
}

fn conflicting_files(repository: &git2::Repository, ours: Oid, theirs: Oid) -> Result<Vec<String>, git2::Error> {
    let merged = repository.merge_commits(&repository.find_commit(ours)?, &repository.find_commit(theirs)?, None)?;
    let mut files = BTreeSet::new();
    for conflict in merged.conflicts()? {
        let conflict = conflict?;
        if let Some(entry) = conflict.our.or(conflict.their).or(conflict.ancestor) {
            files.insert(String::from_utf8_lossy(&entry.path).into_owned());
        }
    }
    Ok(files.into_iter().collect())
}

fn commits_only_in(repository: &git2::Repository, tip: Tip, others: &[Tip]) -> Result<Vec<CommitInfo>, git2::Error> {
    let mut walk = repository.revwalk()?;
    walk.set_sorting(git2::Sort::TOPOLOGICAL)?;
    walk.push(tip.0)?;
    let others: Vec<Oid> = others.iter().map(|other| other.0).collect();
    for shared in commit_graph::boundary(repository, tip.0, &others)? {
        walk.hide(shared)?;
    }
    let mut commits = Vec::new();
    for id in walk {
        let commit = repository.find_commit(id?)?;
        let subject = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned();
        commits.push(CommitInfo { id: Tip(commit.id()), subject, is_merge: commit.parent_count() > 1 });
    }
    Ok(commits)
}

fn first_commits(repository: &git2::Repository, tip: Oid, fork: Oid) -> Result<Vec<Oid>, git2::Error> {
    let own: HashSet<Oid> = HashSet::from_iter(commit_graph::only_in(repository, &[tip], &[fork])?);
    let mut first = Vec::new();
    for id in &own {
        if !repository.find_commit(*id)?.parent_ids().any(|parent| own.contains(&parent)) {
            first.push(*id);
        }
    }
    Ok(first)
}

fn compare(repository: &git2::Repository, tip: Oid, other: Oid) -> Result<Comparison, git2::Error> {
    COMPARISONS.get_or_compute(repository, (tip, other), || commit_graph::compare(repository, tip, other))
}

fn merge_base(repository: &git2::Repository, tip: Oid, other: Oid) -> Result<Oid, git2::Error> {
    match compare(repository, tip, other)?.sole_merge_base {
        Some(merge_base) => Ok(merge_base),
        // It chooses among several, or reports that there is none.
        None => CHOSEN_MERGE_BASES.get_or_compute(repository, (tip, other), || repository.merge_base(tip, other)),
    }
}

fn missing_from(repository: &git2::Repository, base: Oid, commits: &[Oid]) -> Result<HashSet<Tip>, git2::Error> {
    Ok(commit_graph::only_in(repository, commits, &[base])?.into_iter().map(Tip).collect())
}

/// Looks for a commit of `base` to which merging `tip` would add nothing. The tip of `base` alone cannot tell, because
/// later commits may have edited the same lines again.
fn has_change(repository: &git2::Repository, base: Oid, tip: Oid) -> Result<bool, git2::Error> {
    let fork = repository.find_commit(merge_base(repository, tip, base)?)?;
    let searched = SEARCHED_IN_VAIN.get((fork.id(), tip));
    if searched == Some(base) {
        return Ok(false);
    }
    let change = repository.find_commit(tip)?;
    let diff = repository.diff_tree_to_tree(Some(&fork.tree()?), Some(&change.tree()?), None)?;
    let mut before = Vec::new();
    for delta in diff.deltas() {
        before.extend(delta.old_file().path().map(|path| (path.to_owned(), FileVersion::of_diff(&delta.old_file()))));
    }
    if before.is_empty() {
        return Ok(true);
    }

    let mut hidden = vec![tip];
    // Git may have pruned that commit since.
    hidden.extend(searched.filter(|searched| repository.find_commit(*searched).is_ok()));
    let mut tried = HashSet::new();
    for id in commit_graph::only_in(repository, &[base], &hidden)? {
        let candidate = repository.find_commit(id)?;
        let Some(versions) = versions_if_all_differ(&candidate.tree()?, &before) else { continue };
        if !tried.insert(versions) {
            continue;
        }
        let mut merged = repository.merge_commits(&candidate, &change, None)?;
        if !merged.has_conflicts() && merged.write_tree_to(repository)? == candidate.tree_id() {
            return Ok(true);
        }
    }
    SEARCHED_IN_VAIN.keep(repository, (fork.id(), tip), base);
    Ok(false)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum FileVersion {
    Absent,
    Present { content: Oid, mode: i32 },
}

impl FileVersion {
    fn of_diff(file: &git2::DiffFile<'_>) -> Self {
        if file.id().is_zero() { Self::Absent } else { Self::Present { content: file.id(), mode: file.mode().into() } }
    }

    fn in_tree(tree: &git2::Tree<'_>, path: &Path) -> Self {
        tree.get_path(path).map_or(Self::Absent, |entry| Self::Present { content: entry.id(), mode: entry.filemode() })
    }
}

/// The versions in `tree` of the files of `before`. None if one is still as it was, which rules the tree out cheaply.
fn versions_if_all_differ(tree: &git2::Tree<'_>, before: &[(PathBuf, FileVersion)]) -> Option<Vec<FileVersion>> {
    let mut versions = Vec::new();
    for (path, old) in before {
        let version = FileVersion::in_tree(tree, path);
        if version == *old {
            return None;
        }
        versions.push(version);
    }
    Some(versions)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commits a tree that has only these files, each with its name as its content.
    fn commit_with(history: &History, parent: Option<Tip>, files: &[&str]) -> Tip {
        let repository = &history.0;
        let mut tree = repository.treebuilder(None).unwrap();
        for file in files {
            tree.insert(*file, repository.blob(file.as_bytes()).unwrap(), 0o100644).unwrap();
        }
        let tree = repository.find_tree(tree.write().unwrap()).unwrap();
        let author = git2::Signature::now("Test", "test@localhost").unwrap();
        let parent = parent.map(|parent| repository.find_commit(parent.0).unwrap());
        Tip(repository.commit(None, &author, &author, "Work", &tree, &Vec::from_iter(&parent)).unwrap())
    }

    #[test]
    fn a_search_for_a_change_goes_on_from_the_last_one_wherever_the_base_has_moved() {
        let folder = tempfile::tempdir().unwrap();
        let history = History(git2::Repository::init_bare(folder.path()).unwrap());
        let fork = commit_with(&history, None, &[]);
        let change = commit_with(&history, Some(fork), &["ours"]);
        let before = commit_with(&history, Some(fork), &["other"]);
        let squashed = commit_with(&history, Some(before), &["other", "ours"]);
        let deleted_again = commit_with(&history, Some(squashed), &["other"]);
        let rewritten = commit_with(&history, Some(before), &["other", "third"]);

        let bases = [before, deleted_again, rewritten, squashed, before, deleted_again];
        let answers = bases.map(|base| history.has_change(base, change).unwrap());
        assert_eq!(answers, [false, true, false, true, false, true]);
        assert_eq!(SEARCHED_IN_VAIN.get((fork.0, change.0)), Some(before.0));
    }
}
