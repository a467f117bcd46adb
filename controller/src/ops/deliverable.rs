//! Finding a team's deliverable and the schema that it must meet.

use serde::Serialize;

use super::Federation;
use super::pins::workspace_manifest;
use super::snapshot::Before;
use super::supply::find_named;
use crate::adapters::files::{self, MEGABYTE};
use crate::adapters::package::{self, inside};
use crate::adapters::workspace::{SMALL_FILE, Workspace};
use crate::error::{Error, Result};
use crate::formats::registry::{Team, TeamStatus};
use crate::formats::value::decode;

const DELIVERABLE_LIMIT: u64 = 64 * MEGABYTE;

/// Where a deliverable was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GatheredFrom {
    /// The team's workspace.
    Workspace,
    /// Its branch, since the workspace is gone.
    Branch,
    /// The snapshot taken when it retired, since it never committed the file.
    Snapshot,
}

pub(super) struct Deliverable {
    pub text: String,
    pub from: GatheredFrom,
    pub schema: Option<String>,
}

fn text(bytes: &[u8]) -> Result<String> {
    decode(bytes).map(str::to_owned)
}

fn missing_schema(path: &str) -> Error {
    Error::not_found(format!("the deliverable schema {path} does not exist"))
}

/// The schema that the workspace's manifest names.
pub(super) fn own_schema(workspace: &Workspace) -> Result<Option<String>> {
    let Some(path) = workspace_manifest(workspace)?.deliverable_schema else { return Ok(None) };
    workspace.parse(&path, text)?.map(Some).ok_or_else(|| missing_schema(&path))
}

impl Federation {
    /// The federation's schema for deliverables, or else the workspace's.
    pub(super) fn deliverable_schema(&self, workspace: &Workspace) -> Result<Option<String>> {
        self.shared_schema()?.map_or_else(|| own_schema(workspace), |schema| Ok(Some(schema)))
    }

    fn shared_schema(&self) -> Result<Option<String>> {
        let read = |path: &String| {
            text(&files::read_required(&self.root().join(path), SMALL_FILE)?).map_err(|error| error.about(path))
        };
        self.config.deliverable_schema.as_ref().map(read).transpose()
    }

    /// None if the team has none. While a workspace exists it alone counts, since a reset may have removed the file.
    pub(super) fn deliverable(&self, team: &Team) -> Result<Option<Deliverable>> {
        let name = &self.config.deliverable;
        let (path, text) = (inside(name)?, |bytes: &[u8]| text(bytes).map_err(|error| error.about(name)));
        if let Some(workspace) = Workspace::open(&team.location)?.filter(|_| team.status != TeamStatus::Retired) {
            let Some(content) = workspace.read(&path, DELIVERABLE_LIMIT)? else { return Ok(None) };
            let schema = self.deliverable_schema(&workspace)?;
            return Ok(Some(Deliverable { text: text(&content.bytes)?, from: GatheredFrom::Workspace, schema }));
        }
        let snapshots = self.snapshots(team.name.as_str())?;
        let last = snapshots
            .into_iter()
            .rfind(|last| last.before == Before::Retire.name() && last.generation == team.generation());
        let branch = team.branch().map(|branch| (GatheredFrom::Branch, format!("refs/heads/{branch}")));
        for (from, revision) in branch.into_iter().chain(last.map(|last| (GatheredFrom::Snapshot, last.reference))) {
            if let Some(bytes) = self.repository.file_at(&revision, &path, DELIVERABLE_LIMIT)? {
                let schema = self
                    .shared_schema()?
                    .map_or_else(|| self.archetype_schema(team, &revision), |schema| Ok(Some(schema)))?;
                return Ok(Some(Deliverable { text: text(&bytes)?, from, schema }));
            }
        }
        Ok(None)
    }

    /// The schema that the team's archetype names: its own file, or else the repository's at `revision`.
    fn archetype_schema(&self, team: &Team, revision: &str) -> Result<Option<String>> {
        let Some(archetype) = self.catalog.of_team(team)? else { return Ok(None) };
        let Some(named) = &archetype.package.manifest.deliverable_schema else { return Ok(None) };
        let bytes = match find_named(&archetype.package.source.files(package::TEAM)?, named) {
            Some((_, file)) => file.bytes.as_deref().map(<[u8]>::to_vec),
            None => self.repository.file_at(revision, &inside(named)?, SMALL_FILE)?,
        };
        text(&bytes.ok_or_else(|| missing_schema(named))?).map(Some).map_err(|error| error.about(named))
    }
}
