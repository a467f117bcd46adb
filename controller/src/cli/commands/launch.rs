//! `launch`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::here;
use super::upkeep::describe_reset;
use crate::cli::Exit;
use crate::cli::output::Output;
use crate::cli::text::{count, word};
use crate::error::{Error, Result};
use crate::ops::{self, Failure, Federation, LaunchOptions, Launched};
use crate::{Run, RunState};

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).args(["names", "teams", "all"])))]
pub struct Launch {
    /// The teams to launch
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[arg(long, alias = "team", value_delimiter = ',', hide = true)]
    teams: Vec<String>,
    /// Every active team that has no run
    #[arg(long)]
    all: bool,
    /// Reset each team first
    #[arg(long)]
    reset: bool,
    /// Reset even if ignored files are too large for the snapshot
    #[arg(long, requires = "reset")]
    force: bool,
    /// Ask for this one playbook step
    #[arg(long)]
    step: Option<String>,
    /// The prompt, in place of the archetype's
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A file that holds the prompt
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// The name of the agent that does the run
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Run this under `sh -c` in the workspace, with the prompt on stdin and in $METASQUAD_PROMPT_FILE
    #[arg(long, value_name = "CMD")]
    agent_command: Option<String>,
    /// Queue runs beyond this many [default: the setting maxConcurrentRuns]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    max_concurrent: Option<u16>,
    /// Return when the runs have ended, and fail if an agent did
    #[arg(long)]
    wait: bool,
    /// Only print the prompts
    #[arg(long)]
    dry_run: bool,
}

impl Launch {
    pub fn run(self, output: &Output) -> Result<Exit> {
        let federation = here()?;
        let names = [self.names, self.teams].concat();
        let options = LaunchOptions {
            reset: self.reset,
            force: self.force,
            step: self.step,
            prompt: self.prompt,
            prompt_file: self.prompt_file,
            agent: self.agent,
            agent_command: self.agent_command,
            max_concurrent: self.max_concurrent.map(usize::from),
            dry_run: self.dry_run,
        };
        let bar = output.progress("Launching", names.len());
        let progress = |done: usize, total: usize| {
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            })
        };
        let mut result = federation.launch_all((!self.all).then_some(&names), &options, &progress)?;
        drop(bar);
        output.failures(&result.failures);
        if self.wait {
            wait(&federation, &mut result, output)?;
        }
        if !result.skipped.is_empty() {
            output.note(&format!("left {} alone, paused or running already", count(result.skipped.len(), "team")));
        }
        output.result(&result, || result.teams.iter().map(describe).collect())?;
        Ok(Exit::done_if(result.failures.is_empty()))
    }
}

fn wait(federation: &Federation, result: &mut ops::Launch, output: &Output) -> Result<()> {
    let bar = output.progress("Waiting", result.teams.len());
    let mut failures = Vec::new();
    for run in result.teams.iter_mut().filter_map(|team| team.run.as_mut()) {
        *run = federation.wait(run)?;
        if (run.state, run.exit_code) != (RunState::Exited, Some(0)) {
            let error =
                Error::failed(describe_run(run)).with_hint(format!("`metasquad logs {}` shows its output", run.team));
            failures.push(Failure { name: run.team.clone(), error });
        }
        bar.inc(1);
    }
    drop(bar);
    output.failures(&failures);
    result.failures.extend(failures);
    Ok(())
}

fn describe_run(run: &Run) -> String {
    match (run.state, run.exit_code) {
        (RunState::Exited, Some(code)) => format!("run {} exited with code {code}", run.id),
        (state, _) => format!("run {} is {}", run.id, state.name()),
    }
}

fn describe(team: &Launched) -> String {
    let Launched { name, prompt, .. } = team;
    let (run_type, source) = (team.run_type.name(), word(team.prompt_source));
    let reset = team.reset.as_ref().map(describe_reset).unwrap_or_default();
    match &team.run {
        Some(run) => format!("{reset}Launched {name} ({run_type}): {}.\n", describe_run(run)),
        None => format!("=== {name}: {run_type}, prompt from {source} ===\n{prompt}\n"),
    }
}
