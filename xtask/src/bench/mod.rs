//! Benchmarks. Each figure is a ratio to a floor that is timed in the same run.

mod callbacks;
mod churn;
mod conflicts;
mod counters;
mod fleet;
mod forge;
mod history;
mod knowledge;
mod landing;
mod measure;
mod monitor;
mod onboard;
mod pages;
mod processes;
mod queue;
mod readme;
mod sandbox;
mod serve;
mod soak;
mod tasks;
mod watch;
mod workers;

use std::path::Path;

use anyhow::Result;

use crate::shell;

const ROUNDS: usize = 21;
/// For the figures that depend on how much git has to check out or look through.
const SOURCE_FILES: usize = 1000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Monitor,
    Watch,
    Conflicts,
    Onboard,
    Hook,
    Serve,
    Churn,
    Pages,
    Soak,
    Knowledge,
    Tasks,
    Queue,
    History,
    Landing,
    Sandbox,
    Workers,
    Forge,
    Readme,
}

pub fn run(parts: &[Part], sizes: &[usize], minutes: u32, peer: Option<&str>, program: Option<&Path>) -> Result<()> {
    // The workers' part replaces the program with one that has their feature, so each part asks for its own.
    let built_with = |flags: &[&str]| match program {
        Some(program) => Ok(program.canonicalize()?),
        None => shell::build_controller(&[&["build", "--release"], flags].concat()),
    };
    let controller = || built_with(&[]);
    parts.iter().try_for_each(|part| match part {
        Part::Monitor => monitor::run(&controller()?, peer),
        Part::Watch => watch::run(&controller()?, sizes),
        Part::Conflicts => conflicts::run(&controller()?),
        Part::Onboard => onboard::run(&controller()?),
        Part::Hook => callbacks::run(&controller()?),
        Part::Serve => serve::run(&controller()?, sizes),
        Part::Churn => churn::run(&controller()?, sizes.iter().copied().max().unwrap_or_default(), minutes),
        Part::Pages => pages::run(&controller()?, sizes),
        Part::Soak => soak::run(&controller()?, sizes.iter().copied().max().unwrap_or_default()),
        Part::Knowledge => knowledge::run(&controller()?),
        Part::Tasks => tasks::run(&controller()?),
        Part::Queue => queue::run(&controller()?, sizes),
        Part::History => history::run(&controller()?),
        Part::Landing => landing::run(&controller()?),
        Part::Sandbox => sandbox::run(&controller()?),
        Part::Forge => forge::run(&controller()?),
        Part::Readme => readme::run(),
        Part::Workers => workers::run(&built_with(&["--features", "metasquad/temporal"])?),
    })
}
