//! The commands that agents call all the time: `hook` and `report`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::fleet::Fleet;
use super::measure::compare;
use crate::shell;

const ROUNDS: usize = 201;
const SIZES: [usize; 2] = [10, 10_000];

/// A federation whose policy has every built-in rule on, and the variables that a run there gives its agent.
struct InRun {
    fleet: Fleet,
    variables: String,
}

impl InRun {
    fn new(controller: &Path, teams: usize) -> Result<Self> {
        let fleet = Fleet::create(controller, teams, "directory")?;
        let policy = json!({"allowedWritePaths": ["src/**", "docs/*.md"], "reviewerLockout": true, "scrubPii": true, "maxAskUserPerSession": 3});
        std::fs::write(fleet.root().join("federate.config.json"), json!({"policy": policy}).to_string())?;
        shell::read(&mut fleet.controller(&["policy", "lockout", "src/auth.rs", "Keyser"]))?;
        shell::read(&mut fleet.controller(&[
            "launch",
            "team-0",
            "--wait",
            "--agent-command",
            "env | grep ^METASQUAD_",
        ]))?;
        Ok(Self { variables: shell::read(&mut fleet.controller(&["logs", "team-0"]))?, fleet })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.fleet.controller(arguments);
        command.envs(self.variables.lines().filter_map(|line| line.split_once('=')));
        command.current_dir(self.fleet.root().join(".squad-teams/team-0"));
        command
    }

    fn input(&self, call: &Value) -> Result<PathBuf> {
        let path = self.fleet.root().with_file_name("call.json");
        std::fs::write(&path, call.to_string())?;
        Ok(path)
    }
}

pub fn run(controller: &Path) -> Result<()> {
    let [few, many] = SIZES.map(|teams| InRun::new(controller, teams));
    let (few, many) = (few?, many?);
    let output = "test result: ok. 178 passed; 0 failed\n".repeat(50) + "Author: ada@example.com";
    let (hook, report) =
        (&["hook", "claude"][..], &["report", "--state", "implementing", "--step", "the third module"][..]);
    println!("\n| Call | 10 teams | Against `--version` | 10,000 teams | Against 10 teams |\n|---|---|---|---|---|");
    for (label, arguments, call) in [
        ("`hook` before a read", hook, json!({"tool_name": "Read", "tool_input": {"file_path": "src/main.rs"}})),
        (
            "`hook` before a command",
            hook,
            json!({"tool_name": "Bash", "tool_input": {"command": "cargo test 2>&1 | tail -n 20 && git add -A"}}),
        ),
        (
            "`hook` before a write",
            hook,
            json!({"tool_name": "Write", "tool_input": {"file_path": "src/main.rs", "content": output}}),
        ),
        ("`hook` after a command", hook, json!({"tool_name": "Bash", "tool_response": {"stdout": output}})),
        ("`report`", report, Value::Null),
    ] {
        let commands = [&mut few.command(&["--version"]), &mut few.command(arguments), &mut many.command(arguments)];
        let [floor, small, large] = compare(commands, &few.input(&call)?, ROUNDS)?.map(|cost| cost.milliseconds);
        println!("| {label} | {small:.2} ms | {:.2}x | {large:.2} ms | {:.2}x |", small / floor, large / small);
    }
    Ok(())
}
