//! `completions`.

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::cli::Arguments;
use crate::cli::output::Output;
use crate::error::Result;

#[derive(Args)]
pub struct Completions {
    /// Your shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, output: &Output) -> Result<()> {
        // The generator would offer the hidden commands too.
        let all = Arguments::command();
        let mut offered = Command::new("metasquad")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut offered, all.get_name(), &mut script);
        let script = String::from_utf8_lossy(&script);
        output.result(&json!({"shell": self.shell.to_string(), "script": script}), || script.to_string())
    }
}
