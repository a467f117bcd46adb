//! The providers that need no server, and the program's use of them.

mod conformance;
mod migrating;
mod providers;
mod scenarios;
mod waiting;

use serde_json::json;

use self::scenarios::*;
use crate::support::*;

fn operator(url: &str) -> Operator {
    Operator::new(url, Vec::new())
}

#[test]
fn the_default_store_holds_everything() {
    let operator = Operator { repo: Repo::new(), variables: Vec::new() };
    operator.uses_the_store_for_everything();
    assert_eq!(operator.json("storage status")["url"], "file://.squad");
}

#[test]
fn another_store_holds_everything_and_the_checkout_none_of_it() {
    for url in ["file://../store", "sqlite://../store.db"] {
        let operator = operator(url);
        operator.uses_the_store_for_everything();
        assert_eq!(operator.repo.sh("ls .squad"), "teams.json");
    }
}

#[test]
fn federations_that_share_a_store_lose_no_learning() {
    for scheme in ["file", "sqlite"] {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("{scheme}://{}/store", folder.path().display());
        nothing_learned_at_once_is_lost(&[operator(&url), operator(&url)]);
    }
}

#[tokio::test]
async fn a_store_is_opened_at_its_first_use_and_reloading_follows_the_setting() {
    let repo = operator("sqlite://../first.db").repo;
    let federation = metasquad::Federation::discover(&repo.root).unwrap();
    assert!(federation.stored_files("").unwrap().is_empty() && !repo.outside("first.db").exists());
    federation.storage().write("note", "first").await.unwrap();

    repo.configure(json!({"storage": "file://../second"}));
    write(repo.outside("second/note"), "second");
    assert_eq!(federation.stored_text("note").unwrap(), "first");
    assert_eq!(federation.reload().unwrap().stored_text("note").unwrap(), "second");
    let own = federation.with_storage(metasquad::open_storage("sqlite://first.db", repo.outside("")).unwrap());
    assert_eq!(own.reload().unwrap().stored_text("note").unwrap(), "first");
}

#[test]
fn a_wrong_url_is_explained_and_not_repeated() {
    let operator = operator("hush");
    for (url, advice) in [
        ("hush.db", "sqlite://PATH"),
        ("ftp://hush", "sqlite://PATH"),
        ("sqlite://~/hush.db", "whole path"),
        ("az://container?sig=hush", "in the environment"),
        ("s3://me:hush@bucket", "in the environment"),
    ] {
        operator.repo.configure(json!({"storage": url}));
        for line in ["--json doctor", "storage list", &format!("storage migrate file://src '{url}'")] {
            let outcome = operator.cli(line).fails(&[advice]);
            assert!(!format!("{outcome:?}").contains("hush"), "{outcome:?}");
        }
    }
    operator.cli("monitor").ok();
}
