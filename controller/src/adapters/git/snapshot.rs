//! Recording a workspace's files as a commit, and putting them back, through an index of our own.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::command::{path, records};
use super::worktree::Worktree;
use super::{Git, Repository};
use crate::adapters::files::{self, MEGABYTE};
use crate::error::{Context, Error, Result};

/// A plain folder has no ignore rules of its own, and these must never enter a commit.
const PRIVATE_FILES: &str = ".env\n.env.*\n";

/// A workspace's files as git objects, and what git cannot hold.
pub struct Capture<'a> {
    pub(super) repository: &'a Repository,
    pub(super) folder: &'a Path,
    worktree: Option<&'a Worktree>,
    pub(super) scratch: tempfile::TempDir,
    pub(super) untracked: Vec<PathBuf>,
    /// Tracked and untracked files as they are on disk.
    pub tree: String,
    /// The index, unless it is absent or holds conflicts.
    pub staged: Option<String>,
    pub ignored: Vec<PathBuf>,
    /// Nested repositories, changed submodules, and tracked files that git was told to overlook.
    pub unseen: Vec<PathBuf>,
}

impl<'a> Capture<'a> {
    /// Without a `worktree`, the folder is taken as plain files, with `caches` and the root's ignore rules left out.
    pub fn take(
        repository: &'a Repository,
        folder: &'a Path,
        worktree: Option<&'a Worktree>,
        caches: &[String],
    ) -> Result<Self> {
        // Git would wait for ever on one that is no regular file.
        super::exclude::patterns(repository)?;
        let scratch = tempfile::tempdir().doing("create a temporary folder")?;
        let mut capture = Self {
            repository,
            folder,
            worktree,
            scratch,
            untracked: Vec::new(),
            tree: String::new(),
            staged: None,
            ignored: Vec::new(),
            unseen: Vec::new(),
        };
        match worktree {
            Some(worktree) => capture.start_from_index(&worktree.git_dir.join("index"))?,
            None => {
                let root_rules = files::read(&repository.root.join(".gitignore"), MEGABYTE)?.unwrap_or_default();
                let own_rules = format!("\n{PRIVATE_FILES}{}/\n", caches.join("/\n"));
                let rules = capture.scratch.path().join("exclude");
                fs::write(&rules, [root_rules, own_rules.into_bytes()].concat()).at("write", &rules)?;
            }
        }
        let others = || capture.git().args(["ls-files", "-z", "--others", "--exclude-standard"]);
        let ignored = others().args(["--ignored", "--directory"]).paths()?;
        // Git lists a nested repository as its folder, and would record only a pointer to it.
        let is_folder = |path: &PathBuf| path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (nested, untracked): (Vec<_>, Vec<_>) = others().paths()?.into_iter().partition(is_folder);
        capture.add(&untracked)?;
        capture.tree = capture.git().arg("write-tree").run()?;
        (capture.untracked, capture.ignored) = (untracked, ignored);
        capture.unseen.extend(nested);
        // Git lists nothing of the folder's own repository.
        capture.unseen.extend(has_own_repository(folder).then(|| ".git".into()));
        Ok(capture)
    }

    /// Takes in the files that `commit` tracks, even if they are ignored, as the lost index of a worktree would have.
    pub fn include_tracked(&mut self, commit: &str) -> Result<()> {
        let mut tracked = self.repository.git().args(["ls-tree", "-r", "-z", "--name-only", commit]).paths()?;
        let ignored: HashSet<&Path> = self.ignored.iter().map(PathBuf::as_path).collect();
        let is_file = |path: &Path| self.folder.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        tracked.retain(|path| path.ancestors().any(|above| ignored.contains(above)) && is_file(path));
        self.add(&tracked)?;
        self.tree = self.git().arg("write-tree").run()?;
        Ok(())
    }

    fn start_from_index(&mut self, real: &Path) -> Result<()> {
        if !copy_index(real, &self.scratch.path().join("index"))? {
            return Ok(());
        }
        let mut conflicted = false;
        for entry in records(&self.git().args(["ls-files", "-z", "-v", "--stage"]).output(&[0])?.stdout) {
            // "H 100644 <id> 0\tpath"
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
            let (tag, file) = (entry[0], path(&entry[tab + 1..]));
            conflicted |= entry[tab - 1] != b'0';
            let unseen = if entry[2..].starts_with(b"160000") {
                submodule_holds_work(&self.folder.join(&file))?
            } else {
                (tag == b'S' || tag.is_ascii_lowercase()) && self.folder.join(&file).symlink_metadata().is_ok()
            };
            if unseen {
                self.unseen.push(file);
            }
        }
        if !conflicted {
            self.staged = Some(self.git().arg("write-tree").run()?);
        }
        self.git().args(["add", "--update"]).run().map(drop)
    }

    /// A file may have gone since it was listed, if an agent is at work.
    pub(super) fn add(&self, paths: &[PathBuf]) -> Result<()> {
        let add = self.git().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        add.input_paths(paths)?.run().map(drop)
    }

    pub(super) fn git(&self) -> Git {
        let git = Git::at(self.folder).env("GIT_INDEX_FILE", self.scratch.path().join("index"));
        let git = git.args(["-c", "core.safecrlf=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"]);
        if self.worktree.is_some() {
            return git;
        }
        let rules = format!("core.excludesFile={}", self.scratch.path().join("exclude").display());
        let git = git.env("GIT_DIR", &self.repository.common).env("GIT_WORK_TREE", self.folder);
        git.args(["-c", &rules, "-c", "core.sparseCheckout=false", "-c", "core.autocrlf=false"])
    }

    /// Stores the capture as the new ref `name`. Its parents keep HEAD and the staged files alive.
    pub fn commit(&self, name: &str, message: &str) -> Result<String> {
        let head = self.worktree.and_then(|worktree| worktree.head.clone());
        let commit = commit_files(self.repository, &self.tree, Vec::from_iter(head), self.staged.as_deref(), message)?;
        self.repository.git().args(["update-ref", name, &commit, ""]).run()?;
        Ok(commit)
    }

    /// Turns the captured files into those of the snapshot `commit`, and the index into `staged`. No branch moves.
    pub fn replace_with(&self, commit: &str, staged: Option<&str>) -> Result<()> {
        self.git().args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]).run()?;
        if self.worktree.is_some() {
            Git::at(self.folder).args(["read-tree", "--reset", staged.unwrap_or("HEAD")]).run()?;
        }
        Ok(())
    }
}

/// Whether someone has run `git init` there.
pub fn has_own_repository(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Returns false if there is no index.
pub(super) fn copy_index(real: &Path, copy: &Path) -> Result<bool> {
    let Some(mut index) = files::if_present(files::open(real)).at("read", real)? else { return Ok(false) };
    let mut write = || {
        let mut copy = File::create(copy)?;
        std::io::copy(&mut index, &mut copy)?;
        // Git trusts cached file sizes and times only if they are older than the index, so the copy keeps its age.
        copy.set_modified(index.metadata()?.modified()?)
    };
    write().at("copy", real).map(|()| true)
}

/// A commit of `tree` that keeps `parents` alive, and the `staged` files too.
pub fn commit_files(
    repository: &Repository,
    tree: &str,
    mut parents: Vec<String>,
    staged: Option<&str>,
    message: &str,
) -> Result<String> {
    parents.extend(staged.map(|tree| commit_tree(repository, tree, &parents, "Staged files")).transpose()?);
    commit_tree(repository, tree, &parents, message)
}

fn commit_tree(repository: &Repository, tree: &str, parents: &[String], message: &str) -> Result<String> {
    let mut git = repository.git();
    for role in ["AUTHOR", "COMMITTER"] {
        git =
            git.env(&format!("GIT_{role}_NAME"), "metasquad").env(&format!("GIT_{role}_EMAIL"), "metasquad@localhost");
    }
    let git = git.args(["commit-tree", "--no-gpg-sign", tree]).args(parents.iter().flat_map(|parent| ["-p", parent]));
    git.input(message.as_bytes())?.run()
}

/// Whether a submodule's folder has anything that checking it out again would not bring back.
fn submodule_holds_work(folder: &Path) -> Result<bool> {
    if folder.join(".git").is_file() {
        return Ok(!Git::at(folder)
            .args(["status", "--porcelain", "--ignored", "--untracked-files=all"])
            .run()?
            .is_empty());
    }
    Ok(fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()))
}

/// A snapshot's ref, as stored.
pub struct Stored {
    pub name: String,
    pub commit: String,
    pub tree: String,
    pub message: String,
}

impl Stored {
    fn new(name: &[u8], commit: &git2::Commit<'_>) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (name, message) = (text(name), text(commit.message_bytes()));
        Self { name, commit: commit.id().to_string(), tree: commit.tree_id().to_string(), message }
    }

    /// The JSON below the message's first paragraph.
    pub fn body<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let body = self.message.split_once("\n\n").unwrap_or_default().1;
        serde_json::from_str(body).map_err(|cause| Error::invalid(cause).about(&self.name))
    }
}

pub fn find(repository: &Repository, revision: &str) -> Result<Option<Stored>> {
    let opened = repository.open()?;
    Ok(super::repository::commit(&opened, revision)?.map(|commit| Stored::new(revision.as_bytes(), &commit)))
}

/// Every ref under `prefix`.
pub fn list(repository: &Repository, prefix: &str) -> Result<Vec<Stored>> {
    let opened = repository.open()?;
    let read = |reference: Result<git2::Reference<'_>, git2::Error>| {
        let reference = reference?;
        Ok(Stored::new(reference.name_bytes(), &reference.peel_to_commit()?))
    };
    let listed = opened.references_glob(&format!("{prefix}*")).and_then(|references| references.map(read).collect());
    listed.doing("list snapshots")
}
