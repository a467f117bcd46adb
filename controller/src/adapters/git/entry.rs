//! Git's entry for a worktree, under `.git/worktrees/`. It is read and written as plain files, because git itself
//! fails on an entry that is half made, and `git worktree repair` in a copy would take the original's worktrees.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::command::path;
use super::{Git, Repository};
use crate::adapters::files::{self, MEGABYTE};
use crate::error::{Context, Result};

pub struct Entry(PathBuf);

/// The path in `file`, which may be relative to that file. What it names need not exist.
fn pointer(file: &Path) -> Option<PathBuf> {
    let bytes = files::read(file, MEGABYTE).ok()??;
    let named = bytes.strip_prefix(b"gitdir:").unwrap_or(&bytes).trim_ascii();
    let mut resolved = PathBuf::new();
    for part in file.parent().filter(|_| !named.is_empty())?.join(path(named)).components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    Some(resolved)
}

/// The entry that the worktree at `folder` takes for its own, in whichever repository.
pub fn named_by(folder: &Path) -> Option<PathBuf> {
    pointer(&folder.join(".git"))
}

impl Entry {
    /// Those for `folder`, with any of its name that a killed git left without a folder.
    pub fn all_for(repository: &Repository, folder: &Path) -> Result<Vec<Self>> {
        let home = repository.common.join("worktrees");
        let listed = files::entries(&home)?.into_iter().map(Self);
        let is_its =
            |entry: &Self| entry.folder().map_or(entry.0.file_name() == folder.file_name(), |own| own == folder);
        Ok(listed.filter(is_its).collect())
    }

    /// Our entry of the name that the worktree at `folder` gives, unless another worktree is using it.
    pub fn free_for(repository: &Repository, folder: &Path) -> Option<Self> {
        let entry = Self(repository.common.join("worktrees").join(named_by(folder)?.file_name()?));
        let user = entry.folder()?;
        (user == folder || named_by(&user).as_ref() != Some(&entry.0)).then_some(entry)
    }

    fn folder(&self) -> Option<PathBuf> {
        Some(pointer(&self.0.join("gitdir"))?.parent()?.to_owned())
    }

    /// Has the entry and `folder` name each other. Nothing else is written.
    pub fn link(&self, folder: &Path) -> Result<()> {
        let dot_git = folder.join(".git");
        files::write(&self.0.join("gitdir"), [dot_git.as_os_str().as_bytes(), b"\n"].concat())?;
        files::write(&dot_git, [b"gitdir: ", self.0.as_os_str().as_bytes(), b"\n"].concat())
    }

    /// Whether someone has locked it. Git also locks one that it is making, which has no index yet.
    pub fn is_locked(&self) -> bool {
        self.0.join("locked").exists() && self.0.join("index").exists()
    }

    pub fn modules(&self) -> PathBuf {
        self.0.join("modules")
    }

    fn git(&self) -> Git {
        Git::at(&self.0).env("GIT_DIR", &self.0).env("GIT_WORK_TREE", &self.0)
    }

    /// None if the entry is half made, or its branch is gone.
    pub fn head(&self) -> Result<Option<String>> {
        let found = self.git().args(["rev-parse", "--verify", "--quiet", "HEAD"]).output(&[0, 1, 128])?;
        Ok(found.status.success().then(|| String::from_utf8_lossy(&found.stdout).trim().to_owned()))
    }

    /// The tree of its staged files, unless it has no index, or conflicts.
    pub fn staged(&self) -> Result<Option<String>> {
        let Some(index) = files::read(&self.0.join("index"), 4096 * MEGABYTE)? else { return Ok(None) };
        let scratch = tempfile::tempdir().doing("create a temporary folder")?;
        let copy = scratch.path().join("index");
        std::fs::write(&copy, index).at("write", &copy)?;
        let git = || self.git().env("GIT_INDEX_FILE", &copy);
        let conflicted = !git().args(["ls-files", "--unmerged"]).run()?.is_empty();
        (!conflicted).then(|| git().arg("write-tree").run()).transpose()
    }

    pub fn remove(self) -> Result<()> {
        files::remove_folder(&self.0)
    }
}

/// The last commit that the worktree at `folder` was on, if its HEAD names `branch` and that has been deleted.
pub fn tip_of_deleted_branch(folder: &Path, branch: &str) -> Result<Option<String>> {
    let opened = super::repository::open(folder)?;
    let find = || {
        let wanted = format!("refs/heads/{branch}");
        if opened.head().is_ok() || opened.find_reference("HEAD")?.symbolic_target_bytes() != Some(wanted.as_bytes()) {
            return Ok(None);
        }
        let log = opened.reflog("HEAD")?;
        let mut visited = log.iter().flat_map(|line| [line.id_new(), line.id_old()]);
        Ok::<_, git2::Error>(visited.find(|id| opened.find_commit(*id).is_ok()).map(|id| id.to_string()))
    };
    find().at("read the history of", folder)
}

/// Where the worktree of `branch` is, if it has left `folder` by `git worktree move`, or was renamed beside it.
pub fn moved_to(repository: &Repository, folder: &Path, branch: &str) -> Result<Option<PathBuf>> {
    let on_branch = format!("ref: refs/heads/{branch}\n").into_bytes();
    let is_on_branch =
        |entry: &Entry| files::read(&entry.0.join("HEAD"), MEGABYTE).ok().flatten().as_ref() == Some(&on_branch);
    let mut entries = files::entries(&repository.common.join("worktrees"))?.into_iter().map(Entry);
    let Some(entry) = entries.find(is_on_branch) else { return Ok(None) };
    // Our own trash is hidden.
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
    let beside = files::entries(folder.parent().unwrap_or(folder))?.into_iter().filter(|path| !is_hidden(path));
    Ok(entry
        .folder()
        .into_iter()
        .chain(beside)
        .find(|place| place != folder && named_by(place).as_ref() == Some(&entry.0)))
}

/// Where git believes its worktrees to be.
pub(super) fn folders(repository: &Repository) -> Result<Vec<PathBuf>> {
    let entries = files::entries(&repository.common.join("worktrees"))?;
    Ok(entries.into_iter().filter_map(|entry| Entry(entry).folder()).collect())
}
