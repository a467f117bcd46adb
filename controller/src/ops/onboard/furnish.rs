//! Putting an archetype's `team/` files and the mission into a new workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::OnboardRequest;
use crate::adapters::package::{self, Package, PackageFile};
use crate::adapters::workspace::{Workspace, paths};
use crate::error::Result;
use crate::formats::manifest::{Role, WorkspaceRecord};
use crate::formats::registry::Team;
use crate::formats::value::{format_time, pretty};
use crate::ops::Federation;

/// In a folder of ours, this hides the folder from git and touches no rule of the user's.
const IGNORE_ALL: &str = "*\n";

/// Where a file of `team/` goes besides `.squad/archetype/`, if anywhere.
pub(crate) fn installed_path(file: &Path) -> Option<PathBuf> {
    if let Ok(seed) = file.strip_prefix("seed") {
        return (!seed.as_os_str().is_empty() && !seed.starts_with(".git")).then(|| seed.to_owned());
    }
    if let Ok(skill) = file.strip_prefix("skills") {
        // Agents find a skill only as SKILL.md in a folder of its own.
        let flat = skill.components().count() == 1;
        let skill =
            if flat { Path::new(skill.to_str()?.strip_suffix(".md")?).join("SKILL.md") } else { skill.to_owned() };
        return Some(Path::new(paths::SKILLS).join(skill));
    }
    let in_usual_folder = ["", "hooks", "templates"].iter().any(|folder| file.parent() == Some(Path::new(folder)));
    let mut known = paths::CLEANUP_HOOKS.iter().chain([&paths::PROMPT]).map(Path::new);
    known.find(|path| in_usual_folder && path.file_name() == file.file_name()).map(Path::to_owned)
}

pub(crate) fn put(workspace: &Workspace, path: &Path, file: &PackageFile) -> Result<()> {
    match &file.bytes {
        Some(bytes) => workspace.write_with_mode(path, bytes, if file.executable { 0o777 } else { 0o666 }),
        None => workspace.create_folder(path),
    }
}

/// The folder of the skill that `path` belongs to.
fn skill_folder(path: &Path) -> Option<PathBuf> {
    Some(Path::new(paths::SKILLS).join(path.strip_prefix(paths::SKILLS).ok()?.components().next()?))
}

/// A manifest may give a path as the workspace sees it, or as the plugin does.
fn workspace_path(workspace: &Workspace, named: &str) -> String {
    let copied = format!("{}/{}", paths::ARCHETYPE, named.strip_prefix("team/").unwrap_or(named));
    let hook = format!("{}/hooks/{}", paths::ARCHETYPE, named.rsplit('/').next().unwrap_or(named));
    [named, &copied, &hook].into_iter().find(|path| workspace.has(path)).unwrap_or(named).to_owned()
}

impl Federation {
    /// Nothing that the workspace has already is overwritten, and nothing of `meta/` is copied.
    pub(crate) fn furnish(
        &self,
        team: &Team,
        workspace: &Workspace,
        package: &Package,
        request: &OnboardRequest,
    ) -> Result<()> {
        let files = package.source.files(package::TEAM)?;
        let installs: Vec<_> = files.iter().filter_map(|file| Some((installed_path(&file.path)?, file))).collect();
        let skills = installs.iter().filter_map(|(path, _)| skill_folder(path));
        let new_skills: BTreeSet<_> = skills.filter(|folder| !workspace.has(folder)).collect();
        for file in &files {
            put(workspace, &Path::new(paths::ARCHETYPE).join(&file.path), file)?;
        }
        for (path, file) in installs {
            if !workspace.has(&path) && skill_folder(&path).is_none_or(|folder| new_skills.contains(&folder)) {
                put(workspace, &path, file)?;
            }
        }
        let learnings = (!workspace.has(paths::LEARNINGS_FOLDER)).then(|| PathBuf::from(paths::LEARNINGS_FOLDER));
        for folder in new_skills.iter().chain(&learnings) {
            workspace.write(folder.join(".gitignore"), IGNORE_ALL)?;
        }
        [paths::INBOX, paths::OUTBOX].iter().try_for_each(|folder| workspace.create_folder(folder))?;
        write_record(workspace, package)?;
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

pub(crate) fn write_record(workspace: &Workspace, package: &Package) -> Result<()> {
    let manifest = &package.manifest;
    let [schema, hook] = [&manifest.deliverable_schema, &manifest.cleanup_hook]
        .map(|named| Some(workspace_path(workspace, named.as_ref()?)));
    let record = WorkspaceRecord {
        archetype: &package.name,
        version: manifest.version.as_deref(),
        installed_at: format_time(Timestamp::now()),
        playbook_skill: manifest.playbook_skill.as_deref(),
        deliverable_schema: schema.as_deref(),
        cleanup_hook: hook.as_deref(),
        states: manifest.states.as_ref(),
    };
    workspace.write(paths::MANIFEST, pretty(&serde_json::json!(record)))
}
