//! As much of a manifest's `states` as it takes to name a state's phase.

use crate::{Phase, same_name};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Lifecycle {
    /// `None` when the manifest declares no states, so that a test may use any name.
    lifecycle: Option<Vec<String>>,
    terminal: Vec<String>,
    failures: Option<Vec<String>>,
    #[serde(default)]
    waiting: Vec<String>,
}

impl Default for Lifecycle {
    fn default() -> Self {
        Self {
            lifecycle: None,
            terminal: ["complete", "failed", "finished"].map(String::from).into(),
            failures: None,
            waiting: ["paused", "waiting for feedback"].map(String::from).into(),
        }
    }
}

impl Lifecycle {
    pub(super) fn phase_of(&self, state: &str) -> Phase {
        let among = |states: &[String]| states.iter().any(|other| same_name(other, state));
        if same_name(state, "initializing") {
            Phase::NotStarted
        } else if among(&self.terminal) {
            let failed = self.failures.as_deref().map_or(same_name(state, "failed"), among);
            if failed { Phase::Failed } else { Phase::Succeeded }
        } else if among(&self.waiting) {
            Phase::Waiting
        } else {
            let declared = self.lifecycle.as_deref().is_none_or(among);
            assert!(declared, "the manifest declares no state `{state}`");
            Phase::Working
        }
    }
}
