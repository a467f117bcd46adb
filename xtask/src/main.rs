//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod components;
mod e2e;
mod guest;
mod install;
mod shell;
mod toolchain;

use clap::Parser;
use std::path::Path;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild every committed archetype.wasm, fetching a wasm toolchain if there is none
    Components,
    /// Rebuild the components, install the program from its archive and from git, and try it among real programs
    E2e {
        /// Run only the tests whose names hold one of these
        filters: Vec<String>,
    },
    /// Time the release build against floors, and print a table
    Bench {
        /// The benchmarks to run
        #[arg(default_values = ["monitor", "hook", "serve", "soak", "knowledge", "tasks", "workers"])]
        parts: Vec<bench::Part>,
        /// The sizes of federation to time
        #[arg(long, value_delimiter = ',', default_value = "100,1000")]
        teams: Vec<usize>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Components => components::build_all(repository(), &toolchain::wasm_rustc(repository())?),
        Task::E2e { filters } => e2e::run(repository(), &filters),
        Task::Bench { parts, teams } => bench::run(&parts, &teams),
    }
}

fn repository() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is a folder of the repository")
}
