//! A third-party archetype: no endpoint may be deployed without a test.

use metasquad_archetype_sdk::prelude::*;
use serde::{Deserialize, Serialize};

const ENDPOINTS: &str = ".squad/state/endpoints.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    deploy_minutes: Minutes,
}

#[derive(Deserialize)]
struct Endpoint {
    route: String,
    #[serde(default)]
    tested: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Facts {
    untested: Vec<String>,
    broken_files: BrokenFiles,
}

struct Backend;

impl MonitorCollector for Backend {
    type Custom = Facts;

    fn collect(team: &Team) -> Result<StatusData<Facts>> {
        let mut facts = Facts::default();
        if team.read_status().is("deploying") {
            let endpoints: Vec<Endpoint> = facts.broken_files.read_json(team, ENDPOINTS).unwrap_or_default();
            let untested = endpoints.into_iter().filter(|endpoint| !endpoint.tested);
            facts.untested = untested.map(|endpoint| endpoint.route).collect();
        }
        Ok(StatusData::read(team, facts))
    }
}

impl TriageAnalyzer for Backend {
    fn diagnose(team: &Team, data: &StatusData<Facts>) -> Result<Vec<Issue>> {
        let mut issues = data.custom.broken_files.issues();
        if !data.custom.untested.is_empty() {
            let issue = Issue::critical("untested-endpoints", "Deploying endpoints that have no test");
            issues.push(issue.in_category("tests").with_evidence(&data.custom.untested));
        }
        if data.status.is("deploying")
            && let Some(stay) = team.overstay(team.settings::<Settings>()?.deploy_minutes)
        {
            let title = format!("Still deploying after {}", describe_duration(stay));
            issues.push(Issue::high("deploy-stalled", title).stalled());
        }
        Ok(issues)
    }
}

impl RecoveryEngine for Backend {
    fn remedy(team: &Team, issue: &Issue) -> Result<Vec<Action>> {
        Ok(match issue.code.as_str() {
            "untested-endpoints" => shared::instruct(team, issue, "Go back and test these first."),
            // Interrupting a deployment can do more harm than a slow one.
            "deploy-stalled" => shared::escalate(issue),
            _ => shared::remedy(team, issue),
        })
    }
}

export_archetype!(Backend);

#[cfg(test)]
#[test]
fn scenarios_hold() {
    metasquad_archetype_sdk::testing::check_scenarios::<Backend>("../..");
}
