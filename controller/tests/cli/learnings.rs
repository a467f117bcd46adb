//! What one team learns reaches the others.

use serde_json::json;

use crate::support::*;

const LOG: &str = ".squad/learnings/log.jsonl";

#[test]
fn what_two_teams_learn_ends_up_in_a_third_teams_prompt() {
    let repo = Repo::with_team("coding");
    repo.onboard("b", "coding");
    repo.ok("onboard c --archetype coding --description 'Retry failed payment webhooks'");
    repo.launch_and_wait("a", "metasquad learn 'Payment webhooks arrive twice, so store the event id' --tags payments")
        .ok();
    repo.launch_and_wait("b", "metasquad learn 'Store each event id: a payment webhook can arrive twice'").ok();
    repo.ok("learn --team b 'The icons are drawn on a grid'");
    repo.ok("retire a");
    assert!(!repo.ok("launch c --dry-run").contains("event id"));

    let patterns = repo.json("learnings sweep")["patterns"].clone();
    assert_eq!((each(&patterns, "kind"), &patterns[0]["teams"]), (vec!["similar".into()], &json!(["a", "b"])));
    repo.ok(&format!("learnings graduate {} --target-skill webhook-repeats", each(&patterns, "id")[0]));
    assert_eq!(repo.json("learnings sweep")["patterns"], json!([]));
    repo.ok("skills sync --team c");

    let copy = repo.workspace("c").join(".squad/skills/webhook-repeats/SKILL.md");
    assert_has(read(&copy), &["confidence: medium", "team a, learning", "team b, learning"]);
    repo.launch_and_wait("c", "cat \"$METASQUAD_PROMPT_FILE\"").ok();
    assert_has(repo.ok("logs c"), &["so store the event id", copy.to_str().unwrap()]);
}

#[test]
fn appends_at_once_and_after_a_torn_line_lose_nothing() {
    let repo = Repo::with_team("coding");
    let log = repo.workspace("a").join(LOG);
    write(
        &log,
        "\u{feff}{\"content\": \"first\"}\r\n\r\n{\"content\": \"cut o{\"content\": \"after a cut\"}\n{\"content\": \"tor",
    );
    let writers =
        (0..20).map(|number| repo.spawn(&["learn", "--team", "a", &format!("{number} {}", "x".repeat(9000))]));
    writers.collect::<Vec<_>>().into_iter().for_each(|writer| drop(Outcome::of(writer).ok()));
    let found = repo.cli("learnings query --json");
    assert_eq!(found.json()["learnings"].as_array().unwrap().len(), 22);
    found.warns(&["log.jsonl, line 3", "log.jsonl, line 4"]);

    repo.ok("retire a");
    repo.ok("restore a");
    assert_eq!(repo.json("learnings query")["learnings"].as_array().unwrap().len(), 22);
}

#[test]
fn both_log_formats_answer_to_the_typescript_verbs() {
    let repo = Repo::with_team("coding");
    let (old, new) = (
        json!({"id": "old-1", "ts": "2026-03-01T10:00:00Z", "type": "pattern", "agent": "ada", "domain": "generalizable",
            "tags": ["auth"], "title": "Tokens expire after an hour", "body": "Refresh early", "confidence": "high"}),
        json!({"id": "new-1", "timestamp": "2026-05-01T10:00:00Z", "version": "1.0", "type": "gotcha",
            "content": "Cookies need SameSite", "confidence": "low", "tags": ["Auth", "web"]}),
    );
    write(repo.workspace("a").join(LOG), old.to_string());
    write(repo.onboard("b", "coding").join(LOG), new.to_string());
    repo.ok("learn --team b --domain local --tags auth 'Our port is 81'");
    for (flags, found) in [
        ("--type pattern", "old-1"),
        ("--confidence low", "new-1"),
        ("--agent ada --domain generalizable", "old-1"),
        ("--tags web,db --since 2026-04-01", "new-1"),
        ("--squad squad/a", "old-1"),
        ("refreshing", "old-1"),
    ] {
        assert_eq!(each(&repo.json(&format!("query-learnings {flags}"))["learnings"], "id"), [found], "{flags}");
    }
    assert_eq!(repo.json("sweep-learnings --min-occurrences 3")["patterns"], json!([]));
    assert_eq!(each(&repo.json("graduate-learning --candidates")["candidates"], "id"), ["old-1"]);
    repo.ok("sweep-learnings --tags auth --output out/report.md");
    repo.ok("graduate-learning --from-sweep out/report.md --target-skill auth");
    let skill = repo.ok("skills show auth");
    assert!(skill.contains("Refresh early") && skill.contains("SameSite") && !skill.contains("81"), "{skill}");
    repo.ok("graduate-learning --id old-1 --target-skill auth");
    assert_eq!(repo.ok("skills show auth"), skill);
    repo.cli("graduate-learning --mark-graduated new-1 --target-skill other").fails(&["no skill"]);
    repo.ok("skills add other --content x");
    repo.ok("graduate-learning --mark-graduated new-1 --target-skill other");
    assert_eq!(repo.json("query-learnings cookies")["learnings"][0]["graduated_to"], "other");
    assert_eq!(read(repo.workspace("a").join(LOG)), old.to_string());
}

#[test]
fn a_learning_stays_its_teams_through_a_restore_a_merge_and_a_bad_byte() {
    let repo = Repo::new();
    write(repo.root.join(LOG), b"{\"content\": \"caf\xe9\"}\n");
    repo.ok("learn 'From the root'");
    repo.sh(&format!("git add {LOG}; git commit -qm log"));
    let workspace = repo.onboard("a", "coding");
    repo.ok("learn --team a merged");
    repo.sh_in(&workspace, "git commit -qam learned");
    repo.sh("git merge -q squad/a");
    repo.ok("reset a");
    repo.ok("learn --team a later");
    repo.ok("restore a");
    assert_eq!(each(&repo.json("learnings query --team a")["learnings"], "content"), ["merged", "later"]);
    assert_eq!(repo.json("learnings query")["learnings"].as_array().unwrap().len(), 4);
}

#[test]
fn neither_a_reused_id_nor_a_contradiction_graduates_by_itself() {
    let repo = Repo::with_team("coding");
    let line = |content: &str| format!("{}\n", json!({"id": "L1", "content": content}));
    write(repo.workspace("a").join(LOG), line("Docker needs a socket") + &line("Retry failed payment calls"));
    write(repo.onboard("b", "coding").join(LOG), line("Do not retry failed payment calls"));
    repo.ok("learnings graduate a:L1 --target-skill docker");
    assert_has(repo.ok("learnings sweep"), &["2 teams, which may disagree"]);
    assert_eq!(repo.json("learnings graduate --from-sweep")["graduated"], json!([]));
}
