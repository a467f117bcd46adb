use serde_json::json;

use crate::support::*;
use crate::with_tools;

#[test]
fn an_author_goes_from_nothing_to_their_own_diagnosis() {
    let repo = Repo::new();
    assert!(!repo.root.starts_with(checkout("")) && !binary().starts_with(checkout("")));
    repo.ok("archetype new docs --states outlining,writing,reviewing --output ../docs");
    let source = repo.outside("docs/meta/component/src/lib.rs");
    write(&source, read(&source).replace("Finished with items still open", "The guide has holes"));
    let script =
        "metasquad archetype build ../docs; metasquad archetype test ../docs; metasquad archetype check ../docs
        cd ../docs/meta/component; cargo test";
    assert_has(with_tools(&repo, script).ok(), &["3 passed, 0 failed", "ready to install", "scenarios_hold ... ok"]);
    repo.ok("archetype install ../docs --trust-hooks");

    write(&source, "");
    with_tools(&repo, "metasquad archetype build ../docs").fails(&["export_archetype!"]);
    std::fs::remove_dir_all(repo.outside("docs")).unwrap();

    let workspace = repo.onboard("guide", "docs");
    let agent = "mkdir -p .squad/state; echo '- [ ] Install page' > .squad/state/TODO.md
        metasquad report --state writing; metasquad report --state complete";
    repo.launch_and_wait("guide", agent).ok();
    assert_has(repo.ok("monitor"), &["The guide has holes"]);
    assert_eq!(repo.team("guide")["custom"], json!({"open_items": ["Install page"]}));
    repo.ok("reset guide");
    assert!(!workspace.join(".squad/state/TODO.md").exists());
}
