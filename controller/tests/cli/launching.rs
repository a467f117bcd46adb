use serde_json::json;

use crate::support::*;

fn preview(repo: &Repo, flags: &str) -> (String, String) {
    let team = &repo.json(&format!("launch a --dry-run {flags}"))["teams"][0];
    (
        format!("{} {}", team["run_type"].as_str().unwrap(), team["prompt_source"].as_str().unwrap()),
        team["prompt"].as_str().unwrap().into(),
    )
}

#[test]
fn the_prompt_comes_from_the_first_of_four_tiers() {
    let repo = Repo::with_team("generic");
    let workspace = repo.workspace("a");
    let starts = |flags: &str, kind: &str, start: &str| {
        let (actual, prompt) = preview(&repo, flags);
        assert_eq!(actual, kind);
        assert!(prompt.starts_with(start), "{prompt}");
        assert_has(prompt, &["metasquad report --state", "waiting for feedback", ".squad/signals/inbox"]);
    };
    starts("", "first-run fallback", "You are the team a,");
    for kind in ["first", "refresh", "reset"] {
        write(workspace.join(format!(".squad/archetype/templates/launch-prompt-{kind}.md")), kind);
    }
    repo.write_state("a", "initializing");
    starts("", "first-run template", "first\n");
    repo.report("a", "working");
    starts("", "refresh template", "refresh\n");
    starts("--reset", "reset template", "reset\n");
    write(workspace.join(".squad/launch-prompt.md"), "\u{feff}{team} {runType}\r\n");
    starts("--step survey", "refresh template", "a refresh\n\nDo only the step \"survey\"");
    write(repo.root.join("prompt.txt"), "from {team} file");
    starts("--prompt-file prompt.txt", "refresh file", "from {team} file");
    starts("--prompt-file prompt.txt --prompt '- typed'", "refresh flag", "- typed");
    repo.cli("launch a --dry-run --prompt-file missing.txt").fails(&["missing.txt"]);
    assert_eq!(repo.moves("a"), ["transition working"]);
    assert_eq!(repo.json("snapshots a")["snapshots"], json!([]));
}

#[test]
fn the_protocol_names_the_teams_own_states() {
    let repo = Repo::with_team("deliverable");
    let (kind, prompt) = preview(&repo, "");
    assert_eq!(kind, "first-run template");
    assert_has(&prompt, &["`scanning`", "`distilling`", "deliverable-playbook"]);
    assert!(!prompt.contains("pr-open") && !prompt.contains("{team}"));
}

#[test]
fn an_agent_gets_its_prompt_as_data_and_finds_the_controller() {
    let repo = Repo::with_team("generic");
    let agent = "cat > stdin.txt; cmp stdin.txt \"$METASQUAD_PROMPT_FILE\" && metasquad report --state complete; echo $METASQUAD_AGENT >&2";
    let mut launch = repo.command(&[
        "launch",
        "a",
        "--wait",
        "--agent",
        "lead",
        "--prompt",
        "$(touch injected) `id`",
        "--agent-command",
        agent,
    ]);
    Outcome::from(launch.env("PATH", std::env::var("PATH").unwrap()).output().unwrap()).ok();
    assert!(read(repo.workspace("a").join("stdin.txt")).starts_with("$(touch injected) `id`\n"));
    assert_eq!(repo.ok("logs a"), "a is in complete.\nlead\n");
    assert_eq!(repo.sh("find . -name injected"), "");
}

#[test]
fn wait_fails_if_an_agent_does_and_one_bad_team_stops_no_other() {
    let repo = Repo::with_team("generic");
    repo.onboard("b", "generic");
    repo.cli("launch a").fails(&["no agent is set", "--agent-command"]);
    repo.configure(json!({"agentCommand": "exit 7", "teams": {"b": {"agentCommand": "touch ran"}}}));
    repo.cli("launch nobody a b --wait").fails(&["no team \"nobody\"", "exited with code 7", "metasquad logs a"]);
    assert!(repo.workspace("b").join("ran").exists());
    assert_eq!(repo.cli("launch").code, Some(2));
}

#[test]
fn runs_beyond_the_cap_queue_and_can_be_stopped_there() {
    let repo = Repo::new();
    for name in ["a", "b", "c", "d", "e"] {
        repo.onboard(name, "generic");
    }
    repo.configure(json!({"maxConcurrentRuns": 2}));
    let agent = "cd $METASQUAD_ROOT/..; echo + >> trace; until [ -e gate ]; do sleep 0.05; done; echo - >> trace";
    repo.run(&["launch", "--all", "--agent-command", agent]).ok();
    let counts = || repo.json("monitor")["summary"].clone();
    assert_eq!(json!([counts()["running"], counts()["queued"]]), json!([2, 3]));
    repo.ok("stop e");
    eventually(|| lines_in(repo.outside("trace")) == 2);
    write(repo.outside("gate"), "");
    eventually(|| counts()["queued"] == 0 && counts()["running"] == 0);
    let trace = read(repo.outside("trace"));
    let at_once = trace.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!((at_once.max(), trace.lines().count()), (Some(2), 8));
}

#[test]
fn logs_follow_a_run_to_its_end_and_strip_escape_codes() {
    let repo = Repo::with_team("generic");
    repo.cli("logs a").fails(&["has not run yet"]);
    repo.launch("a", "printf '\\033]0;title\\007\\033[31mone\\n'; until [ -e gate ]; do sleep 0.05; done; echo two");
    let follower = repo.spawn(&["logs", "a", "-f"]);
    eventually(|| repo.ok("logs a") == "one\n");
    write(repo.workspace("a").join("gate"), "");
    assert_eq!(Outcome::of(follower).ok(), "one\ntwo\n");
    assert_has(repo.ok("logs a --raw"), &["\x1b[31m"]);
    repo.launch_and_wait("a", "seq 200000").ok();
    assert_eq!(repo.sh("metasquad logs a 2>&1 | head -1; metasquad logs a --run 1 | head -1"), "1\none");
}

#[test]
fn the_demo_shows_the_main_job_and_says_that_it_is_scripted() {
    let story = Repo::empty().ok("demo");
    assert_has(story, &["scripted", "refusal", "stalled", "applied", "cleanup-hook.sh", "3 healthy", "removed"]);
}
