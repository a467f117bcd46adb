//! A federation in mid-work, half coding teams and half deliverable ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::shell;

const LOG: &str = "run-output.log";

fn signal(kind: &str) -> String {
    json!({"type": kind, "subject": "Scope", "body": "Leave the old importer as it is."}).to_string()
}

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

    /// With this many committed files of 4 KB, twenty to a folder.
    pub fn with_source(controller: &Path, files: usize) -> Result<Self> {
        let fleet = Self::empty(controller)?;
        for number in 0..files {
            let folder = fleet.root().join(format!("src/module-{}", number / 20));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("{number}.txt")), format!("line of {number:07}\n").repeat(256))?;
        }
        // Git reads a file again at each `status` while it is as young as the index.
        let commit = "find src -type f -exec touch -d '1 hour ago' {} +; git add -A; git commit -q -m Source";
        shell::run(fleet.command("sh").args(["-ec", commit])).map(|()| fleet)
    }

    pub fn create(controller: &Path, teams: usize, placement: &str) -> Result<Self> {
        Self::empty(controller)?.with_teams(teams, placement)
    }

    pub fn with_teams(self, teams: usize, placement: &str) -> Result<Self> {
        let mut fleet = self;
        let team = |number: usize| json!({"name": format!("team-{number}"), "archetype": (["coding", "deliverable"][number % 2]), "placement": placement});
        fleet.onboard((0..teams).map(team).collect())?;
        let parent = Path::new(if placement == "worktree" { ".worktrees" } else { ".squad-teams" });
        (0..teams).try_for_each(|number| fleet.put_to_work(&parent.join(format!("team-{number}")), number % 2 == 0))?;
        if placement == "worktree" {
            let commit = "for team in .worktrees/*; do (cd $team; echo $team > ${team#*/}.txt; git add ./*.txt; git commit -q -m Work); done";
            shell::run(fleet.command("sh").args(["-ec", commit]))?;
        }
        Ok(fleet)
    }

    /// Multiplies each directory team's learnings, log and signals. The added signals are older, and acknowledged.
    pub fn lengthen_history(&self, factor: usize) -> Result<()> {
        for workspace in self.root().join(".squad-teams").read_dir()? {
            let workspace = workspace?.path();
            for log in [".squad/learnings/log.jsonl", LOG].map(|path| workspace.join(path)) {
                fs::write(&log, fs::read(&log)?.repeat(factor))?;
            }
            for (mailbox, kind) in [("inbox", "directive"), ("outbox", "report")] {
                for age in 1..factor {
                    let path = workspace.join(format!(".squad/signals/{mailbox}/{}-{kind}.json", 1_798_215_600 - age));
                    fs::write(&path, signal(kind))?;
                    fs::write(path.with_extension("json.ack"), "{}")?;
                }
            }
        }
        Ok(())
    }

    fn put_to_work(&mut self, workspace: &Path, coding: bool) -> Result<()> {
        fs::write(self.root().join(workspace).join(LOG), "Reading the importer's tests.\n".repeat(20))?;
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
