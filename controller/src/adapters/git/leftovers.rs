//! What is left lying in a repository: the lock files of a killed git, and branches that nobody uses.

use std::path::{Path, PathBuf};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use walkdir::WalkDir;

use super::Repository;
use crate::adapters::files;
use crate::error::{Context, Result};

/// The lock files that can stand in a team's way, if no git is at work in the repository or the `workspaces`.
pub fn stale_locks(repository: &Repository, workspaces: &[&Path]) -> Result<Vec<PathBuf>> {
    let walk = |folder: &str, depth: usize| WalkDir::new(repository.common.join(folder)).max_depth(depth);
    let below = [walk("refs", usize::MAX), walk("worktrees", 2)].into_iter().flatten().flatten();
    let shared = ["config.lock", "packed-refs.lock", "packed-refs.new"].map(|name| repository.common.join(name));
    let locks = below.map(walkdir::DirEntry::into_path).filter(|path| path.extension() == Some("lock".as_ref()));
    let seen: Vec<_> =
        locks.chain(shared).filter(|path| path.is_file()).map(|path| (files::stamp(&path), path)).collect();
    if seen.is_empty() {
        return Ok(Vec::new());
    }
    let mut system = System::new().doing("list processes")?;
    let details = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let others = super::entry::folders(repository)?;
    let places = [&repository.root, &repository.common].into_iter().chain(&others).map(PathBuf::as_path);
    let places: Vec<_> = places.chain(workspaces.iter().copied()).collect();
    let gits = system.processes().values().filter(|process| process.name().as_encoded_bytes().starts_with(b"git"));
    if gits.filter_map(sysinfo::Process::cwd).any(|folder| places.iter().any(|place| folder.starts_with(place))) {
        return Ok(Vec::new());
    }
    // A git that ended while we looked has taken its lock along.
    Ok(seen.into_iter().filter(|(stamp, path)| files::stamp(path) == *stamp).map(|(_, path)| path).collect())
}

/// The branches under `folder/` that track no other and are checked out nowhere, each with its tip.
pub fn idle_branches(repository: &Repository, folder: &str) -> Result<Vec<(String, String)>> {
    let format = "--format=%(refname:lstrip=2) %(objectname) %(upstream) %(worktreepath)";
    let listed = repository.git().args(["for-each-ref", format, &format!("refs/heads/{folder}/")]).run()?;
    let idle = |line: &str| {
        let mut fields = line.splitn(4, ' ');
        let [name, tip, upstream, checkout] = [(); 4].map(|()| fields.next().unwrap_or_default());
        (upstream.is_empty() && !Path::new(checkout).exists()).then(|| (name.to_owned(), tip.to_owned()))
    };
    Ok(listed.lines().filter_map(idle).collect())
}
