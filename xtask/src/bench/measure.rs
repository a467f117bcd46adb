//! Timing whole processes.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Cost {
    /// The median.
    pub milliseconds: f64,
    /// The highest resident size, in a round of its own.
    pub megabytes: f64,
}

/// Runs the commands in turn, round after round, so that any drift touches them alike.
///
/// One more round comes first. It measures memory, and warms up.
pub fn compare<const N: usize>(mut commands: [&mut Command; N], input: &Path, rounds: usize) -> Result<[Cost; N]> {
    let peaks = commands.iter().map(|command| megabytes(command, input)).collect::<Result<Vec<_>>>()?;
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(milliseconds(command, input)?);
        }
    }
    let medians = samples.map(median);
    Ok(std::array::from_fn(|index| Cost { milliseconds: medians[index], megabytes: peaks[index] }))
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn milliseconds(command: &mut Command, input: &Path) -> Result<f64> {
    command.stdin(File::open(input)?).stdout(Stdio::null());
    let started = Instant::now();
    let status = command.status().with_context(|| format!("{:?} did not start", command.get_program()))?;
    let elapsed = started.elapsed();
    ensure!(status.success(), "{:?} failed", command.get_program());
    Ok(elapsed.as_secs_f64() * 1000.0)
}

/// Through GNU time, because Linux counts a parent's peak in its child's, and ours can be the larger.
fn megabytes(command: &Command, input: &Path) -> Result<f64> {
    let (mut watched, report) = (Command::new("time"), tempfile::NamedTempFile::new()?);
    watched.args(["--format=%M", "--output"]).arg(report.path()).arg(command.get_program()).args(command.get_args());
    watched.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => watched.env(name, value),
            None => watched.env_remove(name),
        };
    }
    milliseconds(&mut watched, input)?;
    Ok(fs::read_to_string(report.path())?.trim().parse::<f64>()? / 1024.0)
}
