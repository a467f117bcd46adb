//! Matching skills and sweeping learnings, each at two sizes.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fleet::Fleet;
use super::measure::compare;
use crate::shell;

const ROUNDS: usize = 7;
const TEAMS: usize = 100;
const VOCABULARY: f64 = 20_000.0;

/// Made-up words, a few of them common and most of them rare, as in real text.
fn words(seed: usize, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..count).map(|_| format!("w{}", VOCABULARY.powf(random.f64()) as usize)).collect::<Vec<_>>().join(" ")
}

fn answer(command: &mut Command) -> Result<Value> {
    Ok(serde_json::from_str(&shell::read(command)?)?)
}

fn matching(fleet: &Fleet, skills: usize) -> Result<Command> {
    let folder = format!("skills-{skills}");
    for number in 0..skills {
        let own = fleet.root().join(&folder).join(format!("skill-{number}"));
        fs::create_dir_all(&own)?;
        let (description, content) = (words(number, 40), words(number + skills, 800));
        fs::write(
            own.join("SKILL.md"),
            format!("---\nname: skill-{number}\ndescription: {description}\n---\n{content}\n"),
        )?;
    }
    let mut command = fleet.controller(&["skills", "match", "--json", "--dir", &folder, &words(7, 12)]);
    ensure!(answer(&mut command)?["matches"][0]["id"] == "skill-7", "the task's own skill is not the best match");
    Ok(command)
}

/// One learning in ten has a twin in another team, with one more word.
fn sweeping(fleet: &Fleet, learnings: usize) -> Result<Command> {
    let team = |number| json!({"name": format!("team-{number}"), "archetype": "coding", "placement": "directory"});
    fleet.onboard((0..TEAMS).map(team).collect())?;
    let line = |number: usize| {
        let content = if number % 10 == 1 { words(number - 1, 15) } else { words(number, 14) };
        format!("{}\n", json!({"id": number.to_string(), "content": content, "timestamp": "2026-01-01T00:00:00Z"}))
    };
    for team in 0..TEAMS {
        let log: String = (team..learnings).step_by(TEAMS).map(line).collect();
        fs::write(fleet.root().join(format!(".squad-teams/team-{team}/.squad/learnings/log.jsonl")), log)?;
    }
    let mut command = fleet.controller(&["learnings", "sweep", "--json"]);
    let holds_twins = |pattern: &&Value| {
        let members = pattern["learnings"].as_array().into_iter().flatten();
        let ids: Vec<usize> = members.filter_map(|learning| learning["id"].as_str()?.parse().ok()).collect();
        ids.iter().any(|id| id % 10 == 1 && ids.contains(&(id - 1)))
    };
    // Common words make other pairs by chance. A pattern counts once, so that lumping twins together fails.
    let found = answer(&mut command)?["patterns"].as_array().into_iter().flatten().filter(holds_twins).count();
    ensure!(found * 1000 >= learnings * 99, "the sweep found {found} of {} twins", learnings / 10);
    Ok(command)
}

pub fn run(controller: &Path) -> Result<()> {
    let [few, many] = [Fleet::empty(controller)?, Fleet::empty(controller)?];
    let works = [
        ("`skills match`", 500, matching(&few, 500)?, matching(&many, 5000)?),
        ("`learnings sweep`", 10_000, sweeping(&few, 10_000)?, sweeping(&many, 100_000)?),
    ];
    println!("\n| Work | Size | Time | Time at 10x the size | Ratio | Peak memory |\n|---|---|---|---|---|---|");
    for (label, size, mut small, mut large) in works {
        let [small, large] = compare([&mut small, &mut large], "/dev/null".as_ref(), ROUNDS)?;
        println!(
            "| {label} | {size} | {:.0} ms | {:.0} ms | {:.1}x | {:.0} MB, {:.0} MB |",
            small.milliseconds,
            large.milliseconds,
            large.milliseconds / small.milliseconds,
            small.megabytes,
            large.megabytes
        );
    }
    Ok(())
}
