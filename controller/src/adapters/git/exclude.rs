//! Keeping the controller's files out of every diff, without editing a tracked file.

use std::path::{Path, PathBuf};

use super::{Git, Repository};
use crate::adapters::files::{self, MEGABYTE};
use crate::error::Result;

const HEADING: &str = "# metasquad";

/// Adds the missing `patterns` to `info/exclude`, which all worktrees share.
pub fn ensure(repository: &Repository, patterns: &[String]) -> Result<()> {
    let path = repository.common.join("info/exclude");
    let mut content = files::read(&path, 16 * MEGABYTE)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&content).into_owned();
    let missing = |wanted: &&str| !text.lines().any(|line| line == *wanted);
    let additions: Vec<&str> =
        [HEADING].into_iter().chain(patterns.iter().map(String::as_str)).filter(missing).collect();
    if additions.is_empty() {
        return Ok(());
    }
    if !content.is_empty() && !content.ends_with(b"\n") {
        content.push(b'\n');
    }
    content.extend((additions.join("\n") + "\n").bytes());
    files::write(&path, content)
}

/// A pattern for exactly the folder at `relative`.
pub fn folder_pattern(relative: &Path) -> String {
    let escape = |letter: char| matches!(letter, '*' | '?' | '[' | '\\').then_some('\\').into_iter().chain([letter]);
    format!("/{}/", relative.to_string_lossy().chars().flat_map(escape).collect::<String>())
}

/// Exclusions do not apply to tracked files. This makes one worktree overlook changes to those under `paths`.
pub fn overlook_tracked(worktree: &Path, paths: &[&str]) -> Result<Vec<PathBuf>> {
    let tracked = Git::at(worktree).args(["ls-files", "-z", "--"]).args(paths).paths()?;
    if !tracked.is_empty() {
        Git::at(worktree).args(["update-index", "--skip-worktree", "-z", "--stdin"]).input_paths(&tracked)?.run()?;
    }
    Ok(tracked)
}
