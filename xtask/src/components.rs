//! Builds the committed components, with the command that authors use.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::guest::Guest;
use crate::shell;
use crate::toolchain::RUSTC_VARIABLE;

pub fn build_all(repository: &Path, rustc: &Path) -> Result<()> {
    // The build that `cargo test --workspace` makes, so that wasmtime is compiled once.
    let controller = shell::build_controller(&["test", "--workspace", "--no-run"])?;
    for guest in Guest::all(repository)? {
        // Taken first, so that an edit during the build leaves the hash out of date.
        let hash = guest.source_hash()?;
        let mut build = Command::new(&controller);
        shell::run(
            build.args(["archetype", "build"]).arg(&guest.plugin).current_dir(repository).env(RUSTC_VARIABLE, rustc),
        )?;
        let component = String::from_utf8_lossy(&fs::read(guest.component_file())?).into_owned();
        let local = ["registry/src/", &repository.to_string_lossy()].iter().any(|path| component.contains(path));
        ensure!(!local, "{} holds a path of this machine", guest.component_file().display());
        fs::write(guest.hash_file(), hash + "\n")?;
    }
    Ok(())
}
