//! Timing whole processes.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// The median.
    pub milliseconds: f64,
    /// The highest resident size.
    pub megabytes: f64,
}

/// Runs the commands in turn, round after round, so that any drift touches them alike. The first round warms up.
pub fn compare<const N: usize>(mut commands: [&mut Command; N], input: &Path, rounds: usize) -> Result<[Cost; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..=rounds {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(once(command.stdin(File::open(input)?))?);
        }
    }
    Ok(samples.map(|mut samples| {
        samples.remove(0);
        samples.sort_by(|left, right| left.milliseconds.total_cmp(&right.milliseconds));
        Cost { megabytes: samples.iter().map(|cost| cost.megabytes).fold(0.0, f64::max), ..samples[rounds / 2] }
    }))
}

fn once(command: &mut Command) -> Result<Cost> {
    let started = Instant::now();
    let usage = command.stdout(Stdio::null()).spawn()?.wait4()?;
    let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
    ensure!(usage.status.success(), "{:?} failed", command.get_program());
    Ok(Cost { milliseconds, megabytes: usage.rusage.maxrss as f64 / f64::from(1 << 20) })
}
