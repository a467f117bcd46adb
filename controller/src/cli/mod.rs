//! The command line: it parses arguments, calls the library and prints the result.

mod advice;
mod commands;
mod events;
#[cfg(test)]
mod examples;
mod input;
mod output;
mod progress;
mod table;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::commands::Command;
use self::output::Output;
use self::progress::Indicator;
use crate::error::{Context, ErrorKind, Result};

#[derive(Parser)]
#[command(name = "metasquad", version, about = "Run many teams of coding agents on one git repository")]
#[command(
    after_help = "Try it:\n  metasquad demo\n\nExit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 `monitor --check` found trouble"
)]
struct Arguments {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Global options")]
    directory: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// `json` is the same as --json, with the TypeScript monitor's fields added
    #[arg(long, global = true, value_name = "FORMAT", help_heading = "Global options")]
    output_format: Option<Format>,
    /// Never ask a question, and draw no progress bar
    #[arg(long, global = true, help_heading = "Global options")]
    non_interactive: bool,
    /// Show git commands and components' log messages on stderr
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// How a command that ran to its end turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Unhealthy = 3,
}

impl Exit {
    /// What agents take for a hook's refusal. So a hook that is called wrongly refuses too.
    const BLOCKED: Self = Self::Usage;

    fn done_if(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if arguments.verbose {
        log_to_stderr(Level::DEBUG);
    }
    ExitCode::from(execute(arguments) as u8)
}

/// Only the first call counts, so `--verbose` wins.
fn log_to_stderr(level: Level) {
    let verbose = level == Level::DEBUG;
    let targets =
        [("metasquad", level), ("opentelemetry", Level::WARN)].into_iter().chain(verbose.then_some(("plugin", level)));
    let logger = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(verbose)
        .with_ansi(false)
        .log_internal_errors(false);
    let _ = logger.with_writer(std::io::stderr).finish().with(Targets::new().with_targets(targets)).try_init();
}

fn execute(arguments: Arguments) -> Exit {
    let legacy = arguments.output_format == Some(Format::Json);
    let interactive = !arguments.non_interactive;
    let indicator = Indicator::new(interactive && !arguments.verbose);
    let output = Output { json: arguments.json || legacy, legacy, interactive, indicator };
    let run = || -> Result<Exit> {
        if let Some(directory) = &arguments.directory {
            commands::refuse_if_relayed("-C")?;
            std::env::set_current_dir(directory).at("enter", directory)?;
        }
        arguments.command.run(&output)
    };
    run().unwrap_or_else(|error| {
        output.fatal(&error);
        if error.kind() == ErrorKind::Usage { Exit::Usage } else { Exit::Failed }
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Arguments::command().debug_assert();
    }
}
