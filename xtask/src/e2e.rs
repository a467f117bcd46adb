//! Checks the product as its users get it: packaged, installed outside the checkout, and among real programs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::shell::{self, cargo};
use crate::toolchain::{self, RUSTC_VARIABLE};

/// The versions that the runners are known to work with.
const AGENTS: [&str; 4] =
    ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "@github/copilot@1.0.102", "opencode-ai@1.19.5"];

/// `filters` pick tests by name, as for `cargo test`.
pub fn run(repository: &Path, filters: &[String]) -> Result<()> {
    let rustc = toolchain::wasm_rustc(repository)?;
    crate::components::build_all(repository, &rustc)?;
    lint_guest_code(repository, &rustc)?;
    let prefix = tempfile::tempdir()?;
    let installed = install(repository, prefix.path())?;

    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths([install_agents(repository)?].into_iter().chain(std::env::split_paths(&inherited)))?;

    let mut tests = cargo();
    tests.env("PATH", path);
    tests.args(["test", "--workspace", "--test", "e2e", "--", "--test-threads=1"]).args(filters);
    if !repository.join("../shared").is_dir() {
        eprintln!("warning: there is no ../shared, so the tests whose names start with shared_ are NOT run");
        tests.args(["--skip", "::shared_"]);
    }
    shell::run(tests.env("METASQUAD_UNDER_TEST", installed).env(RUSTC_VARIABLE, rustc))?;
    // Their scenarios again, now against the components that were just built.
    shell::run(cargo().args(["test", "--workspace", "--test", "cli", "every_shipped_archetype"]))
}

/// Returns the folder of their programs.
fn install_agents(repository: &Path) -> Result<PathBuf> {
    let prefix = repository.join("target/agents");
    let mut npm = std::process::Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund", "--no-update-notifier", "--prefix"]).arg(&prefix).args(AGENTS);
    shell::run(&mut npm).map(|()| prefix.join("node_modules/.bin"))
}

/// Part of the SDK compiles only for wasm, so clippy on the workspace never sees it.
fn lint_guest_code(repository: &Path, rustc: &Path) -> Result<()> {
    let mut clippy = std::process::Command::new(rustc.with_file_name("cargo-clippy"));
    clippy.args(["clippy", "--package", "metasquad-archetype-sdk", "--target", toolchain::TARGET]);
    clippy.args(["--target-dir", "target/wasm-lint", "--", "-D", "warnings"]);
    shell::run(clippy.current_dir(repository).env("RUSTC", rustc))
}

/// Installs from the packaged crate, which proves that it holds all that it needs.
fn install(repository: &Path, prefix: &Path) -> Result<PathBuf> {
    let target = repository.join("target");
    shell::run(
        cargo().args(["package", "--package", "metasquad", "--no-verify", "--allow-dirty", "--target-dir"]).arg(prefix),
    )?;
    let mut packaged = prefix.join("package").read_dir()?.flatten().map(|entry| entry.path());
    let archive = packaged.find(|path| path.extension().is_some_and(|ending| ending == "crate"));
    let archive = archive.ok_or_else(|| anyhow::anyhow!("cargo packaged nothing"))?;
    shell::run(std::process::Command::new("tar").arg("-xzmf").arg(&archive).current_dir(prefix))?;
    let source = prefix.join(archive.file_stem().unwrap_or_default());
    let mut install = cargo();
    shell::run(
        install
            .args(["install", "--locked", "--path"])
            .arg(source)
            .arg("--root")
            .arg(prefix)
            .arg("--target-dir")
            .arg(target),
    )?;
    Ok(prefix.join("bin/metasquad"))
}
