//! The long crash tests.

use anyhow::Result;

use crate::shell::{self, cargo};

/// In namespaces of its own, any user may mount the small disk that a test fills.
const RUNNER: &str = r#"target.'cfg(target_os = "linux")'.runner = ["unshare", "--map-root-user", "--mount"]"#;

pub fn run(filters: &[String], moments: usize, seed: u64) -> Result<()> {
    let mut tests = cargo();
    tests.args(["test", "--config", RUNNER, "--workspace", "--test", "crashes", "--", "--nocapture"]).args(filters);
    shell::run(tests.env("CRASH_MOMENTS", moments.to_string()).env("CRASH_SEED", seed.to_string()))
}
