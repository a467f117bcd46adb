//! What triage finds, what recovery proposes, and the health that follows.

use serde::{Deserialize, Serialize};

use super::custom_action;
use super::lifecycle::Phase;
use crate::error::Error;

/// The categories that mean something to the controller.
pub mod category {
    /// A state that the lifecycle does not allow, or a changed lifecycle.
    pub const STATE_MACHINE: &str = "state-machine";
    /// A component that cannot be loaded, traps or passes a limit.
    pub const PLUGIN: &str = "plugin";
    /// A missing or half-made workspace.
    pub const WORKSPACE: &str = "workspace";
    /// A file that cannot be read as its format.
    pub const BAD_FILE: &str = "bad-file";
    /// A run that ended in a way that another would too.
    pub const RUN: &str = "run";
    /// A write that the policy forbids.
    pub const POLICY: &str = "policy";
    /// A budget that is used up.
    pub const BUDGET: &str = "budget";
    /// A state or a recovery that waits for the operator's approval.
    pub const APPROVAL: &str = "approval";
    /// A team that the supervisor has handed to the operator.
    pub const ESCALATED: &str = "escalated";
    /// A change that should not land as it is, such as one that deletes tests. Only a person who names it can land it.
    pub const UNFIT: &str = "unfit";
    /// A claim that is false or could not be checked, or a change that could not land.
    pub const DELIVERY: &str = "delivery";
    /// A workspace that is not on its branch, or a base that is gone or was rewritten.
    pub const BRANCH: &str = "branch";
    /// A team that makes no progress. Components report it.
    pub const STALLED: &str = "stalled";
}

/// The codes of the controller's own issues that recovery acts on.
pub(crate) mod code {
    /// The SDK's shared rules give these two, for a team's signals.
    pub const QUESTION: &str = "question";
    pub const ALERT: &str = "alert";
    pub const SIGNED_OUT: &str = "authentication";
    pub const BUDGET_SPENT: &str = "budget-spent";
    /// The agent's command was not found, or is not executable.
    pub const CANNOT_START: &str = "cannot-start";
    pub const OVERRUN: &str = "run-too-long";
    pub const NEEDS_APPROVAL: &str = "needs-approval";
    pub const FALSE_CLAIM: &str = "false-claim";
    pub const LANDING_REFUSED: &str = "landing-refused";
    pub const UNREAD_FEEDBACK: &str = "unread-feedback";
    pub const UNREAD_REVIEW: &str = "unread-review";
    /// The archetype `coding` gives this.
    pub const TEAM_CONFLICT: &str = "team-conflict";
}

/// How much an issue matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Low,
    /// Needs a look.
    Medium,
    /// Work is held up.
    High,
    /// The team cannot work.
    Critical,
}

/// One thing that is wrong with one team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Issue {
    /// How much it matters.
    pub severity: Severity,
    /// One of [`category`], or an archetype's own word.
    pub category: String,
    /// The rule that fired.
    pub code: String,
    /// One line for a person.
    pub title: String,
    /// The facts behind it.
    pub evidence: Vec<String>,
}

impl Issue {
    /// The controller's own finding, with the error's hint as evidence.
    pub(crate) fn from_error(severity: Severity, category: &str, code: &str, error: &Error) -> Self {
        let evidence = error.hint().map(str::to_owned).into_iter().collect();
        Self { severity, category: category.into(), code: code.into(), title: error.to_string(), evidence }
    }
}

/// A recovery that a component proposes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Action {
    /// What to do.
    #[serde(flatten)]
    pub kind: ActionKind,
    /// Why.
    pub reason: String,
}

impl Action {
    /// Its argument, or else its reason.
    pub fn particulars(&self) -> &str {
        match &self.kind {
            ActionKind::SendDirective { text } | ActionKind::Escalate { message: text } => text,
            ActionKind::Relaunch { step: Some(name) } | ActionKind::RunHook { hook: name } => name,
            ActionKind::Custom { name, .. } if !custom_action::NAMES.contains(&name.as_str()) => name,
            _ => &self.reason,
        }
    }
}

/// What a recovery does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ActionKind {
    /// Put a directive in the inbox.
    SendDirective {
        /// The directive.
        text: String,
    },
    /// Start a run.
    Relaunch {
        /// The one playbook step to ask for.
        step: Option<String>,
    },
    /// Snapshot, clear the status and run the cleanup hook.
    Reset,
    /// Pause the team.
    Pause,
    /// End the live run.
    Stop,
    /// Snapshot and run one of the archetype's hooks.
    RunHook {
        /// `cleanup`, or the name of a script in the archetype's `hooks/`.
        hook: String,
    },
    /// Ask the operator to look.
    Escalate {
        /// What to tell them.
        message: String,
    },
    /// An action by name: `verify`, `land`, `sync`, `enter-state`, or one that only a later host may know.
    Custom {
        /// Its name.
        name: String,
        /// Its arguments, as JSON text.
        arguments: String,
    },
}

impl ActionKind {
    /// Whether it is refused while a run is alive.
    pub(crate) fn needs_idle_team(&self) -> bool {
        match self {
            Self::Relaunch { .. } | Self::Reset | Self::RunHook { .. } => true,
            Self::Custom { name, .. } => name == custom_action::LAND || name == custom_action::SYNC,
            _ => false,
        }
    }

    /// The name of a custom action that this host knows, such as `enter-state`, and otherwise that of the kind.
    pub(crate) fn specific_name(&self) -> &str {
        match self {
            Self::Custom { name, .. } if custom_action::NAMES.contains(&name.as_str()) => name,
            _ => self.name(),
        }
    }

    /// The `kind` that JSON output shows.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SendDirective { .. } => "send-directive",
            Self::Relaunch { .. } => "relaunch",
            Self::Reset => "reset",
            Self::Pause => "pause",
            Self::Stop => "stop",
            Self::RunHook { .. } => "run-hook",
            Self::Escalate { .. } => "escalate",
            Self::Custom { .. } => "custom",
        }
    }
}

/// A team's condition in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// No issues.
    Healthy,
    /// Some issue.
    Degraded,
    /// An issue of category `stalled`.
    Stalled,
    /// A failure state or a critical issue.
    Failed,
}

impl Health {
    pub(crate) fn of(phase: Phase, issues: &[Issue]) -> Self {
        if phase == Phase::Failed || issues.iter().any(|issue| issue.severity == Severity::Critical) {
            Self::Failed
        } else if issues.iter().any(|issue| issue.category == category::STALLED) {
            Self::Stalled
        } else if issues.is_empty() {
            Self::Healthy
        } else {
            Self::Degraded
        }
    }
}
