//! `federate.config.json`: all of a federation's settings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::schema::{Schema, schema};
use crate::error::Result;
use crate::rules::name::short_archetype_name;

pub(crate) static SCHEMA: Schema = schema!("config");

/// The file's name, in the federation's root.
pub const FILE: &str = "federate.config.json";

/// A federation's settings. `docs/settings.md` explains each.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Config {
    /// What the federation is for.
    pub description: Option<String>,
    /// Its name.
    pub federation_name: Option<String>,
    /// The playbook of a team whose archetype names none.
    pub playbook_skill: String,
    /// The file that a team delivers.
    pub deliverable: String,
    /// A schema for deliverables, which wins over an archetype's.
    pub deliverable_schema: Option<String>,
    /// A script that imports each gathered deliverable.
    pub import_hook: Option<String>,
    /// The shell command that starts an agent.
    pub agent_command: Option<String>,
    /// How many agents may run at once. Further runs queue.
    pub max_concurrent_runs: usize,
    stop_grace_seconds: f64,
    hook_timeout_seconds: f64,
    /// What snapshots leave out.
    pub snapshots: SnapshotSettings,
    /// What a component may use.
    pub plugins: PluginLimits,
    archetypes: BTreeMap<String, Overrides>,
    teams: BTreeMap<String, Overrides>,
}

/// What snapshots leave out.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SnapshotSettings {
    /// Names of ignored folders that a build can make again.
    pub caches: Vec<String>,
    /// The most that a snapshot keeps of other ignored files.
    pub max_ignored_megabytes: u64,
}

/// What a component may use in one check of one team.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginLimits {
    /// Time for all three calls.
    pub timeout_milliseconds: u64,
    /// Linear memory.
    pub memory_megabytes: usize,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overrides {
    agent_command: Option<String>,
    settings: Map<String, Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            description: None,
            federation_name: None,
            playbook_skill: "domain-playbook".into(),
            deliverable: "deliverable.json".into(),
            deliverable_schema: None,
            import_hook: None,
            agent_command: None,
            max_concurrent_runs: 16,
            stop_grace_seconds: 5.0,
            hook_timeout_seconds: 120.0,
            snapshots: SnapshotSettings::default(),
            plugins: PluginLimits::default(),
            archetypes: BTreeMap::new(),
            teams: BTreeMap::new(),
        }
    }
}

impl Default for SnapshotSettings {
    fn default() -> Self {
        let caches = ["node_modules", "target", ".venv", "__pycache__", ".gradle", ".next", ".cache", ".tox"];
        Self { caches: caches.map(str::to_owned).into(), max_ignored_megabytes: 512 }
    }
}

impl Default for PluginLimits {
    fn default() -> Self {
        Self { timeout_milliseconds: 2000, memory_megabytes: 64 }
    }
}

impl Config {
    /// Reads the file's bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        SCHEMA.read(bytes)
    }

    /// How long a stopped agent has between TERM and KILL.
    pub fn stop_grace(&self) -> Duration {
        Duration::from_secs_f64(self.stop_grace_seconds)
    }

    /// How long a hook may run.
    pub fn hook_timeout(&self) -> Duration {
        Duration::from_secs_f64(self.hook_timeout_seconds)
    }

    /// The team's own agent command, or else the federation's.
    pub fn agent_command_for(&self, team: &str) -> Option<&str> {
        self.teams.get(team).and_then(|own| own.agent_command.as_deref()).or(self.agent_command.as_deref())
    }

    /// A component's settings: `defaults`, under those for the archetype, under those for the team.
    pub(crate) fn settings_for(
        &self,
        team: &str,
        archetype: &str,
        defaults: &Map<String, Value>,
    ) -> Map<String, Value> {
        let short = short_archetype_name(archetype);
        let for_archetype = self.archetypes.iter().find(|(name, _)| short_archetype_name(name) == short);
        let mut settings = defaults.clone();
        for overrides in for_archetype.map(|(_, overrides)| overrides).into_iter().chain(self.teams.get(team)) {
            settings.extend(overrides.settings.clone());
        }
        settings
    }
}
