//! Running other programs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Cargo, in the repository, without the variables that `cargo run` sets for this package.
///
/// Build scripts watch some of them, so leaving them in would rebuild their crates.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let ours = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    std::env::vars().map(|(name, _)| name).filter(ours).fold(&mut cargo, |cargo, name| cargo.env_remove(name));
    cargo.current_dir(crate::repository());
    cargo
}

/// Returns what `command` prints on stdout. Its stderr is ours.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

pub fn run(command: &mut Command) -> Result<()> {
    read(command.stdout(Stdio::inherit())).map(drop)
}

/// Builds with these arguments, and returns the path of the `metasquad` program.
pub fn build_controller(arguments: &[&str]) -> Result<std::path::PathBuf> {
    let printed = read(cargo().args(arguments).args(["--message-format", "json-render-diagnostics"]))?;
    let messages = serde_json::Deserializer::from_str(&printed).into_iter::<serde_json::Value>().flatten();
    let mut programs = messages.filter_map(|message| message["executable"].as_str().map(std::path::PathBuf::from));
    programs.find(|program| program.ends_with("metasquad")).context("cargo built no metasquad program")
}
