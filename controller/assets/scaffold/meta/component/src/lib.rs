//! Notices a team that calls its work done while its checklist has open items.

use metasquad_archetype_sdk::prelude::*;
use serde::{Deserialize, Serialize};

/// Shown under `custom` in `metasquad monitor --json`.
#[derive(Default, Serialize, Deserialize)]
struct Facts {
    open_items: Vec<String>,
}

struct Archetype;

impl MonitorCollector for Archetype {
    type Custom = Facts;

    fn collect(team: &Team) -> Result<StatusData<Facts>> {
        let checklist = team.read_text(".squad/state/TODO.md")?.unwrap_or_default();
        let open = checklist.lines().filter_map(|line| line.trim().strip_prefix("- [ ] "));
        let open_items = open.map(String::from).collect();
        Ok(StatusData::read(team, Facts { open_items }))
    }
}

impl TriageAnalyzer for Archetype {
    fn diagnose(team: &Team, data: &StatusData<Facts>) -> Result<Vec<Issue>> {
        let mut issues = Vec::new();
        if team.phase() == Phase::Succeeded && !data.custom.open_items.is_empty() {
            let issue = Issue::high("open-items", "Finished with items still open");
            issues.push(issue.with_evidence(&data.custom.open_items));
        }
        Ok(issues)
    }
}

impl RecoveryEngine for Archetype {
    fn remedy(team: &Team, issue: &Issue) -> Result<Vec<Action>> {
        Ok(match issue.code.as_str() {
            "open-items" => shared::instruct(team, issue, "Do these, or say why not."),
            _ => shared::remedy(team, issue),
        })
    }
}

export_archetype!(Archetype);

#[test]
fn scenarios_hold() {
    metasquad_archetype_sdk::testing::check_scenarios::<Archetype>("../..");
}
