//! Putting an archetype's files and the mission into a new workspace.

use super::OnboardRequest;
use crate::adapters::package::Package;
use crate::adapters::workspace::{Workspace, paths};
use crate::error::Result;
use crate::formats::manifest::Role;
use crate::formats::registry::Team;
use crate::ops::{Federation, supply};

impl Federation {
    /// Nothing that the workspace has already is overwritten, and nothing of `meta/` is copied.
    pub(crate) fn furnish(
        &self,
        team: &Team,
        workspace: &Workspace,
        package: &Package,
        request: &OnboardRequest,
    ) -> Result<()> {
        supply::start(workspace, package)?;
        if !workspace.has(paths::LEARNINGS_FOLDER) {
            supply::hider(paths::LEARNINGS_FOLDER.as_ref()).write_in(workspace)?;
        }
        [paths::INBOX, paths::OUTBOX].iter().try_for_each(|folder| workspace.create_folder(folder))?;
        if !workspace.has(paths::MISSION) || request.description.is_some() {
            workspace.write(paths::MISSION, self.mission(team, package, request))?;
        }
        self.point_to_root(team, workspace)
    }

    fn mission(&self, team: &Team, package: &Package, request: &OnboardRequest) -> String {
        let mission = request.description.as_deref().unwrap_or("None was given. Look for directives in your inbox.");
        let describe = |role: &Role| {
            role.title.as_ref().map_or_else(|| role.role.clone(), |title| format!("{} ({title})", role.role))
        };
        let roles = if request.roles.is_empty() {
            package.manifest.default_team.iter().map(describe).collect()
        } else {
            request.roles.clone()
        };
        let facts = [
            ("Archetype", Some(package.short_name().to_owned())),
            ("Kind of work", package.manifest.description.clone()),
            ("Branch", team.branch().zip(team.base_branch()).map(|(branch, base)| format!("{branch}, from {base}"))),
            ("Roles", (!roles.is_empty()).then(|| roles.join(", "))),
            ("Agents take their names from", request.universe.clone()),
            ("Federation", self.config.description.clone()),
        ];
        let facts: String =
            facts.into_iter().filter_map(|(label, fact)| Some(format!("- {label}: {}\n", fact?))).collect();
        format!("# Team {}\n\n## Mission\n\n{}\n\n## Context\n\n{facts}", team.name, mission.trim())
    }
}
