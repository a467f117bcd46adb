//! Development tasks, run as `cargo xtask TASK`.

mod components;
mod guest;
mod toolchain;

use clap::Parser;
use std::path::Path;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild every committed archetype.wasm, fetching a wasm toolchain if there is none
    Components,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Components => components::build_all(repository()),
    }
}

fn repository() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is a folder of the repository")
}
