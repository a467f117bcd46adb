//! What the host can say about a team.

use crate::{Timestamp, same_name};
use serde::{Deserialize, Serialize};

/// Where the team stands, as far as the controller has accepted it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Spelled as the lifecycle declares it, or `initializing` before the first state.
    pub state: String,
    /// The playbook step that the team named.
    pub step: Option<String>,
    /// The team's own estimate, from 0 to 100.
    pub progress_pct: Option<u8>,
    /// The error that the team reported.
    pub error: Option<String>,
    /// When the status file last changed on disk.
    pub written_at: Option<Timestamp>,
}

impl Status {
    /// Whether the team is in this state, compared by [`same_name`].
    pub fn is(&self, state: &str) -> bool {
        same_name(&self.state, state)
    }

    /// Whether the team is in one of these states.
    pub fn is_any(&self, states: &[&str]) -> bool {
        states.iter().any(|state| self.is(state))
    }
}

/// What the lifecycle says of the current state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// The team has not entered its lifecycle.
    NotStarted,
    /// The next move is the team's.
    Working,
    /// The next move is someone else's.
    Waiting,
    /// A terminal state that is not a failure.
    Succeeded,
    /// A terminal state that is a failure.
    Failed,
}

impl Phase {
    /// Whether the state is terminal.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// One direction of a team's signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mailbox {
    /// To the team.
    Inbox,
    /// From the team.
    Outbox,
}

/// A message to or from the team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signal {
    /// What `metasquad signals NAME --ack` takes.
    pub id: String,
    /// Lower case: `directive`, `question`, `report`, `alert` or an agent's own word.
    pub kind: String,
    /// Who sent it.
    pub sender: String,
    /// Its one-line summary.
    pub subject: String,
    /// Its text.
    pub body: String,
    /// When it was sent.
    pub sent_at: Timestamp,
    /// Whether its reader has acknowledged it.
    pub acknowledged: bool,
}

/// An entry of the team's learning log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Learning {
    /// Lower case: `discovery`, `correction`, `pattern`, `technique`, `gotcha` or another word.
    pub kind: String,
    /// What was learned.
    pub content: String,
    /// How sure the team was.
    pub confidence: Option<String>,
    /// The team's own labels.
    pub tags: Vec<String>,
    /// When it was recorded.
    pub recorded_at: Option<Timestamp>,
}

/// How a run stands, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunState {
    /// Waiting for a free slot.
    Queued,
    /// The agent is alive.
    Running,
    /// The agent ended by itself.
    Exited,
    /// An operator or a recovery ended it.
    Stopped,
    /// Its supervising process died before recording an end.
    Lost,
}

/// One agent process in the team's workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// How it stands.
    pub state: RunState,
    /// When it started.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// 128 + N when signal N ended it.
    pub exit_code: Option<i32>,
}

/// A file or folder in the workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileInfo {
    /// The last part of its path.
    pub name: String,
    /// Whether it is a folder.
    pub is_dir: bool,
    /// Its size in bytes.
    pub size: u64,
    /// When it last changed.
    pub modified_at: Timestamp,
}

/// One way in which a document breaks its schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// A JSON path such as `$.items[2].id`.
    pub path: String,
    /// What is wrong there.
    pub message: String,
}

/// Where a worktree team's branch stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GitFacts {
    /// The team's branch.
    pub branch: String,
    /// The branch that it started from.
    pub base: String,
    /// Commits that the base lacks.
    pub commits_ahead: u32,
    /// Commits that the team's branch lacks.
    pub commits_behind: u32,
    /// When the branch's tip was committed.
    pub last_commit_at: Timestamp,
    /// Whether a merge or rebase has stopped half-way in the workspace.
    pub mid_merge: bool,
}

/// Files in which the team's commits would not merge with another branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conflict {
    /// The other team, or `None` for the base branch.
    pub team: Option<String>,
    /// The paths in conflict.
    pub files: Vec<String>,
}
