//! One file for each group of commands: its flags, and how it prints.

mod aggregate;
mod archetype;
mod demo;
mod init;
mod launch;
mod monitor;
mod onboard;
mod records;
mod recover;
mod report;
mod signals;
mod upkeep;

use clap::Subcommand;

use super::Exit;
use super::output::Output;
use crate::error::Result;
use crate::ops::{Federation, SUPERVISE_COMMAND};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Set up a federation in this repository; safe to repeat
    #[command(alias = "setup", after_help = "Example:\n  metasquad init --agent-command 'claude -p'")]
    Init(init::Init),
    /// Create a team, or many from a list
    #[command(
        after_help = "Examples:\n  metasquad onboard payments --archetype coding --description 'Add refunds'\n  metasquad onboard --from teams.json"
    )]
    Onboard(onboard::Onboard),
    /// Start teams' agents
    #[command(after_help = "Examples:\n  metasquad launch --all\n  metasquad launch payments --reset --wait")]
    Launch(launch::Launch),
    /// Show every team's state and health
    #[command(after_help = "Examples:\n  metasquad monitor --watch\n  metasquad monitor --check --stall-after 20m")]
    Monitor(monitor::Monitor),
    /// Show each issue with its evidence and the proposed actions
    #[command(after_help = "Example:\n  metasquad triage payments")]
    Triage(recover::Triage),
    /// List, or with --apply perform, what teams' archetypes propose
    #[command(after_help = "Example:\n  metasquad recover --apply")]
    Recover(recover::Recover),
    /// Report the team's state; run by an agent inside its workspace
    #[command(after_help = "Example:\n  metasquad report --state testing --step 'unit tests' --progress 60")]
    Report(report::Report),
    /// Put a directive in a team's inbox
    #[command(after_help = "Example:\n  metasquad send payments 'Use exponential backoff'")]
    Send(signals::Send),
    /// List or acknowledge a team's signals
    #[command(after_help = "Example:\n  metasquad signals payments --pending")]
    Signals(signals::Signals),
    /// Print what a team's agent printed
    #[command(after_help = "Example:\n  metasquad logs payments -f")]
    Logs(records::Logs),
    /// Show a team's moves, refusals, runs and recoveries
    #[command(after_help = "Example:\n  metasquad history payments")]
    History(upkeep::Named),
    /// Predict merge conflicts between teams, and with their base
    #[command(after_help = "Example:\n  metasquad conflicts")]
    Conflicts,
    /// Validate teams' deliverables and gather them in the store
    #[command(after_help = "Example:\n  metasquad aggregate --dry-run")]
    Aggregate(aggregate::Aggregate),
    /// List, install and write archetypes
    #[command(subcommand, after_help = "Example:\n  metasquad archetype show coding")]
    Archetype(archetype::Archetype),
    /// End a team's run and all its processes
    #[command(after_help = "Example:\n  metasquad stop payments")]
    Stop(upkeep::Named),
    /// End a team's run and leave it alone until it is resumed
    #[command(after_help = "Example:\n  metasquad pause payments")]
    Pause(upkeep::Named),
    /// Let a paused team be launched again
    #[command(after_help = "Example:\n  metasquad resume payments")]
    Resume(upkeep::Named),
    /// Snapshot a team, clear its status and run its cleanup hook
    #[command(after_help = "Example:\n  metasquad reset payments")]
    Reset(upkeep::Forceable),
    /// Snapshot a team and remove its workspace; its branch stays
    #[command(after_help = "Example:\n  metasquad retire payments")]
    Retire(upkeep::Forceable),
    /// Bring a team's workspace back from a snapshot
    #[command(after_help = "Example:\n  metasquad restore payments")]
    Restore(upkeep::Restore),
    /// List a team's snapshots
    #[command(after_help = "Example:\n  metasquad snapshots payments")]
    Snapshots(upkeep::Named),
    /// Let a team enter a state that needs approval
    #[command(after_help = "Example:\n  metasquad approve payments deploying")]
    Approve(report::Approve),
    /// Trust a lifecycle or hook that was edited in a team's workspace
    #[command(after_help = "Example:\n  metasquad accept payments")]
    Accept(upkeep::Named),
    /// Watch scripted agents work in a throwaway repository
    #[command(after_help = "Example:\n  metasquad demo --keep")]
    Demo(demo::Demo),
    /// The TypeScript system's spelling of retire, pause and resume
    #[command(hide = true)]
    Offboard(upkeep::Offboard),
    #[command(name = SUPERVISE_COMMAND, hide = true)]
    SuperviseRun,
}

/// The federation around the current directory.
fn here() -> Result<Federation> {
    Federation::discover(".")
}

impl Command {
    pub fn run(self, output: &Output) -> Result<Exit> {
        let done = |()| Exit::Done;
        match self {
            Self::Init(command) => command.run(output).map(done),
            Self::Onboard(command) => command.run(output),
            Self::Launch(command) => command.run(output),
            Self::Monitor(command) => command.run(output),
            Self::Triage(command) => command.run(output).map(done),
            Self::Recover(command) => command.run(output),
            Self::Report(command) => command.run(output).map(done),
            Self::Send(command) => command.run(output).map(done),
            Self::Signals(command) => command.run(output).map(done),
            Self::Logs(command) => command.run(output).map(done),
            Self::History(team) => records::history(team.name(), output).map(done),
            Self::Conflicts => records::conflicts(output),
            Self::Aggregate(command) => command.run(output),
            Self::Archetype(command) => command.run(output),
            Self::Stop(team) => upkeep::stop(team.name(), output).map(done),
            Self::Pause(team) => upkeep::pause(team.name(), output).map(done),
            Self::Resume(team) => upkeep::resume(team.name(), output).map(done),
            Self::Reset(team) => upkeep::reset(&team, output).map(done),
            Self::Retire(team) => upkeep::retire(&team, output).map(done),
            Self::Restore(command) => command.run(output).map(done),
            Self::Snapshots(team) => records::snapshots(team.name(), output).map(done),
            Self::Approve(command) => command.run(output).map(done),
            Self::Accept(team) => upkeep::accept(team.name(), output).map(done),
            Self::Demo(command) => command.run(output).map(done),
            Self::Offboard(command) => command.run(output).map(done),
            Self::SuperviseRun => Federation::supervise(".".as_ref()).map(done),
        }
    }
}
