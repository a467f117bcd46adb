//! The team's account of its rows and checks.

use metasquad_archetype_sdk::Issue;
use serde::{Deserialize, Serialize};

pub const PATH: &str = ".squad/state/pipeline.json";

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    stages: Vec<Stage>,
    #[serde(default)]
    checks: Vec<Check>,
}

#[derive(Serialize, Deserialize)]
struct Stage {
    name: String,
    rows: u64,
    /// Rows removed on purpose, by a filter or a grouping.
    #[serde(default)]
    dropped: u64,
}

#[derive(Serialize, Deserialize)]
struct Check {
    name: String,
    passed: bool,
    detail: Option<String>,
}

impl Ledger {
    pub fn row_issue(&self, allowed_percent: f64) -> Option<Issue> {
        let first = self.stages.first()?;
        if first.rows == 0 {
            let issue = Issue::high("no-rows", format!("The first stage, {}, found no rows", first.name));
            return Some(issue.in_category("data"));
        }
        let handovers = self.stages.iter().zip(&self.stages[1..]);
        let losses: Vec<_> = handovers.filter_map(|(from, to)| loss(from, to, allowed_percent)).collect();
        (!losses.is_empty()).then(|| {
            Issue::high("rows-lost", "Rows went missing between stages").in_category("data").with_evidence(losses)
        })
    }

    pub fn check_issue(&self) -> Option<Issue> {
        let failed: Vec<_> = self.checks.iter().filter(|check| !check.passed).collect();
        let describe = |check: &&Check| format!("{}: {}", check.name, check.detail.as_deref().unwrap_or("failed"));
        (!failed.is_empty()).then(|| {
            let title = format!("{} of {} checks failed", failed.len(), self.checks.len());
            Issue::high("validation-failed", title).in_category("data").with_evidence(failed.iter().map(describe))
        })
    }
}

fn loss(from: &Stage, to: &Stage, allowed_percent: f64) -> Option<String> {
    let lost = from.rows.saturating_sub(to.rows).saturating_sub(to.dropped);
    (lost > 0 && lost as f64 * 100.0 > from.rows as f64 * allowed_percent)
        .then(|| format!("{lost} of {} rows between {} and {}", from.rows, from.name, to.name))
}
