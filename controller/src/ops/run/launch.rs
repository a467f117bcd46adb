//! Choosing a run's prompt and starting it.

use std::path::PathBuf;

use serde::Serialize;

use super::supervise::Order;
use crate::adapters::files::{self, MEGABYTE};
use crate::adapters::journal::{Actor, Run};
use crate::adapters::workspace::{Workspace, paths};
use crate::error::{Error, Result};
use crate::formats::config;
use crate::formats::registry::{Team, TeamStatus};
use crate::formats::signal::Mailbox;
use crate::formats::value::decode;
use crate::ops::pins::workspace_manifest;
use crate::ops::report::{StatusReport, enter};
use crate::ops::{Failure, Federation, Reset};
use crate::rules::lifecycle::Position;
use crate::rules::prompt::{self, Briefing, PromptSource, RunType};

const PROMPT_LIMIT: u64 = 4 * MEGABYTE;

/// How to launch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// Reset the team first.
    pub reset: bool,
    /// Reset even if ignored files are too large for the snapshot.
    pub force: bool,
    /// Ask for this one playbook step.
    pub step: Option<String>,
    /// The prompt itself.
    pub prompt: Option<String>,
    /// A file that holds the prompt.
    pub prompt_file: Option<PathBuf>,
    /// The name of the agent that does the run.
    pub agent: Option<String>,
    /// Run under `sh -c` in the workspace, in place of the configured command.
    pub agent_command: Option<String>,
    /// In place of the setting `maxConcurrentRuns`.
    pub max_concurrent: Option<usize>,
    /// Only work out the prompt.
    pub dry_run: bool,
}

/// A run that was started or queued, or in a dry run would be.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Launched {
    /// The team.
    pub name: String,
    /// First run, refresh or reset.
    pub run_type: RunType,
    /// Which tier gave the prompt.
    pub prompt_source: PromptSource,
    /// The prompt, with the protocol appended.
    pub prompt: String,
    /// The reset that came first.
    pub reset: Option<Reset>,
    /// None in a dry run.
    pub run: Option<Run>,
}

/// The result of launching many teams. One team's failure does not stop the others.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Launch {
    /// The teams that were launched.
    pub teams: Vec<Launched>,
    /// Teams that were not asked for by name, and are paused or running already.
    pub skipped: Vec<String>,
    /// The rest.
    pub failures: Vec<Failure>,
}

impl Federation {
    /// Starts a run, or queues it if the cap on concurrent runs is reached.
    pub fn launch(&self, name: &str, options: &LaunchOptions) -> Result<Launched> {
        let _lock = self.lock_team(name)?;
        self.launch_locked(&self.live_team(name)?, options, Actor::Operator)
    }

    /// Launches the named teams, or with None every active team that has no run. `progress` hears each result.
    pub fn launch_all(
        &self,
        names: Option<&[String]>,
        options: &LaunchOptions,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Launch> {
        let mut result = Launch::default();
        let mut chosen = names.unwrap_or_default().to_vec();
        if names.is_none() {
            let roster = self.roster()?;
            result.failures.extend(roster.broken.iter().map(|entry| Failure::new(&entry.name, entry.error.clone())));
            for team in roster.live() {
                let occupied = team.status == TeamStatus::Paused || self.live_run(team)?.is_some();
                if occupied { &mut result.skipped } else { &mut chosen }.push(team.name.to_string());
            }
        }
        for (index, name) in chosen.iter().enumerate() {
            match self.launch(name, options) {
                Ok(launched) => result.teams.push(launched),
                Err(error) => result.failures.push(Failure::new(name, error)),
            }
            progress(index + 1, chosen.len());
        }
        Ok(result)
    }

    pub(crate) fn launch_locked(&self, team: &Team, options: &LaunchOptions, actor: Actor) -> Result<Launched> {
        let name = &team.name;
        if team.status == TeamStatus::Paused {
            return Err(Error::refused(format!("team {name} is paused"))
                .with_hint(format!("run `metasquad resume {name}` first")));
        }
        let verified = self.verify_branch(team)?;
        let workspace = &verified.files;
        let observed = self.observe(team, workspace, None)?;
        let (run_type, position) = if options.reset {
            (RunType::Reset, Position::default())
        } else if observed.phase().is_terminal() {
            (RunType::Refresh, observed.lifecycle.reopened())
        } else if observed.record.position.state.is_some() || observed.issue().is_some() {
            (RunType::Refresh, observed.record.position.clone())
        } else {
            (RunType::FirstRun, Position::default())
        };
        // Everything that can refuse the launch comes before the reset.
        let (prompt_source, text) = choose_prompt(workspace, options, run_type)?;
        let playbook = workspace_manifest(workspace)?.playbook_skill;
        let mut reset = None;
        let command = (!options.dry_run).then(|| self.agent_command(team, options)).transpose()?;
        if command.is_some() {
            self.refuse_if_running(team)?;
            self.adopt(team, &verified)?;
            reset = options.reset.then(|| self.reset_locked(team, actor, options.force)).transpose()?;
            self.reopen_if_finished(team, workspace, actor)?;
        }
        let briefing = Briefing {
            team: name.as_str(),
            run_type,
            playbook: playbook.as_deref().unwrap_or(&self.config.playbook_skill),
            step: options.step.as_deref(),
            lifecycle: &observed.lifecycle,
            position: &position,
            pending_signals: self
                .signal_reader(team)?
                .read(workspace, Mailbox::Inbox, true, usize::MAX, &mut Vec::new())
                .len(),
        };
        let prompt = briefing.prompt(prompt_source, &text);
        let order = |command| Order {
            team: team.clone(),
            command,
            prompt: prompt.clone(),
            run_type: run_type.name().into(),
            step: options.step.clone(),
            agent: options.agent.clone(),
            max_concurrent: options.max_concurrent.unwrap_or(self.config.max_concurrent_runs).max(1),
            actor,
        };
        let run = command.map(|command| self.start_supervisor(&order(command))).transpose()?;
        Ok(Launched { name: name.to_string(), run_type, prompt_source, prompt, reset, run })
    }

    fn agent_command(&self, team: &Team, options: &LaunchOptions) -> Result<String> {
        let configured = || self.config.agent_command_for(team.name.as_str());
        options.agent_command.as_deref().or_else(configured).map(str::to_owned).ok_or_else(|| {
            let unset = Error::refused(format!("no agent command is set for team {}", team.name));
            unset.with_hint(format!("pass --agent-command CMD, or set agentCommand in {}", config::FILE))
        })
    }

    /// A launch is the one way out of a terminal state besides a reset.
    fn reopen_if_finished(&self, team: &Team, workspace: &Workspace, actor: Actor) -> Result<()> {
        self.journal.write(|tables| {
            let mut observed = self.observe_in(tables, team, workspace)?;
            if !observed.phase().is_terminal() {
                return Ok(());
            }
            let report = StatusReport { step: Some("launched again".into()), ..StatusReport::default() };
            let position = observed.lifecycle.reopened();
            enter(tables, team, workspace, &mut observed, position, &report, actor)
        })
    }
}

/// The first of the four tiers that has a prompt.
fn choose_prompt(workspace: &Workspace, options: &LaunchOptions, run_type: RunType) -> Result<(PromptSource, String)> {
    let text = |bytes: &[u8]| decode(bytes).map(str::to_owned);
    if let Some(prompt) = &options.prompt {
        return Ok((PromptSource::Flag, prompt.clone()));
    }
    if let Some(path) = &options.prompt_file {
        return Ok((
            PromptSource::File,
            text(&files::read_required(path, PROMPT_LIMIT)?).map_err(|error| error.about(path.display()))?,
        ));
    }
    let kind = run_type.name().trim_end_matches("-run");
    for path in [paths::PROMPT, &format!("{}/templates/launch-prompt-{kind}.md", paths::ARCHETYPE)] {
        if let Some(template) = workspace.parse(path, text)?.filter(|template| !template.trim().is_empty()) {
            return Ok((PromptSource::Template, template));
        }
    }
    Ok((PromptSource::Fallback, prompt::FALLBACK.to_owned()))
}
