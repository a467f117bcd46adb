//! Keeping a copy of a skill current, unless someone has edited it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::is_skill_file;
use crate::adapters::files::{self, MEGABYTE};
use crate::adapters::package::PackageFile;
use crate::adapters::workspace::Workspace;
use crate::error::{Error, Result};
use crate::ops::supply::{self, digest_at};

/// Of a workspace's record, in a folder that git overlooks and no reset clears.
const RECORD: &str = ".squad/archetype/.skills.json";

/// What became of one copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SkillChange {
    /// It is new there.
    Added,
    /// It was brought up to date.
    Updated,
    /// It was up to date.
    Current,
    /// Someone has edited it there, or had a skill of that id first, so it was left whole.
    Edited,
}

/// The digest that each copied file had when we wrote it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Copies(BTreeMap<PathBuf, String>);

/// One copy to make.
pub(crate) struct Copy<'a> {
    pub folder: &'a Path,
    pub files: &'a [PackageFile],
    /// Whether a new folder is kept out of git.
    pub hidden: bool,
    /// The content that a file had before anyone there could edit it.
    pub inherited: &'a dyn Fn(&Path) -> Option<Vec<u8>>,
    pub dry_run: bool,
}

impl Copies {
    pub fn parse(bytes: Option<Vec<u8>>) -> Result<Self> {
        bytes.map_or(Ok(Self::default()), |bytes| serde_json::from_slice(&bytes).map_err(Error::invalid))
    }

    pub fn of(workspace: &Workspace) -> Result<Self> {
        Self::parse(workspace.read(RECORD, 64 * MEGABYTE)?.map(|content| content.bytes))
            .map_err(|error| error.about(RECORD))
    }

    pub fn to_text(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::failed)
    }

    pub fn save_in(&self, workspace: &Workspace) -> Result<()> {
        workspace.write(RECORD, self.to_text()?)
    }

    /// Copies a skill that nobody there can have inherited, and keeps it out of git.
    pub fn put(&mut self, workspace: &Workspace, folder: &Path, files: &[PackageFile]) -> Result<SkillChange> {
        self.update(workspace, &Copy { folder, files, hidden: true, inherited: &|_| None, dry_run: false })
    }

    /// Changes all of the skill or none of it. After a kill half-way, doing it again finishes it.
    pub fn update(&mut self, workspace: &Workspace, copy: &Copy<'_>) -> Result<SkillChange> {
        let is_content = |file: &&PackageFile| {
            file.bytes.is_some() && file.path != Path::new(".gitignore") && !file.path.iter().any(|part| part == ".git")
        };
        let wanted: BTreeMap<_, _> =
            copy.files.iter().filter(is_content).map(|file| (copy.folder.join(&file.path), file)).collect();
        let earlier = self
            .0
            .range(copy.folder.to_owned()..)
            .map(|(path, _)| path)
            .take_while(|path| path.starts_with(copy.folder));
        let paths: BTreeSet<_> = earlier.chain(wanted.keys()).cloned().collect();
        let digest = |path: &PathBuf| wanted.get(path).map(|file| files::digest(&file.bytes));
        let present: Vec<_> = paths.iter().map(|path| (path, digest_at(workspace, path))).collect();
        let is_new = present.iter().all(|(_, current)| current.is_none());
        let mut stale: Vec<_> = present.into_iter().filter(|(path, current)| *current != digest(path)).collect();
        let is_edited = |(path, current): &(&PathBuf, Option<String>)| {
            current.is_some()
                && self.0.get(*path) != current.as_ref()
                && (copy.inherited)(path).map(|bytes| files::digest([bytes])) != *current
        };
        if stale.iter().any(is_edited) {
            return Ok(SkillChange::Edited);
        }
        let change = if is_new {
            SkillChange::Added
        } else if stale.is_empty() {
            SkillChange::Current
        } else {
            SkillChange::Updated
        };
        if copy.dry_run {
            return Ok(change);
        }
        if copy.hidden {
            supply::hide_if_new(workspace, copy.folder)?;
        }
        stale.sort_by_key(|(path, _)| is_skill_file(path));
        for (path, _) in stale {
            wanted
                .get(path)
                .map_or_else(|| workspace.remove(path), |file| file.at(path.clone()).write_in(workspace))?;
        }
        for path in &paths {
            match digest(path) {
                Some(digest) => self.0.insert(path.clone(), digest),
                None => self.0.remove(path),
            };
        }
        Ok(change)
    }
}
