//! The ways to cut a command short. Each returns how often it did.

use std::os::unix::process::CommandExt;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::{Pid, Signal, geteuid, kill_process, kill_process_group};

use super::stage::{Remedy, Stage};
use crate::support::{Outcome, read};

/// From the repository. Each is made read-only with all that it holds, or after a `=` by itself.
pub const FOLDERS: [&str; 16] = [
    "..",
    "=..",
    ".squad",
    ".git",
    ".git/objects",
    ".git/refs",
    ".git/worktrees",
    ".git/metasquad",
    "=.git/metasquad",
    ".git/metasquad/snapshots",
    ".git/metasquad/runs",
    "=.worktrees",
    "=.worktrees/a",
    ".worktrees/a/src",
    ".worktrees/a/.squad",
    ".worktrees/a/.squad/skills",
];

/// Kills at every `stride`th fail point, counted back from the last.
pub fn kill_at_steps(stage: &Stage, stride: usize, remedy: impl Fn(usize) -> Remedy) -> usize {
    let steps = (1..=stage.steps).rev().step_by(stride);
    for (count, step) in steps.clone().enumerate() {
        stage.rewind();
        let mut command = stage.command(&[]);
        command.env("METASQUAD_STEP_LOG", stage.step_log()).env("METASQUAD_KILL_AT_STEP", step.to_string());
        let outcome = Outcome::of(command.spawn().unwrap());
        let log = read(stage.step_log());
        let mishap = format!("a kill before step {step}, {}", log.lines().nth(step - 1).unwrap());
        // A launcher lives on when its run's supervising process is killed.
        assert!(outcome.code.is_none() || stage.scene.command.starts_with("launch"), "{mishap}: {outcome:?}");
        stage.judge(remedy(count), &mishap);
    }
    steps.count()
}

/// Half of the kills take the program's children too, so that git dies in the middle of its own steps.
pub fn kill_at_random(stage: &Stage, kills: usize, seed: u64) -> usize {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let (mut killed, mut longest) = (0, stage.duration);
    while killed < kills {
        stage.rewind();
        let moment = longest.mul_f64(f64::from(random.next_u32()) / f64::from(u32::MAX));
        let (with_children, remedy) =
            (random.next_u32().is_multiple_of(2), Remedy::BOTH[random.next_u32() as usize % 2]);
        let child = stage.command(&[]).process_group(0).spawn().unwrap();
        std::thread::sleep(moment);
        let pid = Pid::from_child(&child);
        if with_children { kill_process_group(pid, Signal::KILL) } else { kill_process(pid, Signal::KILL) }.unwrap();
        if Outcome::of(child).code.is_some() {
            // It had ended. The machine may be less busy than when the command was timed.
            longest = longest.mul_f64(0.9);
            continue;
        }
        (killed, longest) = (killed + 1, longest.mul_f64(1.02));
        // A killed git may leave a lock file, which only `doctor --fix` removes.
        let remedy = if with_children { Remedy::Doctor } else { remedy };
        stage.judge(remedy, &format!("a kill after {moment:?}, with children: {with_children}"));
    }
    killed
}

pub fn read_only(stage: &Stage, folders: &[&str]) -> usize {
    // Without these capabilities, root is held to the modes like anyone else.
    let as_anyone: &[&str] = match geteuid().is_root() {
        true => &["setpriv", "--bounding-set=-dac_override,-fowner", "--inh-caps=-all"],
        false => &[],
    };
    let fails_in = |(count, folder): &(usize, &&str)| {
        stage.rewind();
        let (depth, path) = folder.strip_prefix('=').map_or(("-R", **folder), |alone| ("", alone));
        stage.repo.sh(&format!("if test -e {path}; then chmod {depth} u-w {path}; fi"));
        let outcome = Outcome::of(stage.command(as_anyone).spawn().unwrap());
        stage.repo.sh("chmod -R u+w ..");
        stage.judge_failure(&outcome, Remedy::BOTH[count % 2], &format!("{folder} was read-only"))
    };
    folders.iter().enumerate().filter(fails_in).count()
}
