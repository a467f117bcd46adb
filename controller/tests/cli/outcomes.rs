use serde_json::json;

use crate::support::*;

#[test]
fn case_13_an_exit_code_of_0_is_no_success_and_a_word_is_no_failure() {
    let repo = Repo::with_team("coding");
    repo.launch_and_wait("a", "echo 'API Error: 401 Unauthorized'").fails(&["authentication", "401"]);
    let team = repo.team("a");
    assert_eq!(
        json!([team["issues"][0]["code"], each(&team["actions"], "kind")]),
        json!(["authentication", ["escalate"]])
    );
    repo.ok("recover --apply --stall-after 0s");
    assert_eq!(repo.last_run("a")["id"], 1);

    let agent = "for state in implementing testing complete; do metasquad report --state $state; done; echo 'Error 401: rate limit exceeded'";
    repo.launch_and_wait("a", agent).ok();
    assert_eq!(json!([repo.last_run("a")["outcome"], repo.team("a")["health"]]), json!(["done", "healthy"]));
}

#[test]
fn each_ending_has_its_outcome() {
    let repo = Repo::with_team("coding");
    for (agent, outcome) in [
        ("true", "unfinished"),
        ("echo '{\"state\": \"merged-ish\"}' > .squad/status.json", "unfinished"),
        ("echo oops; exit 3", "crashed"),
        ("kill -9 $$", "crashed"),
        ("echo '{\"type\": \"error\", \"message\": \"it broke\"}'", "crashed"),
        ("for state in implementing testing pr-open; do metasquad report --state $state; done", "done"),
        ("metasquad report --state failed", "failed"),
    ] {
        repo.launch_and_wait("a", agent);
        assert_eq!(repo.last_run("a")["outcome"], outcome, "{agent}");
    }
    repo.launch("a", "sleep 300");
    assert_eq!(repo.json("stop a")["run"]["outcome"], "stopped");
}

#[test]
fn a_usage_limit_holds_the_team_until_its_reset_time() {
    let repo = Repo::with_team("coding");
    repo.launch_and_wait("a", "echo 'Usage limit reached. It resets at 2099-01-02T03:04:05Z'; exit 1")
        .fails(&["usage-limit"]);
    let team = repo.team("a");
    assert_eq!(json!([team["run"]["resets_at"], team["actions"]]), json!(["2099-01-02T03:04:05Z", []]));
    repo.launch_and_wait("a", "echo 'Usage limit reached. It resets at 2001-01-02T03:04:05Z'; exit 1")
        .fails(&["usage-limit"]);
    assert_eq!(each(&repo.team("a")["actions"], "kind"), ["relaunch"]);
}
