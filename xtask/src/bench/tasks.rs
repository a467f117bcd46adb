//! Draining a queue with many workers, and what a claim costs as the queue grows.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ROUNDS;
use super::fleet::Fleet;
use super::measure::compare;
use crate::shell;

const TEAMS: usize = 8;
const WORKERS: usize = 8;
const DRAINED: usize = 2000;
const SIZES: [usize; 3] = [1000, 10_000, 100_000];
const AGENT: &str = r#"sed -n 's/^## Task //p' >> "$METASQUAD_ROOT/../ledger""#;

fn queue(controller: &Path, tasks: usize) -> Result<Fleet> {
    let fleet = Fleet::empty(controller)?;
    fs::write(fleet.root().join("federate.config.json"), json!({"agentCommand": AGENT}).to_string())?;
    for number in 0..TEAMS {
        let name = format!("team-{number}");
        shell::read(&mut fleet.controller(&["onboard", &name, "--archetype", "coding", "--roles", "developer"]))?;
    }
    let row = |number: usize| format!("Task {number},developer,{}\n", ["low", "normal", "high"][number % 3]);
    let rows: String = (0..tasks).map(row).collect();
    fs::write(fleet.root().with_file_name("tasks.csv"), format!("title,role,priority\n{rows}"))?;
    shell::read(&mut fleet.controller(&["task", "import", "../tasks.csv"])).map(|_| fleet)
}

/// The tasks that agents say they were run for, in order of number.
fn ledger(fleet: &Fleet) -> Result<Vec<usize>> {
    let text = fs::read_to_string(fleet.root().with_file_name("ledger"))?;
    let mut tasks = text.lines().map(str::parse).collect::<Result<Vec<_>, _>>()?;
    tasks.sort_unstable();
    Ok(tasks)
}

fn drain(controller: &Path) -> Result<()> {
    let fleet = queue(controller, DRAINED)?;
    let start = |_| fleet.controller(&["work", "--until-idle", "--json"]).stdout(Stdio::piped()).spawn();
    let mut shares = Vec::new();
    for worker in (0..WORKERS).map(start).collect::<Result<Vec<_>, _>>()? {
        let output = worker.wait_with_output()?;
        ensure!(output.status.success(), "a worker failed");
        shares.push(serde_json::from_slice::<Value>(&output.stdout)?["runs"].to_string());
    }
    ensure!(ledger(&fleet)?.into_iter().eq(1..=DRAINED), "not every task ran exactly once");
    let done = shell::read(&mut fleet.controller(&["task", "list", "--status", "done", "--json"]))?;
    ensure!(serde_json::from_str::<Value>(&done)?["total"] == DRAINED, "not every task is done");
    println!("\n{WORKERS} workers ran each of {DRAINED} tasks once. They started {} runs.", shares.join(", "));
    Ok(())
}

pub fn run(controller: &Path) -> Result<()> {
    let [small, medium, large] = SIZES.map(|tasks| queue(controller, tasks));
    let fleets = [small?, medium?, large?];
    let mut commands = fleets.each_ref().map(|fleet| fleet.controller(&["work", "--max-runs", "1"]));
    let costs = compare(commands.each_mut(), "/dev/null".as_ref(), ROUNDS)?;
    println!("\n| Tasks | `work --max-runs 1` | Ratio | Peak memory |\n|---|---|---|---|");
    for ((tasks, cost), fleet) in SIZES.iter().zip(costs).zip(&fleets) {
        ensure!(ledger(fleet)?.len() == ROUNDS + 1, "a round ran no task");
        let ratio = cost.milliseconds / costs[0].milliseconds;
        println!("| {tasks} | {:.1} ms | {ratio:.2}x | {:.0} MB |", cost.milliseconds, cost.megabytes);
    }
    drain(controller)
}
