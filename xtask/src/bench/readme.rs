//! The commands at the top of the README, in a fresh clone, beside those of the last release.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::semver::RELEASED;
use crate::shell;

pub fn run() -> Result<()> {
    println!("\n| Commit | Command | Time |\n|---|---|---|");
    let now = seconds_to_follow_readme("HEAD")?;
    let released = seconds_to_follow_readme(RELEASED)?;
    println!("\nHEAD takes {now:.0} s and {RELEASED} takes {released:.0} s, a ratio of {:.2}x.", now / released);
    Ok(())
}

fn seconds_to_follow_readme(revision: &str) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let clone = folder.path();
    shell::run(Command::new("git").args(["clone", "--quiet"]).arg(crate::repository()).arg(clone))?;
    shell::run(Command::new("git").current_dir(clone).args(["checkout", "--quiet", "--detach", revision]))?;
    // Only the first of the two commits would pay for the downloads.
    shell::run(cargo_in(clone).args(["fetch", "--quiet", "--locked"]))?;

    let readme = std::fs::read_to_string(clone.join("README.md"))?;
    let mut total = 0.0;
    for arguments in first_cargo_commands(&readme)? {
        let started = Instant::now();
        // Our stdout is for the table.
        shell::read(cargo_in(clone).args(arguments.split_whitespace()).stdout(std::io::stderr()))?;
        let seconds = started.elapsed().as_secs_f64();
        println!("| {revision} | `cargo {arguments}` | {seconds:.0} s |");
        total += seconds;
    }
    Ok(total)
}

/// Cargo with nothing built yet, wherever the user keeps earlier builds.
fn cargo_in(clone: &Path) -> Command {
    let target = clone.join("target");
    let mut cargo = shell::cargo();
    cargo.current_dir(clone).env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target);
    cargo.env("RUSTC_WRAPPER", "");
    cargo
}

/// The arguments of each line in the first block of shell commands.
fn first_cargo_commands(readme: &str) -> Result<Vec<&str>> {
    let block = readme.lines().skip_while(|line| *line != "```sh").skip(1).take_while(|line| *line != "```");
    let mut commands = Vec::new();
    for line in block {
        let command = line.split_once('#').map_or(line, |(command, _comment)| command).trim();
        commands.push(command.strip_prefix("cargo ").with_context(|| format!("{line:?} is no cargo command"))?);
    }
    ensure!(!commands.is_empty(), "the README has no block of shell commands");
    Ok(commands)
}
