//! `storage migrate`.

use serde_json::json;

use crate::support::*;

#[test]
fn only_the_stores_part_of_the_squad_folder_is_copied() {
    let repo = Repo::with_team("coding");
    repo.sh("metasquad learn 'The gateway is slow'; metasquad skills add retries --content 'Back off.'");
    let migration = repo.json("storage migrate file://.squad sqlite://../squad.db");
    assert_eq!(json!([migration["copied"], migration["left_out"]]), json!([2, ["teams.json"]]));
    repo.configure(json!({"storage": "sqlite://../squad.db"}));
    repo.sh("rm -r .squad/skills .squad/learnings");
    assert_has(repo.ok("learnings query") + &repo.ok("skills show retries"), &["The gateway is slow", "Back off."]);
    for from in ["file://typo", "sqlite://typo"] {
        repo.cli(&format!("storage migrate {from} file://../to")).fails(&["does not exist"]);
    }
    assert!(!repo.root.join("typo").exists());
}

#[test]
fn a_killed_migration_goes_on_where_it_stopped() {
    let repo = Repo::empty();
    (0..400)
        .for_each(|number| write(repo.root.join(format!("from/{}/{number}", number % 7)), format!("é {number}\r\n")));
    let mut first = repo.spawn(&["storage", "migrate", "file://from", "sqlite://store.db"]);
    eventually(|| repo.root.join("store.db").metadata().is_ok_and(|file| file.len() > 16_000));
    first.kill().and_then(|()| first.wait()).unwrap();
    let second = repo.json("storage migrate file://from sqlite://store.db");
    let [copied, unchanged] = ["copied", "unchanged"].map(|key| second[key].as_u64().unwrap());
    assert!(unchanged > 0 && copied + unchanged == 400, "{second}");
    repo.sh("metasquad storage migrate sqlite://store.db file://back; diff -r from back");
}

#[test]
fn a_file_that_differs_is_replaced_only_on_request_and_is_kept() {
    let repo = Repo::empty();
    for (path, bytes) in [("from/a/b", &b"new"[..]), ("to/a/b", b"old"), ("from/c", b"c"), ("from/logo.png", b"\xff")] {
        write(repo.root.join(path), bytes);
    }
    repo.cli("storage migrate file://from file://to").fails(&[
        "a/b: the target has another",
        "--overwrite",
        "not UTF-8",
    ]);
    assert_eq!(repo.sh("cat to/a/b to/c"), "oldc");

    let migration = repo.cli("--json storage migrate file://from file://to --overwrite").fails(&["logo.png"]).json();
    assert_eq!(json!([migration["replaced"], migration["unchanged"]]), json!([["a/b"], 1]));
    assert_eq!(repo.sh(&format!("cat to/a/b to/{}/a/b", migration["replaced_kept_in"].as_str().unwrap())), "newold");
}

#[test]
fn a_target_that_is_away_is_named_once() {
    let repo = Repo::empty();
    repo.sh("mkdir from; touch from/a from/b disk");
    for target in ["file://disk/store", "sqlite://disk/store"] {
        let said = repo.cli(&format!("storage migrate file://from {target}")).fails(&["cannot use the store"]).stderr;
        assert_eq!(said.matches("error:").count(), 1, "{said}");
    }
}

#[test]
fn a_copy_that_reads_back_wrong_is_reported() {
    let repo = Repo::empty();
    write(repo.root.join("from/a"), "whole");
    let cutting = "CREATE TABLE files (path TEXT PRIMARY KEY, content TEXT, updated_at TEXT);
        CREATE TRIGGER cut AFTER INSERT ON files BEGIN UPDATE files SET content = substr(content, 2); END";
    rusqlite::Connection::open(repo.root.join("to.db")).unwrap().execute_batch(cutting).unwrap();
    repo.cli("storage migrate file://from sqlite://to.db")
        .fails(&["a: the target does not give back what was written"]);
}

#[test]
fn between_folders_a_script_still_runs() {
    let repo = Repo::new();
    repo.sh("mkdir -p ../from/skills/a; echo 'echo ran' > ../from/skills/a/run; chmod +x ../from/skills/a/run");
    repo.ok("storage migrate file://../from file://../to");
    assert_eq!(repo.sh("../to/skills/a/run"), "ran");
}
