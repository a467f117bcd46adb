//! Notes on steps that have begun and that leave no other trace of it, so that a killed one can be finished.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Federation;
use crate::adapters::files::{self, MEGABYTE};
use crate::error::{Context, Error, Result};
use crate::formats::registry::Team;

#[derive(Serialize, Deserialize)]
pub(super) struct UnfinishedRestore {
    pub generation: u64,
    /// None to start from the branch and the archetype.
    pub snapshot: Option<String>,
    /// Whether the workspace is being made anew, so that whatever is there may be half of one.
    pub rebuilding: bool,
}

pub(super) fn read<T: DeserializeOwned>(note: &Path) -> Result<Option<T>> {
    files::read(note, MEGABYTE)?.map(|bytes| serde_json::from_slice(&bytes).at("read", note)).transpose()
}

pub(super) fn write(note: &Path, content: &impl Serialize) -> Result<()> {
    files::write(note, serde_json::to_vec(content).at("write", note)?)
}

impl Federation {
    pub(super) fn unfinished_restore(&self, team: &Team) -> Result<Option<UnfinishedRestore>> {
        let noted = read::<UnfinishedRestore>(&self.layout.unfinished_restore(&team.name))?;
        Ok(noted.filter(|noted| noted.generation == team.generation()))
    }

    pub(super) fn begin_restore(&self, team: &Team, snapshot: Option<&str>, rebuilding: bool) -> Result<()> {
        let note = UnfinishedRestore { generation: team.generation(), snapshot: snapshot.map(Into::into), rebuilding };
        write(&self.layout.unfinished_restore(&team.name), &note)
    }

    pub(super) fn end_restore(&self, team: &Team) -> Result<()> {
        files::remove(&self.layout.unfinished_restore(&team.name))
    }

    /// Finishing the restore would replace whatever an agent did meanwhile.
    pub(super) fn refuse_if_half_restored(&self, team: &Team) -> Result<()> {
        let name = &team.name;
        self.unfinished_restore(team)?.map_or(Ok(()), |_| {
            Err(Error::refused(format!("team {name} is half restored"))
                .with_hint(format!("`metasquad restore {name}` finishes that")))
        })
    }
}
