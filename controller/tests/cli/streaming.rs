use metasquad::{AgentEvent, Federation};
use serde_json::json;

use crate::support::*;

#[test]
fn unknown_broken_and_huge_lines_cost_neither_the_run_nor_its_log() {
    let repo = Repo::with_team("generic");
    repo.stand_in(
        "claude",
        r#"echo '{"type": "from_the_future"}'; echo '{"type": "assistant", "message": 7}'; echo '{"torn'; printf '\377\n'
        printf '{"type": "user", "message": {"content": [{"type": "tool_result", "content": "'
        head -c 52428800 /dev/zero | tr '\0' x; echo '"}]}}'
        metasquad report --state complete >&2
        printf '{"type": "assistant", "message": {"id": "1", "model": "m", "usage": {"output_tokens": 5}, "content": [{"type": "text", "text": "last words"}]}}'"#,
    );
    repo.ok("launch a --wait");
    assert_eq!(json!([repo.last_run("a")["outcome"], repo.json("cost")["total"]["output_tokens"]]), json!(["done", 5]));
    assert_has(repo.ok("logs a"), &["{\"torn", "a is in complete", "last words"]);
    assert!(repo.sh("metasquad logs a --raw | wc -c").trim().parse::<usize>().unwrap() > 50 << 20);
}

#[test]
fn logs_follow_many_teams_and_keep_their_text_as_text() {
    let repo = Repo::with_team("generic");
    repo.onboard("b", "generic");
    let agent = r#"printf 'from \033[31m'; until [ -e $METASQUAD_ROOT/go ]; do sleep 0.05; done; echo $METASQUAD_TEAM
        echo '{"type": "tool_call", "name": "bash", "arguments": {"command": "ls\u001b[2J"}}'"#;
    repo.run(&["launch", "--all", "--agent-command", agent]).ok();
    let follower = repo.spawn(&["logs", "-f", "a", "b"]);
    write(repo.root.join("go"), "");
    let shown = Outcome::of(follower).ok();
    assert_has(
        &shown,
        &["a | from a\n", "b | from b\n", "a | -> bash ls\\u{1b}[2J", "b | metasquad: the run ended: unfinished"],
    );
    assert!(!shown.contains('\x1b'));
}

#[test]
fn a_subscriber_that_does_not_read_holds_up_nobody_and_misses_nothing() {
    let repo = Repo::with_team("generic");
    repo.onboard("b", "generic");
    repo.launch("a", "seq 200000");
    repo.launch("b", "echo hello; sleep 300");
    let federation = Federation::discover(&repo.root).unwrap();
    let (streams, [a, b]) = (federation.streams(), ["a", "b"].map(|team| federation.run(team, None).unwrap()));
    streams.attach(&a).unwrap();
    streams.attach(&b).unwrap();
    assert!(streams.attach(&a).is_err());
    let (slow, mut quick, stuck) = (streams.subscribe(), streams.subscribe(), repo.spawn(&["logs", "-f", "a"]));
    assert_eq!(federation.wait(&a).unwrap().exit_code, Some(0));
    assert!(quick.any(|event| event.unwrap().team == "b") && streams.detach(b.id));

    let events: Vec<_> = slow.map(|event| event.unwrap().event).collect();
    let text: String = events
        .iter()
        .filter_map(|event| if let AgentEvent::MessageDelta { text } = event { Some(text.as_str()) } else { None })
        .collect();
    assert!(matches!(events.last(), Some(AgentEvent::End { .. })));
    assert_eq!((text.lines().count(), Outcome::of(stuck).ok()), (200_000, text));
}

#[test]
fn chat_goes_to_the_agent_whose_keywords_match_and_leaves_the_team_alone() {
    let repo = Repo::with_team("coding");
    repo.report("a", "implementing testing complete");
    repo.configure(json!({"agentCommand": "echo \"$METASQUAD_AGENT: $(head -n 1)\""}));
    assert_eq!(
        repo.cli("chat Which tests are flaky?").warns(&["Fenster — Tester", "keywords: test, flaky"]),
        "Fenster: Which tests are flaky?\n"
    );
    let answers = repo.feed(&repo.root, "chat", "The latest news?\n\nMcManus, hello\n").ok();
    assert_eq!(answers, "Keyser: The latest news?\nMcManus: McManus, hello\n");
    assert_eq!(
        json!([repo.team("a")["state"], repo.team("a")["health"], repo.last_run("a")["outcome"]]),
        json!(["complete", "healthy", "done"])
    );
    repo.cli("chat hello --agent-command 'echo Not logged in'").fails(&["authentication"]);

    repo.ok("onboard search --archetype coding --names lead=Will");
    assert_has(
        repo.ok("chat Fenster, search the logs") + &repo.ok("chat How is search going?"),
        &["Fenster: Fenster", "Will: How"],
    );
    let chat = repo.spawn(&["chat", "--team", "a", "--agent-command", "sleep 300", "hello"]);
    eventually(|| repo.team("a")["running"] == true);
    repo.ok("stop a");
    Outcome::of(chat).fails(&["stopped"]);
}

#[test]
fn the_demo_chat_needs_nothing_and_says_that_it_is_scripted() {
    let repo = Repo::empty();
    repo.cli("chat hello").fails(&["not in a federation"]);
    assert_has(repo.sh("SQUAD_DEMO_MODE=true metasquad chat 'Is the deploy done?'"), &["Redfoot here", "scripted"]);
}
