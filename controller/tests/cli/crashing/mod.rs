//! A sample of the mishaps that `cargo xtask crashes` tries in full. Fail points exist only in a debug build.
#![cfg(debug_assertions)]

mod mishaps;
mod scenes;
mod stage;

use scenes::SCENES;
use stage::{Remedy, Stage};

#[test]
fn a_command_that_is_killed_or_cannot_write_loses_nothing_and_can_be_finished() {
    for (scene, seed) in SCENES.iter().zip(1..) {
        let stage = Stage::new(scene);
        assert!(mishaps::kill_at_steps(&stage, 7, |count| Remedy::BOTH[count % 2]) > 0);
        mishaps::kill_at_random(&stage, 1, seed);
        assert_eq!(mishaps::read_only(&stage, &mishaps::FOLDERS[..1]), 1);
    }
}
