//! What an agent does during a run, in one shape for every runner.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rules::cost::Usage;
use crate::rules::outcome::RunOutcome;

/// A line of a run's event log.
#[derive(Serialize, Deserialize)]
pub(crate) struct Logged {
    #[serde(flatten)]
    pub event: AgentEvent,
    pub at: jiff::Timestamp,
}

/// One event of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentEvent {
    /// More of the agent's answer.
    MessageDelta {
        /// To be joined to what came before.
        text: String,
    },
    /// More of its reasoning.
    ReasoningDelta {
        /// To be joined to what came before.
        text: String,
    },
    /// It calls a tool.
    ToolCall {
        /// Pairs the call with its result.
        #[serde(default)]
        id: String,
        /// The tool, as the agent names it.
        name: String,
        /// Cut short, as text, if they are long.
        #[serde(default)]
        arguments: Value,
    },
    /// A tool answers.
    ToolResult {
        /// The call's id.
        #[serde(default)]
        id: String,
        /// Cut short, if it is long.
        #[serde(default)]
        text: String,
        /// Whether the call failed or was refused.
        #[serde(default)]
        is_error: bool,
    },
    /// All that the run has used of one model so far.
    Usage {
        /// The model.
        model: String,
        /// Its tokens.
        #[serde(flatten)]
        usage: Usage,
    },
    /// The agent reports a failure.
    Error {
        /// In its own words.
        message: String,
    },
    /// Text that the agent's program printed outside its protocol.
    Output {
        /// To be joined to what came before.
        text: String,
    },
    /// A word from the controller, such as a budget warning.
    Notice {
        /// One sentence.
        message: String,
    },
    /// The run is over. Nothing follows.
    End {
        /// How it turned out.
        outcome: RunOutcome,
        /// The particulars.
        detail: Option<String>,
    },
}
