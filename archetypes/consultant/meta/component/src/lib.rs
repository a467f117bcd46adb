//! Watches a standing expert. It rests between questions, so silence alone is no issue.

mod knowledge;

use knowledge::Knowledge;
use metasquad_archetype_sdk::{Signal, prelude::*};
use serde::Deserialize;

const RESTING_STATES: &[&str] = &["ready", "waiting-for-feedback"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    indexing_minutes: Minutes,
    answer_minutes: Minutes,
    stale_knowledge_minutes: Minutes,
    max_open_gaps: usize,
}

struct Consultant;

impl MonitorCollector for Consultant {
    type Custom = Knowledge;

    fn collect(team: &Team) -> Result<StatusData<Knowledge>> {
        Ok(StatusData::read(team, Knowledge::read(team)))
    }
}

impl TriageAnalyzer for Consultant {
    fn diagnose(team: &Team, data: &StatusData<Knowledge>) -> Result<Vec<Issue>> {
        let settings: Settings = team.settings()?;
        let mut issues = data.custom.issues(team, &settings);
        if data.status.is_any(RESTING_STATES) {
            issues.extend(unanswered(team, &data.signals, settings.answer_minutes));
        }
        Ok(issues)
    }

    fn shared_issues(team: &Team) -> Result<Vec<Issue>> {
        shared::issues(team, RESTING_STATES)
    }
}

fn unanswered(team: &Team, inbox: &[Signal], limit: Minutes) -> Option<Issue> {
    let asks = |signal: &&Signal| matches!(signal.kind.as_str(), "question" | "directive");
    let oldest = inbox.iter().find(asks)?;
    let wait = team.age(oldest.sent_at);
    (wait > limit).then(|| {
        let title = format!("A question has had no answer for {}", describe_duration(wait));
        let ids = inbox.iter().filter(asks).map(|signal| format!("signal {}", signal.id));
        Issue::medium("unanswered", title).in_category("inbox").with_evidence(ids)
    })
}

impl RecoveryEngine for Consultant {
    fn remedy(team: &Team, issue: &Issue) -> Result<Vec<Action>> {
        let request = match issue.code.as_str() {
            "indexing-stalled" => "Write down what you know, list the rest as gaps, and go to ready.",
            "stale-knowledge" => "Go back to indexing, and check your notes against the sources.",
            "knowledge-gaps" => "Go back to indexing for these. Send a question for any that you cannot close.",
            // Another directive would only be one more signal left unread.
            "unanswered" => {
                let start = shared::wake(team);
                return Ok(if start.is_empty() { shared::escalate(issue) } else { start });
            }
            _ => return Ok(shared::remedy(team, issue)),
        };
        Ok(shared::instruct(team, issue, request))
    }
}

export_archetype!(Consultant);

#[cfg(test)]
mod tests {
    use super::*;
    use metasquad_archetype_sdk::testing::{FakeTeam, check_scenarios};

    #[test]
    fn scenarios_hold() {
        check_scenarios::<Consultant>("../..");
    }

    #[test]
    fn an_older_team_rests_in_ready_and_is_dated_by_its_learnings() -> Result<()> {
        let resting = FakeTeam::from_manifest(include_str!("../../../archetype.json"))
            .learning("gotcha", "Tokens last 15 minutes", &[])
            .state_in_phase("ready", Phase::Working)
            .exited(0)
            .advance(Minutes::new(600));
        assert!(resting.check::<Consultant>()?.issues.is_empty());
        let month_later = resting.advance(Minutes::new(30 * 24 * 60));
        assert_eq!(month_later.check::<Consultant>()?.codes(), ["stale-knowledge"]);
        Ok(())
    }
}
