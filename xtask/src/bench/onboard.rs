//! Onboarding a list of worktree teams, against git alone.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::fleet::Fleet;
use crate::shell;

const TEAMS: usize = 200;
const ROUNDS: usize = 3;

/// In a fresh repository.
fn seconds(controller: &Path, files: usize, work: impl Fn(&Fleet) -> Result<()>) -> Result<f64> {
    let fleet = Fleet::with_source(controller, files)?;
    let started = Instant::now();
    work(&fleet)?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(
        shell::read(fleet.command("git").args(["worktree", "list"]))?.lines().count() == TEAMS + 1,
        "a worktree is missing"
    );
    Ok(seconds)
}

pub fn run(controller: &Path) -> Result<()> {
    let team = |number| json!({"name": format!("team-{number}"), "archetype": "coding"});
    let script = format!("for team in $(seq {TEAMS}); do git worktree add -q -b squad/$team .worktrees/$team; done");
    println!("\n| Files in the repository | `onboard --from` | `git worktree add` | Ratio |\n|---|---|---|---|");
    for files in [10, super::SOURCE_FILES] {
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            samples[0].push(seconds(controller, files, |fleet| fleet.onboard((0..TEAMS).map(team).collect()))?);
            samples[1]
                .push(seconds(controller, files, |fleet| shell::run(fleet.command("sh").args(["-ec", &script])))?);
        }
        let [ours, floor] = samples.map(super::measure::median);
        println!("| {files} | {ours:.1} s | {floor:.1} s | {:.2}x |", ours / floor);
    }
    Ok(())
}
