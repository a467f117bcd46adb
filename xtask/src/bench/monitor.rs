//! `monitor --json`, against a floor, and as the federation grows in each way.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::ROUNDS;
use super::fleet::Fleet;
use super::measure::{Cost, compare};
use crate::shell;

const TEAMS: usize = 1000;
const MANY_TEAMS: usize = 10_000;
const FEW_TEAMS: usize = 10;
const HISTORY_FACTOR: usize = 100;

/// The command, once it has been seen to take every team through a component.
fn monitor(fleet: &Fleet, teams: usize) -> Result<Command> {
    let mut monitor = fleet.controller(&["monitor", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&shell::read(&mut monitor)?)?;
    // Only a component fills in `custom`.
    let checked = report["teams"].as_array().into_iter().flatten().filter(|team| team["custom"].is_object()).count();
    ensure!(checked == teams, "only {checked} of {teams} teams were checked by a component");
    Ok(monitor)
}

fn row(work: &str, ours: &mut Command, against: &str, other: &mut Command) -> Result<()> {
    let [ours, other]: [Cost; 2] = compare([ours, other], "/dev/null".as_ref(), ROUNDS)?;
    let (time, other, memory) = (ours.milliseconds, other.milliseconds, ours.megabytes);
    println!("| {work} | {time:.1} ms | {memory:.0} MB | {against} | {other:.1} ms | {:.2}x |", time / other);
    Ok(())
}

/// `peer` is a shell command, such as another monitor, to time in the same federation.
pub fn run(controller: &Path, peer: Option<&str>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let floor = scratch.path().join("read-floor");
    // Optimised like the controller, which this program is not.
    let mut rustc = Command::new("rustc");
    shell::run(rustc.args(["-O", "xtask/src/bin/read-floor.rs", "-o"]).arg(&floor).current_dir(crate::repository()))?;
    println!("\n| `monitor --json` | Time | Memory | Against | Time | Ratio |\n|---|---|---|---|---|---|");

    let fleet = Fleet::create(controller, TEAMS, "directory")?;
    let usual = &mut monitor(&fleet, TEAMS)?;
    row("1,000 directory teams", usual, "Reading their files", fleet.command(&floor).args(&fleet.files))?;
    if let Some(peer) = peer {
        row("1,000 directory teams", usual, "The peer", fleet.command("sh").args(["-c", peer]))?;
    }
    let mut beside = |work, other: Fleet, teams| row(work, &mut monitor(&other, teams)?, "The first row", usual);
    beside("1,000 worktree teams", Fleet::create(controller, TEAMS, "worktree")?, TEAMS)?;
    beside("10,000 directory teams", Fleet::create(controller, MANY_TEAMS, "directory")?, MANY_TEAMS)?;
    let aged = Fleet::create(controller, TEAMS, "directory")?;
    aged.lengthen_history(HISTORY_FACTOR)?;
    beside("1,000, with 100x the signals, learnings and log", aged, TEAMS)?;

    let small = Fleet::with_source(controller, super::SOURCE_FILES)?.with_teams(FEW_TEAMS, "worktree")?;
    row("10 worktree teams", &mut monitor(&small, FEW_TEAMS)?, "`git status`", small.command("git").arg("status"))
}
