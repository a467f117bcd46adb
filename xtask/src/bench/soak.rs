//! Scripted teams that crash, hang and hit limits, under a supervisor that is killed again and again.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::fleet::Fleet;
use super::serve::Server;
use crate::shell;

const TEAMS: usize = 200;
const ATTEMPTS: usize = 3;
/// Each way of `soak-agent.sh`, and how many starts it takes. One more would be a double launch.
const WAYS: [(&str, usize); 7] = [
    ("sound", 1),
    ("crashes", 3),
    ("hangs", 2),
    ("loops", 2),
    ("limited", 2),
    ("orphaned", 2),
    ("hopeless", ATTEMPTS + 1),
];
const PATIENCE: Duration = Duration::from_secs(1200);

pub fn run(controller: &Path) -> Result<()> {
    let fleet = Fleet::empty(controller)?;
    let (ledger, beside) = (fleet.root().with_file_name("ledger"), |name| fleet.root().with_file_name(name));
    let teams: Vec<_> =
        WAYS.iter().cycle().zip(0..TEAMS).map(|((way, starts), number)| (format!("{way}-{number}"), *starts)).collect();
    let supervisor =
        json!({"maxAttempts": ATTEMPTS, "backoffSeconds": 1, "warnSeconds": 1, "resumeSpacingSeconds": 0.1});
    let settings = json!({"agentCommand": "exec sh \"$METASQUAD_ROOT/../agent.sh\"", "supervisor": supervisor});
    fs::create_dir(&ledger)?;
    fs::write(beside("agent.sh"), include_str!("soak-agent.sh"))?;
    fs::write(fleet.root().join("federate.config.json"), settings.to_string())?;
    fleet.onboard(teams.iter().map(|(name, _)| json!({"name": name, "archetype": "coding"})).collect())?;
    shell::read(&mut fleet.controller(&["launch", "--all"]))?;

    let (started, mut kills) = (Instant::now(), 0);
    let ended = loop {
        let server = Server::start(&fleet, &["--stall-after", "8s"])?;
        // From a tenth of a second to three, the same in every run.
        std::thread::sleep(Duration::from_millis(100 + kills * 1237 % 2900));
        drop(server);
        kills += 1;
        let report: Value = serde_json::from_str(&shell::read(&mut fleet.controller(&["monitor", "--json"]))?)?;
        let reports = report["teams"].as_array().context("monitor listed no teams")?.clone();
        let has_ended = |team: &&Value| {
            team["running"] == false && (team["state"] == "complete" || team["issues"][0]["code"] == "gave-up")
        };
        let open: Vec<_> = reports.iter().filter(|team| !has_ended(team)).collect();
        if open.is_empty() {
            break reports;
        }
        ensure!(
            started.elapsed() < PATIENCE,
            "{} teams are neither finished nor escalated, such as {}",
            open.len(),
            open[0]
        );
    };

    let mut runs = 0;
    for (name, expected) in &teams {
        let starts = fs::read_to_string(ledger.join(name))?;
        ensure!(
            starts.lines().count() == *expected,
            "{name} should have started {expected} times, and its runs were {starts:?}"
        );
        ensure!(!ledger.join(format!("{name}.overlaps")).exists(), "{name} had two agents at once");
        for run in starts.lines() {
            let work = fs::read_to_string(fleet.root().join(format!(".worktrees/{name}/work-{run}.txt")));
            ensure!(work.is_ok_and(|work| work.trim() == run), "{name} has lost the work of run {run}");
        }
        runs += expected;
    }
    let escalated = ended.iter().filter(|team| team["state"] != "complete").count();
    let hopeless = teams.iter().filter(|(name, _)| name.starts_with("hopeless")).count();
    ensure!(escalated == hopeless, "{escalated} teams were escalated, and {hopeless} should have been");
    println!("\n| Teams | Agent starts | Supervisors killed | Finished | Escalated |\n|---|---|---|---|---|");
    println!("| {TEAMS} | {runs} | {kills} | {} | {escalated} |", TEAMS - escalated);
    Ok(())
}
