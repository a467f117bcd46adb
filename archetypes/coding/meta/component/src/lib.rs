//! Watches a team that changes code: its tests, its branch and its pull request.

mod branch;
mod pull_request;
mod test_results;

use branch::Branch;
use metasquad_archetype_sdk::prelude::*;
use pull_request::PullRequest;
use serde::{Deserialize, Serialize};
use test_results::TestResults;

const PR_STATES: &[&str] = &["pr-open", "pr-review", "pr-approved"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    feedback_minutes: Minutes,
    ci_failing_minutes: Minutes,
    review_minutes: Minutes,
    failing_tests_minutes: Minutes,
    mid_merge_minutes: Minutes,
}

#[derive(Default, Serialize, Deserialize)]
struct Facts {
    branch: Option<Branch>,
    tests: Option<TestResults>,
    pull_request: Option<PullRequest>,
    broken_files: BrokenFiles,
}

struct Coding;

fn is_in_flight(team: &Team) -> bool {
    matches!(team.phase(), Phase::Working | Phase::Waiting) && !team.read_status().is("merged")
}

impl MonitorCollector for Coding {
    type Custom = Facts;

    fn collect(team: &Team) -> Result<StatusData<Facts>> {
        let mut facts = Facts::default();
        if is_in_flight(team) && !team.is_paused() {
            let has_pr = team.read_status().is_any(PR_STATES);
            facts.branch = Branch::read(team, has_pr);
            if has_pr || team.read_status().is("testing") {
                facts.tests = facts.broken_files.read_json(team, test_results::PATH);
            }
            if has_pr {
                facts.pull_request = facts.broken_files.read_json(team, pull_request::PATH);
            }
        }
        Ok(StatusData::read(team, facts))
    }
}

impl TriageAnalyzer for Coding {
    fn diagnose(team: &Team, data: &StatusData<Facts>) -> Result<Vec<Issue>> {
        if !is_in_flight(team) {
            return Ok(Vec::new());
        }
        let (facts, settings) = (&data.custom, team.settings()?);
        let mut issues = facts.broken_files.issues();
        issues.extend(facts.tests.as_ref().and_then(|tests| tests.issue(team, &settings)));
        issues.extend(facts.branch.iter().flat_map(|branch| branch.issues(team, &settings)));
        if data.status.is_any(PR_STATES) {
            issues.extend(pull_request::issues(team, facts, &settings)?);
        }
        Ok(issues)
    }

    fn shared_issues(team: &Team) -> Result<Vec<Issue>> {
        shared::issues(team, PR_STATES)
    }
}

impl RecoveryEngine for Coding {
    fn remedy(team: &Team, issue: &Issue) -> Result<Vec<Action>> {
        let request = match issue.code.as_str() {
            "tests-failing" => "Fix the cause, run the tests again and record the results.",
            "ci-failing" => "Read the failing job's log, fix the cause and push.",
            "feedback-ignored" => "Address or answer each comment, then ask for another review.",
            "merge-conflict" => "Merge the base branch, resolve these files and test again.",
            "mid-merge" => "Run `git status`, then finish the operation or abort it.",
            "review-stalled" | "pr-closed" | "team-conflict" | "git-unreadable" => {
                return Ok(shared::escalate(issue));
            }
            _ => return Ok(shared::remedy(team, issue)),
        };
        Ok(shared::instruct(team, issue, request))
    }
}

export_archetype!(Coding);

#[cfg(test)]
mod tests {
    use super::*;
    use metasquad_archetype_sdk::testing::{FakeTeam, check_scenarios};

    fn team() -> FakeTeam {
        FakeTeam::from_manifest(include_str!("../../../archetype.json"))
    }

    #[test]
    fn scenarios_hold() {
        check_scenarios::<Coding>("../..");
    }

    #[test]
    fn a_commit_after_the_review_answers_it() -> Result<()> {
        let review = r#"{"reviewDecision": "CHANGES_REQUESTED"}"#;
        let reviewed = team().commits(1, 0).state("pr-review").file(pull_request::PATH, review);
        let later = reviewed.advance(Minutes::new(40));
        assert_eq!(later.check::<Coding>()?.codes(), ["feedback-ignored"]);
        let at_base = later.clone().commits(0, 0);
        assert_eq!(at_base.check::<Coding>()?.codes(), ["feedback-ignored"]);
        assert!(later.commits(2, 0).check::<Coding>()?.issues.is_empty());
        Ok(())
    }

    #[test]
    fn a_lifecycle_without_waiting_states_still_waits_for_its_merge() -> Result<()> {
        let approved = team().state_in_phase("PR Approved", Phase::Working).exited(0);
        assert!(approved.advance(Minutes::new(600)).check::<Coding>()?.issues.is_empty());
        Ok(())
    }
}
