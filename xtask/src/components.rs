//! Builds the committed components.

use crate::guest::Guest;
use crate::toolchain::{self, TARGET};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};
use wit_component::ComponentEncoder;

pub fn build_all(repository: &Path) -> Result<()> {
    let rustc = toolchain::wasm_rustc(repository)?;
    let flags = remap_flags(repository, &rustc);
    for guest in Guest::all(repository)? {
        let plugin = guest.plugin.display();
        let size = build(&guest, &rustc, &flags).with_context(|| format!("building {plugin}"))?;
        println!("{plugin}: {} KB", size.div_ceil(1024));
    }
    Ok(())
}

fn build(guest: &Guest, rustc: &Path, flags: &str) -> Result<usize> {
    // Taken first, so that an edit during the build leaves the hash out of date.
    let hash = guest.source_hash()?;
    let module = fs::read(compile(guest, rustc, flags)?)?;
    let component = ComponentEncoder::default().module(&module)?.validate(true).encode()?;
    ensure!(
        !String::from_utf8_lossy(&component).contains("registry/src/"),
        "the component holds a path into this machine's cargo registry"
    );
    fs::write(guest.component_file(), &component)?;
    fs::write(guest.hash_file(), hash + "\n")?;
    Ok(component.len())
}

/// Returns the core module's path.
fn compile(guest: &Guest, rustc: &Path, flags: &str) -> Result<PathBuf> {
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--quiet", "--profile", "component", "--target", TARGET])
        .args(["--message-format", "json-render-diagnostics", "--manifest-path"])
        .arg(guest.cargo_manifest())
        .env("RUSTC", rustc)
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .stderr(Stdio::inherit())
        .output()
        .context("running cargo")?;
    ensure!(output.status.success(), "cargo failed");

    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    messages
        .flatten()
        .flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default())
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .context("cargo built no .wasm file: is the crate a cdylib?")
}

/// Panic messages hold source paths, which would otherwise name this machine's folders.
fn remap_flags(repository: &Path, rustc: &Path) -> String {
    let mut remaps = vec![(repository.to_owned(), "metasquad")];
    remaps.extend(toolchain::print(rustc, "sysroot").map(|sysroot| (sysroot, "rust")));
    remaps.extend(registry_sources().map(|registry| (registry, "crates")));
    let flag = |(from, to): &(PathBuf, &str)| format!("--remap-path-prefix={}={to}", from.display());
    remaps.iter().map(flag).collect::<Vec<_>>().join("\x1f")
}

/// One folder for each registry, named after its host.
fn registry_sources() -> impl Iterator<Item = PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let entries = home.and_then(|home| fs::read_dir(home.join("registry/src")).ok());
    entries.into_iter().flatten().flatten().map(|entry| entry.path())
}
