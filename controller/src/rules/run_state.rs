//! The states of a run.

use serde::{Deserialize, Serialize};

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunState {
    /// Waiting for a free slot.
    #[default]
    Queued,
    /// The agent is at work.
    Running,
    /// The agent ended by itself.
    Exited,
    /// An operator or a recovery ended it.
    Stopped,
    /// Its supervising process died before recording an end.
    Lost,
}

impl RunState {
    /// Whether the run still holds its workspace.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// As JSON output spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Exited => "exited",
            Self::Stopped => "stopped",
            Self::Lost => "lost",
        }
    }
}
