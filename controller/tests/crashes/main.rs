//! Every mishap in every command. `cargo xtask crashes` runs it.

#[path = "../cli/crashing/mishaps.rs"]
mod mishaps;
#[path = "../cli/crashing/scenes.rs"]
mod scenes;
#[path = "../cli/crashing/stage.rs"]
mod stage;
#[allow(dead_code, unused_imports, reason = "the command-line tests use the rest")]
#[path = "../cli/support/mod.rs"]
mod support;

use scenes::SCENES;
use stage::{Remedy, Stage};
use support::Outcome;

const PAGE: u64 = 4096;

fn in_every_scene(what: &str, mishap: impl Fn(&Stage) -> usize) {
    for scene in SCENES {
        println!("{what}: {} in {}", mishap(&Stage::new(scene)), scene.name);
    }
}

fn setting(name: &str) -> u64 {
    std::env::var(name).expect("`cargo xtask crashes` sets it").parse().unwrap()
}

#[test]
fn a_kill_at_every_step() {
    in_every_scene("steps killed at", |stage| {
        Remedy::BOTH.map(|remedy| mishaps::kill_at_steps(stage, 1, |_| remedy))[0]
    });
}

#[test]
fn kills_at_random_moments() {
    let each = (setting("CRASH_MOMENTS") as usize).div_ceil(SCENES.len());
    in_every_scene("random kills", |stage| mishaps::kill_at_random(stage, each, setting("CRASH_SEED")));
}

#[test]
fn each_folder_read_only() {
    in_every_scene("failures from a read-only folder", |stage| mishaps::read_only(stage, &mishaps::FOLDERS));
}

/// A file system in memory, over the folder that holds the repository and the temporary files.
struct Disk<'a>(&'a Stage);

impl<'a> Disk<'a> {
    fn mount(stage: &'a Stage) -> Self {
        stage.on_home("mount -t tmpfs disk");
        Self(stage)
    }

    fn leave_free(&self, bytes: u64) {
        let disk = rustix::fs::statvfs(self.0.home()).unwrap();
        let used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize;
        self.0.on_home(&format!("mount -t tmpfs -o remount,size={} disk", used + bytes));
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.0.on_home("umount --lazy");
    }
}

/// With one more page free each time, the disk fills at each write in turn.
#[test]
fn a_disk_that_fills_at_every_page() {
    in_every_scene("failures from a full disk", |stage| {
        let disk = Disk::mount(stage);
        let fails_with = |pages: &u64| {
            stage.rewind();
            disk.leave_free(pages * PAGE);
            let outcome = Outcome::of(stage.command(&[]).spawn().unwrap());
            disk.leave_free(1 << 30);
            stage.judge_failure(&outcome, Remedy::BOTH[*pages as usize % 2], &format!("{pages} free pages"))
        };
        let failures = (0..).take_while(fails_with).count();
        assert!(failures > 0);
        failures
    });
}
