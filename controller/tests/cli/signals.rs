use std::collections::HashSet;

use serde_json::json;

use crate::support::*;

#[test]
fn case_16_concurrent_signals_all_arrive_and_stay_until_acknowledged() {
    let repo = Repo::with_team("generic");
    let senders: Vec<_> = (0..100).map(|number| repo.spawn(&["send", "a", &format!("note {number}")])).collect();
    senders.into_iter().for_each(|sender| drop(Outcome::of(sender).ok()));
    let pending = || repo.json("signals a --pending")["inbox"].clone();
    for key in ["id", "body"] {
        assert_eq!(each(&pending(), key).into_iter().collect::<HashSet<_>>().len(), 100);
    }
    repo.launch_and_wait("a", "metasquad signals --pending; kill -9 $$").fails(&["code 137"]);
    assert_has(repo.ok("logs a"), &["note 0\n", "note 99\n"]);
    let ids = each(&pending(), "id");
    assert_eq!(ids.len(), 100);
    repo.launch_and_wait("a", &format!("metasquad signals --ack {}", ids[0])).ok();
    assert_eq!(each(&pending(), "id"), ids[1..]);
}

#[test]
fn case_16_what_an_earlier_team_left_has_no_effect_on_a_new_one_of_its_name() {
    let repo = Repo::with_team("generic");
    let workspace = repo.workspace("a");
    repo.ok("send a 'old order'");
    repo.write_state("a", "complete");
    write(workspace.join(".squad/signals/outbox/1.json"), r#"{"type": "alert", "subject": "old alarm"}"#);
    repo.sh_in(&workspace, "cp -r .squad/signals ../../../left; git add -f .squad; git commit -q -m everything");
    repo.ok("retire a");

    repo.cli("onboard a --archetype generic").warns(&["squad-retired/a-1"]);
    assert_eq!(repo.sh("git log -1 --format=%s squad-retired/a-1"), "everything");
    repo.sh_in(&workspace, "cp -r ../../../left/. .squad/signals");
    assert_eq!(json!([repo.team("a")["state"], repo.team("a")["issues"]]), json!(["initializing", []]));
    let signals = repo.json("signals a");
    assert_eq!(json!([signals["inbox"][0]["stale"], signals["outbox"][0]["stale"]]), json!([true, true]));
    let late = "METASQUAD_TEAM=a METASQUAD_GENERATION=1 metasquad report --state complete";
    repo.try_sh_in(&workspace, late).fails(&["earlier team"]);

    write(workspace.join(".squad/signals/outbox/2.json"), r#"{"type": "alert", "subject": "new alarm"}"#);
    assert_has(&repo.team("a")["issues"], &["new alarm"]);
    repo.ok("signals a --ack 2");
    assert_eq!(repo.team("a")["issues"], json!([]));
}

#[test]
fn a_directive_is_stamped_and_kept_as_typed() {
    let repo = Repo::with_team("generic");
    repo.launch("a", "sleep 300");
    let text = "\"Quotes\", $(subshells) and ../paths\nsecond line: ünïcödé";
    let file =
        serde_json::from_str::<serde_json::Value>(&repo.run(&["send", "--json", "a", text]).ok()).unwrap()["file"]
            .clone();
    let saved = read_json(repo.workspace("a").join(".squad/signals/inbox").join(file.as_str().unwrap()));
    assert_eq!(
        json!([saved["body"], saved["type"], saved["to"], saved["generation"], saved["run"]]),
        json!([text, "directive", "a", 1, 1])
    );
    assert_eq!(repo.run(&["send", "a", " "]).code, Some(2));
}

#[test]
fn a_linked_inbox_cannot_redirect_a_write() {
    let repo = Repo::with_team("generic");
    repo.sh_in(&repo.workspace("a"), "rmdir .squad/signals/inbox; ln -s ../../../../src .squad/signals/inbox");
    repo.cli("send a hello").fails(&["outside the workspace"]);
    assert_eq!(repo.sh("ls -A src"), "app.txt");
}
