//! The fake team answers as the host does.

use metasquad_archetype_sdk::{Mailbox, testing::FakeTeam};

#[test]
fn folders_list_their_direct_entries_by_name() {
    let fake = FakeTeam::new().file("raw/b.json", "{}").file("raw/a/deep.json", "").file("rawer", "");
    let list = |path| -> Vec<_> {
        let entries = fake.team().list_files(path).unwrap();
        entries.into_iter().map(|entry| (entry.name, entry.is_dir)).collect()
    };
    assert_eq!(list("raw/"), [("a".into(), true), ("b.json".into(), false)]);
    assert_eq!(list("."), [("raw".into(), true), ("rawer".into(), false)]);
    assert_eq!(list("missing"), []);
}

#[test]
fn a_file_that_is_not_utf8_is_named() {
    let fake = FakeTeam::new().file("notes.json", b"\xFF\xFE{\0}\0");
    let error = fake.team().read_json::<()>("notes.json").unwrap_err();
    assert_eq!(error.to_string(), "notes.json: not UTF-8 text; save it as UTF-8");
}

#[test]
#[should_panic(expected = "leads outside the workspace")]
fn a_path_outside_the_workspace_fails_the_test() {
    let _ = FakeTeam::new().team().read_file("raw/../../other");
}

#[test]
#[should_panic(expected = "declares no state `wrtiing`")]
fn a_misspelled_state_fails_the_test() {
    let manifest = r#"{"states": {"lifecycle": ["writing"], "terminal": ["complete"]}}"#;
    let _ = FakeTeam::from_manifest(manifest).state("wrtiing");
}

#[test]
fn the_inbox_gives_its_newest_pending_signals_oldest_first() {
    let send = |fake: FakeTeam, n: u32| fake.signal(Mailbox::Inbox, "directive", &n.to_string());
    let signals = (1..=25).fold(FakeTeam::new(), send).team().read_inbox_signals();
    assert_eq!((signals.len(), signals[0].body.as_str()), (20, "6"));
}

#[cfg(feature = "schema-validation")]
#[test]
fn violations_carry_a_json_path() {
    let schema = r#"{"properties": {"ids": {"items": {"type": "string"}}}}"#;
    let violations = FakeTeam::new().team().validate_json(r#"{"ids": ["a", 2]}"#, schema).unwrap();
    assert_eq!(violations.iter().map(|found| &found.path).collect::<Vec<_>>(), ["$.ids[1]"]);
}
