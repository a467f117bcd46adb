//! Asking an installed agent about itself, without calling a model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::adapters::process;
use crate::error::{Error, Result};
use crate::formats::runner::RunnerKind;

const PATIENCE: Duration = Duration::from_secs(30);
const NO_UPDATES: [(&str, &str); 3] =
    [("DISABLE_AUTOUPDATER", "1"), ("COPILOT_AUTO_UPDATE", "false"), ("OPENCODE_DISABLE_AUTOUPDATE", "1")];

/// An agent's program, with the environment that its runs get.
pub struct Installed<'a> {
    pub path: PathBuf,
    arguments: Vec<String>,
    kind: RunnerKind,
    environment: &'a BTreeMap<String, String>,
}

/// The npm package that brings a kind of agent, and the command that signs it in.
pub fn setup(kind: RunnerKind) -> Option<(&'static str, &'static str)> {
    match kind {
        RunnerKind::Claude => Some(("@anthropic-ai/claude-code", "claude auth login")),
        RunnerKind::Codex => Some(("@openai/codex", "codex login")),
        RunnerKind::Copilot => Some(("@github/copilot", "copilot login")),
        RunnerKind::Opencode => Some(("opencode-ai", "opencode auth login")),
        RunnerKind::Acp | RunnerKind::Command => None,
    }
}

impl<'a> Installed<'a> {
    /// A relative program starts at `root`.
    pub fn find(
        kind: RunnerKind,
        command: &str,
        environment: &'a BTreeMap<String, String>,
        root: &Path,
    ) -> Result<Self> {
        let mut arguments = super::words(kind, command)?;
        let (program, search) =
            (arguments.remove(0), environment.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH")));
        let path = which::which_in(&program, search, root).map_err(|_| {
            let advice = setup(kind).map_or_else(
                || "correct the runner's command".into(),
                |(package, _)| format!("run `npm install -g {package}`"),
            );
            Error::not_found(format!("{program} is not installed, or not on the PATH")).with_hint(advice)
        })?;
        Ok(Self { path, arguments, kind, environment })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).envs(self.environment);
        command
    }

    fn ask(&self, arguments: &[&str]) -> Result<process::Finished> {
        process::run_limited(self.command().args(arguments).envs(NO_UPDATES), PATIENCE)
    }

    /// None for a program whose flags we do not know.
    pub fn version(&self) -> Result<Option<String>> {
        if setup(self.kind).is_none() {
            return Ok(None);
        }
        let answer = self.ask(&["--version"])?;
        let mut words = answer.output.split_whitespace().map(|word| word.trim_end_matches('.'));
        let version = words.find(|word| word.starts_with(|letter: char| letter.is_ascii_digit()) && word.contains('.'));
        let version = version.filter(|_| answer.exit_code == Some(0)).map(str::to_owned);
        version
            .map(Some)
            .ok_or_else(|| Error::failed(format!("`{} --version` failed: {}", self.path.display(), answer.output)))
    }

    /// None where the agent cannot say. Whether its credentials are still good shows only in a run.
    pub fn signed_in(&self) -> Result<Option<bool>> {
        let has_any = |names: &[&str]| {
            names.iter().any(|name| self.environment.contains_key(*name) || std::env::var_os(name).is_some())
        };
        let succeeds = |arguments: &[&str]| Ok(self.ask(arguments)?.exit_code.map(|code| code == 0));
        match self.kind {
            RunnerKind::Claude => succeeds(&["auth", "status"]),
            RunnerKind::Codex if has_any(&["CODEX_API_KEY"]) => Ok(Some(true)),
            RunnerKind::Codex => succeeds(&["login", "status"]),
            RunnerKind::Copilot => {
                Ok(has_any(&["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"])
                    .then_some(true))
            }
            RunnerKind::Opencode | RunnerKind::Acp | RunnerKind::Command => Ok(None),
        }
    }
}
