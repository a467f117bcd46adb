//! Benchmarks. Each figure is a ratio to a floor that is timed in the same run.

mod fleet;
mod measure;

use std::path::Path;

use anyhow::{Result, ensure};

use self::fleet::Fleet;
use self::measure::compare;
use crate::shell;

pub fn run(sizes: &[usize]) -> Result<()> {
    let controller = shell::build_controller(&["build", "--release"])?;
    println!(
        "| Teams | Placement | Files | `monitor --json` | Floor | Ratio | Peak memory |\n|---|---|---|---|---|---|---|"
    );
    for placement in ["directory", "worktree"] {
        sizes.iter().try_for_each(|&teams| monitor(&controller, teams, placement))?;
    }
    Ok(())
}

fn monitor(controller: &Path, teams: usize, placement: &str) -> Result<()> {
    let fleet = Fleet::create(controller, teams, placement)?;
    let mut monitor = fleet.controller(&["monitor", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&shell::read(&mut monitor)?)?;
    // Only a component fills in `custom`, so this shows that each team went through one.
    let checked = report["teams"].as_array().into_iter().flatten().filter(|team| team["custom"].is_object()).count();
    ensure!(checked == teams, "only {checked} of {teams} teams were checked by a component");

    let [ours, floor] = compare([&mut monitor, fleet.command("cat").args(&fleet.files)])?;
    println!(
        "| {teams} | {placement} | {} | {:.1} ms | {:.1} ms | {:.2}x | {:.0} MB |",
        fleet.files.len(),
        ours.milliseconds,
        floor.milliseconds,
        ours.milliseconds / floor.milliseconds,
        ours.megabytes
    );
    Ok(())
}
