//! Writes that wait for a store that is away.

use super::{Operator, operator};
use crate::support::*;

/// A file stands where its folder should be.
fn with_store_away(scheme: &str) -> Operator {
    let operator = operator(&format!("{scheme}://../disk/store"));
    write(operator.repo.outside("disk"), "");
    operator
}

fn bring_back(operator: &Operator) {
    std::fs::remove_file(operator.repo.outside("disk")).unwrap();
}

#[test]
fn work_is_kept_and_sent_at_the_next_use() {
    for operator in ["file", "sqlite"].map(with_store_away) {
        operator.keeps_work_until_the_store_is_back(|| bring_back(&operator));
    }
}

#[test]
fn serve_shows_what_waits_and_sends_it() {
    let operator = with_store_away("sqlite");
    let served = operator.repo.serve("");
    operator.cli("learn 'The gateway is slow'").warns(&["Kept on this machine: 1 write"]);
    eventually(|| served.text("/").contains("Writes wait"));
    bring_back(&operator);
    eventually(|| operator.waiting().is_empty() && !served.text("/").contains("Writes wait"));
    assert_has(operator.stored("learnings", "log.jsonl"), &["The gateway is slow"]);
}

#[test]
fn a_write_that_is_sent_twice_is_made_once() {
    let operator = with_store_away("sqlite");
    operator.repo.sh("metasquad learn Once; metasquad skills add once --content Once; cp -r .git/metasquad/outbox ..");
    bring_back(&operator);
    for _ in 0..2 {
        // As after a kill between the write and its removal from the outbox.
        operator.repo.sh("cp -r ../outbox .git/metasquad");
        assert_eq!(operator.json("storage flush")["sent"], 2);
    }
    assert_eq!(operator.stored("learnings", "log.jsonl").lines().count(), 1);
}

#[test]
fn a_store_that_takes_no_write_is_still_read() {
    let operator = operator("sqlite://../store.db");
    operator.cli("skills add retries --content 'Back off.'").ok();
    let change = |sql| rusqlite::Connection::open(operator.repo.outside("store.db")).unwrap().execute_batch(sql);
    change("CREATE TRIGGER full BEFORE INSERT ON files BEGIN SELECT raise(ABORT, 'no room'); END").unwrap();
    for line in ["learn First", "skills add patience --content Wait.", "learn Second"] {
        operator.cli(line).warns(&["no room", "Kept on this machine"]);
    }
    assert_has(operator.cli("skills show retries").ok(), &["Back off."]);
    let flushed = operator.cli("--json storage flush").fails(&["no room"]).json();
    assert_eq!(["waiting", "problems"].map(|list| flushed[list].as_array().unwrap().len()), [3, 1]);

    change("DROP TRIGGER full").unwrap();
    assert_eq!(operator.json("storage flush")["sent"], 3);
    assert!(operator.stored("learnings", "log.jsonl").lines().next().unwrap().contains("First"));
}

#[test]
fn a_waiting_skill_replaces_no_other_and_holds_up_nothing_else() {
    let operator = with_store_away("file");
    operator.repo.sh("metasquad skills add retries --content Ours; metasquad learn Later");
    bring_back(&operator);
    let theirs = operator.repo.outside("disk/store/skills/retries/SKILL.md");
    write(&theirs, "Theirs");
    operator.cli("storage flush").fails(&["another skills/retries/SKILL.md", "to give the write up"]);
    assert_eq!((read(&theirs), operator.waiting()), ("Theirs".into(), vec!["skills/retries/SKILL.md".into()]));
    assert_has(operator.stored("learnings", "log.jsonl"), &["Later"]);

    std::fs::remove_file(&theirs).unwrap();
    operator.cli("storage flush").ok();
    assert_has(read(&theirs), &["Ours"]);
}

#[test]
fn a_store_that_has_gone_is_away_and_is_not_made_afresh() {
    for scheme in ["file", "sqlite"] {
        let operator = operator(&format!("{scheme}://../disk/store"));
        operator.repo.sh("metasquad learn Before; mv ../disk ../unmounted");
        for line in ["learn After", "skills add patience --content Wait."] {
            operator.cli(line).warns(&["was there before, and is gone", "Kept on this machine"]);
        }
        operator.cli("storage status").fails(&["is gone", "last-store to start an empty one"]);
        assert!(!operator.repo.outside("disk").exists());

        operator.repo.sh("mv ../unmounted ../disk");
        assert_has(operator.cli("learnings query").ok(), &["Before", "After"]);
        operator.repo.sh("rm -r ../disk .git/metasquad/last-store");
        operator.cli("storage status").ok();
    }
}
