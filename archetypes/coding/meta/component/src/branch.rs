//! Whether the team's branch can be merged.

use crate::Settings;
use metasquad_archetype_sdk::{Conflict, GitFacts, RunState, Timestamp, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Branch {
    commits_ahead: u32,
    commits_behind: u32,
    /// The team's own latest commit. Until it has one, the branch's tip is the base's.
    pub last_commit_at: Option<Timestamp>,
    mid_merge: bool,
    base_conflicts: Vec<String>,
    team_conflicts: Vec<Conflict>,
    /// Kept as a fact, so that trouble with git does not hide the team's other issues.
    error: Option<String>,
}

impl Branch {
    /// `None` for a directory team.
    pub fn read(team: &Team, against_other_teams: bool) -> Option<Self> {
        let branch = team.git().transpose()?.and_then(|git| Self::inspect(team, &git, against_other_teams));
        Some(branch.unwrap_or_else(|error| Self { error: Some(error.to_string()), ..Self::default() }))
    }

    fn inspect(team: &Team, git: &GitFacts, against_other_teams: bool) -> Result<Self> {
        let mut branch = Self {
            commits_ahead: git.commits_ahead,
            commits_behind: git.commits_behind,
            last_commit_at: (git.commits_ahead > 0).then_some(git.last_commit_at),
            mid_merge: git.mid_merge,
            ..Self::default()
        };
        // A trial merge is the dearest question, and a conflict takes commits on both sides.
        if git.commits_ahead > 0 && git.commits_behind > 0 {
            branch.base_conflicts = team.base_conflicts()?;
        }
        if git.commits_ahead > 0 && against_other_teams {
            branch.team_conflicts = team.conflicts()?;
            branch.team_conflicts.retain(|conflict| conflict.team.is_some());
        }
        Ok(branch)
    }

    pub fn issues(&self, team: &Team, settings: &Settings) -> Vec<Issue> {
        let mut issues = Vec::new();
        if let Some(error) = &self.error {
            issues.push(Issue::medium("git-unreadable", "The branch cannot be read").with_evidence([error]));
        }
        if self.mid_merge {
            // An active agent in mid-merge is most likely resolving the conflicts.
            let running = team.run().is_some_and(|run| run.state == RunState::Running);
            if !running || team.idle_time() > settings.mid_merge_minutes {
                issues.push(Issue::high("mid-merge", "A merge or rebase was left half-way"));
            }
        } else if !self.base_conflicts.is_empty() {
            let issue = Issue::high("merge-conflict", "The branch conflicts with its base");
            issues.push(issue.with_evidence(&self.base_conflicts));
        }
        if !self.team_conflicts.is_empty() {
            let issue = Issue::low("team-conflict", "The branch conflicts with other teams' work");
            issues.push(issue.with_evidence(self.team_conflicts.iter().map(describe)));
        }
        issues.into_iter().map(|issue| issue.in_category("git")).collect()
    }
}

fn describe(conflict: &Conflict) -> String {
    format!("{}: {}", conflict.team.as_deref().unwrap_or("the base"), conflict.files.join(", "))
}
