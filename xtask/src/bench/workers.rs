//! Throughput of remote teams whose agents mostly wait, as more workers join.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fleet::Fleet;
use crate::{shell, toolchain};

const TEAMS: usize = 48;
const CAPACITY: usize = 4;
const WAIT_SECONDS: usize = 20;
const WORKERS: [usize; 3] = [1, 2, 4];

struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start_server(fleet: &Fleet, temporal: &Path) -> Result<(Running, String)> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let mut server = fleet.command(temporal);
    server.args([
        "server",
        "start-dev",
        "--headless",
        "--ip",
        "127.0.0.1",
        "--db-filename",
        "../temporal.db",
        "--port",
        &port,
    ]);
    let (server, address) =
        (Running::start(server.env("TEMPORAL_VERSION_CHECK_DISABLED", "1"))?, format!("127.0.0.1:{port}"));
    let started = Instant::now();
    while !fleet.command(temporal).args(["workflow", "count", "--address", &address]).output()?.status.success() {
        ensure!(started.elapsed() < Duration::from_secs(60), "Temporal did not start");
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok((server, address))
}

/// From the launch until the last run has ended.
fn seconds_with(workers: usize, controller: &Path, temporal: &Path) -> Result<f64> {
    let fleet = Fleet::empty(controller)?;
    let (_server, address) = start_server(&fleet, temporal)?;
    shell::run(
        fleet.command("sh").args(["-ec", "git init -q --bare ../remote.git; git remote add origin ../remote.git"]),
    )?;
    let agent = format!(
        "metasquad report --state preparing; sleep {WAIT_SECONDS}; date > work; git add work; \
         git -c user.name=bench -c user.email=bench@localhost commit -q -m Work"
    );
    let config = json!({"agentCommand": agent, "remote": {"address": address}});
    fs::write(fleet.root().join("federate.config.json"), config.to_string())?;
    let team = |number| json!({"name": format!("team-{number}"), "archetype": "coding", "placement": "remote"});
    fleet.onboard((0..TEAMS).map(team).collect())?;
    let join = |number| {
        let (folder, capacity) = (format!("../worker-{number}"), CAPACITY.to_string());
        Running::start(&mut fleet.controller(&[
            "worker",
            "--address",
            &address,
            "--dir",
            &folder,
            "--capacity",
            &capacity,
        ]))
    };
    let _workers = (0..workers).map(join).collect::<Result<Vec<_>>>()?;
    let started = Instant::now();
    shell::read(&mut fleet.controller(&["launch", "--all", "--wait"]))?;
    let seconds = started.elapsed().as_secs_f64();
    let report: Value = serde_json::from_str(&shell::read(&mut fleet.controller(&["monitor", "--json"]))?)?;
    let reported = report["teams"].as_array().into_iter().flatten().filter(|team| team["state"] == "preparing").count();
    let commits = shell::read(fleet.command("git").args(["for-each-ref", "--format=%(subject)", "refs/heads/squad/"]))?;
    ensure!(reported == TEAMS && commits == "Work\n".repeat(TEAMS), "not every team's work came back");
    Ok(seconds)
}

pub fn run(controller: &Path) -> Result<()> {
    let temporal = toolchain::temporal(crate::repository())?.join("temporal");
    println!(
        "\n| Workers | Time | Runs a minute | Against 1 worker | Against the waiting alone |\n|---|---|---|---|---|"
    );
    let mut first = None;
    for workers in WORKERS {
        let seconds = seconds_with(workers, controller, &temporal)?;
        let floor = (TEAMS.div_ceil(workers * CAPACITY) * WAIT_SECONDS) as f64;
        let (pace, gain) = (TEAMS as f64 * 60.0 / seconds, *first.get_or_insert(seconds) / seconds);
        println!("| {workers} | {seconds:.0} s | {pace:.1} | {gain:.2}x | {:.2}x |", seconds / floor);
    }
    Ok(())
}
