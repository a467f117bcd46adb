//! Benchmarks. Each figure is a ratio to a floor that is timed in the same run.

mod fleet;
mod knowledge;
mod measure;
mod serve;
mod soak;
mod tasks;
mod workers;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use self::fleet::Fleet;
use self::measure::compare;
use crate::shell;

const ROUNDS: usize = 21;
const QUICK_ROUNDS: usize = 201;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Monitor,
    Hook,
    Serve,
    Soak,
    Knowledge,
    Tasks,
    Workers,
}

pub fn run(parts: &[Part], sizes: &[usize]) -> Result<()> {
    // The workers' part replaces the program with one that has their feature, so each part asks for its own.
    let controller = || shell::build_controller(&["build", "--release"]);
    parts.iter().try_for_each(|part| match part {
        Part::Workers => workers::run(),
        Part::Monitor => monitors(&controller()?, sizes),
        Part::Hook => hook(&controller()?),
        Part::Serve => serve::run(&controller()?, sizes),
        Part::Soak => soak::run(&controller()?),
        Part::Knowledge => knowledge::run(&controller()?),
        Part::Tasks => tasks::run(&controller()?),
    })
}

fn monitors(controller: &Path, sizes: &[usize]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let floor = scratch.path().join("read-floor");
    // Optimised like the controller, which this program is not.
    shell::run(
        Command::new("rustc")
            .args(["-O", "xtask/src/bin/read-floor.rs", "-o"])
            .arg(&floor)
            .current_dir(crate::repository()),
    )?;
    println!(
        "\n| Teams | Placement | Files | `monitor --json` | Floor | Ratio | Peak memory |\n|---|---|---|---|---|---|---|"
    );
    for placement in ["directory", "worktree"] {
        sizes.iter().try_for_each(|&teams| monitor(controller, &floor, teams, placement))?;
    }
    Ok(())
}

/// Times the hook with the variables that a run gives it, under a policy that has every built-in rule on.
fn hook(controller: &Path) -> Result<()> {
    let fleet = Fleet::create(controller, 2, "worktree")?;
    let policy = json!({"allowedWritePaths": ["src/**", "docs/*.md"], "reviewerLockout": true, "scrubPii": true, "maxAskUserPerSession": 3});
    std::fs::write(fleet.root().join("federate.config.json"), json!({"policy": policy}).to_string())?;
    shell::read(&mut fleet.controller(&["policy", "lockout", "src/auth.rs", "Keyser"]))?;
    shell::read(&mut fleet.controller(&["launch", "team-0", "--wait", "--agent-command", "env | grep ^METASQUAD_"]))?;
    let variables = shell::read(&mut fleet.controller(&["logs", "team-0"]))?;
    println!("\n| Call | `hook` | `--version` | Ratio |\n|---|---|---|---|");
    let output = "test result: ok. 178 passed; 0 failed\n".repeat(50) + "Author: ada@example.com";
    for (label, call) in [
        ("Before a read", json!({"tool_name": "Read", "tool_input": {"file_path": "src/main.rs"}})),
        (
            "Before a command",
            json!({"tool_name": "Bash", "tool_input": {"command": "cargo test 2>&1 | tail -n 20 && git add -A"}}),
        ),
        (
            "Before a write",
            json!({"tool_name": "Write", "tool_input": {"file_path": "src/main.rs", "content": output}}),
        ),
        ("After a command", json!({"tool_name": "Bash", "tool_response": {"stdout": output}})),
    ] {
        let input = fleet.root().with_file_name("call.json");
        std::fs::write(&input, call.to_string())?;
        let mut hook = fleet.controller(&["hook", "claude"]);
        hook.envs(variables.lines().filter_map(|line| line.split_once('=')));
        let [ours, floor] = compare([&mut hook, &mut fleet.controller(&["--version"])], &input, QUICK_ROUNDS)?;
        println!(
            "| {label} | {:.2} ms | {:.2} ms | {:.2}x |",
            ours.milliseconds,
            floor.milliseconds,
            ours.milliseconds / floor.milliseconds
        );
    }
    Ok(())
}

fn monitor(controller: &Path, floor: &Path, teams: usize, placement: &str) -> Result<()> {
    let fleet = Fleet::create(controller, teams, placement)?;
    let mut monitor = fleet.controller(&["monitor", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&shell::read(&mut monitor)?)?;
    // Only a component fills in `custom`, so this shows that each team went through one.
    let checked = report["teams"].as_array().into_iter().flatten().filter(|team| team["custom"].is_object()).count();
    ensure!(checked == teams, "only {checked} of {teams} teams were checked by a component");

    let [ours, floor] = compare([&mut monitor, fleet.command(floor).args(&fleet.files)], "/dev/null".as_ref(), ROUNDS)?;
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
