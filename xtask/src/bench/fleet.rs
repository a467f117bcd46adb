//! A federation in mid-work, half coding teams and half deliverable ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::shell;

pub struct Fleet {
    home: tempfile::TempDir,
    controller: PathBuf,
    /// The registry, and the teams' files that a check reads. From the root.
    pub files: Vec<PathBuf>,
}

impl Fleet {
    /// With no teams yet.
    pub fn empty(controller: &Path) -> Result<Self> {
        let fleet = Self {
            home: tempfile::tempdir()?,
            controller: controller.to_owned(),
            files: vec![".squad/teams.json".into()],
        };
        fs::create_dir(fleet.root())?;
        let start = "git init -q -b main; git config user.name bench; git config user.email bench@localhost; git commit -q --allow-empty -m Start";
        shell::run(fleet.command("sh").args(["-ec", start]))?;
        shell::read(&mut fleet.controller(&["init"]))?;
        Ok(fleet)
    }

    pub fn onboard(&self, list: serde_json::Value) -> Result<()> {
        fs::write(self.home.path().join("teams.json"), list.to_string())?;
        shell::read(&mut self.controller(&["onboard", "--from", "../teams.json"])).map(drop)
    }

    pub fn create(controller: &Path, teams: usize, placement: &str) -> Result<Self> {
        let mut fleet = Self::empty(controller)?;
        let team = |number: usize| json!({"name": format!("team-{number}"), "archetype": (["coding", "deliverable"][number % 2]), "placement": placement});
        fleet.onboard((0..teams).map(team).collect())?;
        let parent = Path::new(if placement == "worktree" { ".worktrees" } else { ".squad-teams" });
        (0..teams).try_for_each(|number| fleet.put_to_work(&parent.join(format!("team-{number}")), number % 2 == 0))?;
        Ok(fleet)
    }

    fn put_to_work(&mut self, workspace: &Path, coding: bool) -> Result<()> {
        let signal = |kind: &str| {
            json!({"type": kind, "subject": "Scope", "body": "Leave the old importer as it is."}).to_string()
        };
        let learning =
            json!({"type": "gotcha", "content": "The importer retries for ever on a 409.", "confidence": "medium"});
        let (state, own_file) = if coding {
            ("implementing", (".squad/pr-status.json", json!({"number": 7, "state": "open", "draft": true})))
        } else {
            ("distilling", ("raw/services.json", json!({"services": ["payments", "search"]})))
        };
        let files = [
            (
                ".squad/status.json",
                json!({"state": state, "step": "the second module", "progress_pct": 40}).to_string(),
            ),
            (".squad/signals/inbox/1798215605-directive.json", signal("directive")),
            (".squad/signals/outbox/1798215606-report.json", signal("report")),
            (".squad/learnings/log.jsonl", format!("{learning}\n").repeat(3)),
            (own_file.0, own_file.1.to_string()),
        ];
        for (path, content) in files {
            fs::write(self.root().join(workspace).join(path), content)?;
            self.files.push(workspace.join(path));
        }
        self.files.push(workspace.join(".squad/archetype.json"));
        Ok(())
    }

    pub fn root(&self) -> PathBuf {
        self.home.path().join("repository")
    }

    pub fn controller(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.controller);
        command.args(arguments);
        command
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        // Cargo's library path would slow every start.
        command.current_dir(self.root()).env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("LD_LIBRARY_PATH");
        command.env("OTEL_SDK_DISABLED", "true").env("METASQUAD_CACHE_DIR", self.home.path().join("cache"));
        command
    }
}
