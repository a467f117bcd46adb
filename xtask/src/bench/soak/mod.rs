//! A night's work: confined teams commit, go wrong and land, under a supervisor that is killed again and again.

mod base;
mod ledger;
mod night;
mod outcome;
mod supervisors;
mod teams;
mod watch;

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};

use self::night::Night;
use self::outcome::Outcome;
use self::teams::Fate;
use self::watch::Watch;
use super::processes;

pub fn run(controller: &Path, teams: usize) -> Result<()> {
    let night = Night::prepare(controller, teams)?;
    let Err(error) = work_and_check(&night) else { return Ok(()) };
    processes::kill(&processes::working_under(&night.home)?)?;
    let error = error.context(format!("the soak has failed, and its files are kept in {}", night.home.display()));
    // Dropping it would delete them.
    std::mem::forget(night);
    Err(error)
}

fn work_and_check(night: &Night) -> Result<()> {
    let started = Instant::now();
    let mut watch = Watch::new(night);
    let mut launch = night.fleet.controller(&["launch", "--all"]).stdout(Stdio::null()).spawn()?;
    let kills = supervisors::kill_again_and_again(night, &mut watch)?;
    let seconds = (watch.last_ending - started).as_secs();
    ensure!(launch.wait()?.success(), "`launch --all` failed");
    supervisors::supervise_undisturbed(night, &mut watch)?;

    let moves = base::check_every_move(night)?;
    let outcome = Outcome::read(night)?;
    let endings = outcome.check_teams()?;
    outcome.check_repeats(kills.all)?;
    ensure!(kills.during_verify > 0, "no supervisor was killed while `verify` ran for a landing");
    ensure!(kills.as_base_moves > 0, "no supervisor was killed as the base moved");

    let count = |fate| endings.iter().filter(|ending| ending.fate == fate).count();
    let (landed, escalated, out_of_budget) = (count(Fate::Landed), count(Fate::Escalated), count(Fate::OutOfBudget));
    println!(
        "\n| Teams | Landed | Escalated | Out of budget | Moves of main | Supervisors killed | Time | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    println!(
        "| {} | {landed} | {escalated} | {out_of_budget} | {moves} | {}, {} of them in a landing | {seconds} s | {:.0} MB |",
        endings.len(),
        kills.all,
        kills.during_verify + kills.as_base_moves,
        watch.peak_megabytes
    );
    print_work(night, landed)
}

fn print_work(night: &Night, landed: usize) -> Result<()> {
    let mut starts = Vec::new();
    for team in night.teams() {
        starts.extend(night.ledger.starts(team)?);
    }
    let rows = [
        ("Agent runs", starts.iter().collect::<HashSet<_>>().len()),
        ("Starts of an agent, including those after a false claim", starts.len()),
        ("`verify` runs for claims", night.ledger.verified_claims()?),
        ("`verify` runs for landings", night.ledger.verified_landings()?),
    ];
    println!("\n| Work | In all | For each landed change |\n|---|---|---|");
    for (work, count) in rows {
        println!("| {work} | {count} | {:.2} |", count as f64 / landed as f64);
    }
    Ok(())
}
