//! Keeping two copies of a worktree alike: what travels between them, and taking in the other's changes.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repository;
use super::command::{path, records};
use super::snapshot::Capture;
use crate::error::{Context, Result};

/// What each changed path has become: its mode and object, or with a mode of 0 nothing.
pub type Changes = BTreeMap<PathBuf, (u32, git2::Oid)>;

pub fn changes(repository: &Repository, from: &str, to: &str) -> Result<Changes> {
    let opened = repository.open()?;
    let compare = || {
        let [from, to] = [from, to].map(|tree| opened.revparse_single(tree)?.peel_to_tree());
        let mut options = git2::DiffOptions::new();
        let diff = opened.diff_tree_to_tree(Some(&from?), Some(&to?), Some(options.include_typechange(true)))?;
        let entry = |file: git2::DiffFile<'_>| Some((file.path()?.to_owned(), (file.mode().into(), file.id())));
        Ok::<_, git2::Error>(diff.deltas().filter_map(|delta| entry(delta.new_file())).collect())
    };
    compare().doing("compare two checkpoints")
}

/// Whether `others` does something else to the same path, or to a file in place of its folder, or the reverse.
pub fn clashes(path: &Path, change: &(u32, git2::Oid), others: &Changes) -> bool {
    let is_file = |entry: &(u32, git2::Oid)| entry.0 != 0;
    let above = path.ancestors().skip(1).filter_map(|folder| others.get(folder));
    let below = others.range(path.to_owned()..).take_while(|(other, _)| other.starts_with(path));
    others.get(path).is_some_and(|other| other != change)
        || (is_file(change)
            && above.chain(below.filter(|(other, _)| *other != path).map(|(_, entry)| entry)).any(is_file))
}

impl Capture<'_> {
    /// Adds what lies under `roots` whatever git's rules say, and what lies where any of the `trees` has a file.
    /// New files that are `private` are taken out, and count as ignored.
    pub fn carry(&mut self, roots: &[String], trees: &[&str], private: impl Fn(&Path) -> bool) -> Result<()> {
        let listed = self.git().args(["--literal-pathspecs", "ls-files", "-z", "-t", "--"]).args(roots).output(&[0])?;
        let mut wanted: Vec<_> =
            records(&listed.stdout).filter_map(|entry| entry.strip_prefix(b"S ")).map(path).collect();
        self.update_index("--no-skip-worktree", &wanted)?;
        let withheld: Vec<_> = self.untracked.iter().filter(|path| private(path)).cloned().collect();
        self.update_index("--force-remove", &withheld)?;
        self.ignored.extend(withheld);
        let top = self.folder.canonicalize().at("find", self.folder)?;
        let mut found: Vec<_> = roots.iter().flat_map(|root| files_under(&top, root)).collect();
        found.retain(|path| !private(path));
        for tree in trees {
            let absent_here =
                changes(self.repository, &self.tree, tree)?.into_iter().filter(|(_, (mode, _))| *mode != 0);
            found.extend(absent_here.map(|(path, _)| path));
        }
        wanted.extend(found.into_iter().filter(|path| is_storable(&top.join(path))));
        self.add(&wanted)?;
        self.tree = self.git().arg("write-tree").run()?;
        Ok(())
    }

    fn update_index(&self, flag: &str, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git().args(["update-index", flag, "-z", "--stdin"]).input_paths(paths)?.run().map(drop)
    }

    /// The tree `base` with these changes.
    pub fn tree_with(&self, base: &str, changes: &Changes) -> Result<String> {
        let aside = || self.git().env("GIT_INDEX_FILE", self.scratch.path().join("merged"));
        let line = |(path, (mode, id)): (&PathBuf, &(u32, git2::Oid))| {
            [format!("{mode:o} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        aside().args(["read-tree", base]).run()?;
        let lines: Vec<_> = changes.iter().flat_map(line).collect();
        aside().args(["update-index", "--add", "--replace", "-z", "--index-info"]).input(&lines)?.run()?;
        aside().arg("write-tree").run()
    }

    /// Makes these changes on disk. It fails, and writes nothing, if one of the files has changed since the capture.
    pub fn apply(&mut self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let merged = self.tree_with(&self.tree, changes)?;
        self.git().args(["read-tree", "-m", "-u", "--no-recurse-submodules", &self.tree, &merged]).run()?;
        self.tree = merged;
        Ok(())
    }
}

/// The files and folders in `top` that stand where `changes` need the other kind. They may hold what git never saw.
pub fn obstacles(top: &Path, changes: &Changes) -> BTreeSet<PathBuf> {
    let is_dir = |path: &Path| top.join(path).symlink_metadata().ok().map(|found| found.is_dir());
    let files = changes.iter().filter(|(_, (mode, _))| ![0, u32::from(git2::FileMode::Commit)].contains(mode));
    let in_the_way = |path: &PathBuf| {
        let above = path.ancestors().skip(1).filter(|folder| is_dir(folder) == Some(false)).last();
        above.map(Path::to_owned).or_else(|| (is_dir(path) == Some(true)).then(|| path.clone()))
    };
    files.filter_map(|(path, _)| in_the_way(path)).collect()
}

/// What [`Capture::carry`] leaves under a `root` of `top`: nested repositories, and `private` files.
pub fn left_under(top: &Path, root: &str, private: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(top.join(root)).follow_root_links(false).into_iter().flatten();
    let left = walk.filter(|entry| match entry.file_type().is_dir() {
        true => entry.path().join(".git").exists(),
        false => private(entry.path()),
    });
    left.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned())).collect()
}

/// Relative to `top`, and without nested repositories.
fn files_under<'a>(top: &'a Path, root: &str) -> impl Iterator<Item = PathBuf> + use<'a> {
    let walk = walkdir::WalkDir::new(top.join(root)).follow_root_links(false).into_iter();
    let entries = walk.filter_entry(|entry| !entry.path().join(".git").exists()).flatten();
    entries.filter_map(move |entry| Some(entry.path().strip_prefix(top).ok()?.to_owned()))
}

/// Git holds files and links, and nothing that lies behind a link.
fn is_storable(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
        && path.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder))
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;

    use super::*;

    fn changed() -> impl Strategy<Value = Changes> {
        let entry = (0..3u32).prop_map(|mode| (mode, git2::Oid::ZERO_SHA1));
        btree_map("(a|a\\.|b)(/(a|b)){0,2}".prop_map(PathBuf::from), entry, 0..4)
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn changes_clash_exactly_when_they_cannot_both_hold(ours in changed(), theirs in changed()) {
            for (path, change) in &ours {
                let excludes = |(other, entry): (&PathBuf, &(u32, git2::Oid))| if other == path {
                    entry != change
                } else {
                    (other.starts_with(path) || path.starts_with(other)) && entry.0 != 0 && change.0 != 0
                };
                prop_assert_eq!(clashes(path, change, &theirs), theirs.iter().any(excludes));
            }
        }
    }
}
