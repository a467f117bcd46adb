//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod components;
mod crashes;
mod e2e;
mod guest;
mod install;
mod semver;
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
    /// Kill the program at every step and at random moments, fill its disk and make its folders read-only
    Crashes {
        /// Run only the tests whose names hold one of these
        filters: Vec<String>,
        /// How many random moments to kill at
        #[arg(long, default_value = "1000")]
        moments: usize,
        /// Chooses those moments
        #[arg(long, default_value = "1")]
        seed: u64,
    },
    /// Feed the parsers far more mutated input than `cargo test` does
    Fuzz {
        /// How many inputs each parser gets
        #[arg(long, default_value = "100000")]
        cases: String,
    },
    /// Check that the library and the SDK break no program that was written against a release
    Semver {
        /// The commit to compare with
        #[arg(long, default_value = semver::RELEASED)]
        baseline: String,
    },
    /// Time the release build against floors, and print a table
    Bench {
        /// The benchmarks to run
        #[arg(default_values = ["monitor", "watch", "conflicts", "onboard", "hook", "serve", "churn", "pages", "soak", "knowledge", "tasks", "queue", "history", "landing", "sandbox", "workers", "forge", "readme"])]
        parts: Vec<bench::Part>,
        /// The sizes of federation for `watch`, `serve`, `pages` and `queue`; `churn` and `soak` take the largest
        #[arg(long, value_delimiter = ',', default_value = "100,1000")]
        teams: Vec<usize>,
        /// How long `churn` lasts
        #[arg(long, default_value = "60", value_parser = clap::value_parser!(u32).range(1..))]
        minutes: u32,
        /// A shell command, such as another monitor, to time beside `monitor` in the same federation
        #[arg(long, value_name = "COMMAND")]
        peer: Option<String>,
        /// Time this program, and build none
        #[arg(long, value_name = "PATH")]
        program: Option<std::path::PathBuf>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Components => components::build_all(repository(), &toolchain::wasm_rustc(repository())?),
        Task::E2e { filters } => e2e::run(repository(), &filters),
        Task::Bench { parts, teams, minutes, peer, program } => {
            bench::run(&parts, &teams, minutes, peer.as_deref(), program.as_deref())
        }
        Task::Crashes { filters, moments, seed } => crashes::run(&filters, moments, seed),
        Task::Semver { baseline } => semver::run(repository(), &baseline),
        Task::Fuzz { cases } => {
            shell::run(shell::cargo().args(["test", "--lib", "fuzz::"]).env("PROPTEST_CASES", cases))
        }
    }
}

fn repository() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is a folder of the repository")
}
