use std::sync::Arc;

use serde_json::json;

use crate::support::*;

const MANIFEST: &str = ".squad/aggregation/manifest.json";

fn deliver(repo: &Repo, team: &str, items: usize) {
    let deliverable = json!({"domain": {"name": team}, "items": vec![json!({"id": "x"}); items]});
    write(repo.onboard(team, "deliverable").join("deliverable.json"), deliverable.to_string());
}

#[test]
fn gathers_from_workspaces_branches_and_snapshots() {
    let repo = Repo::with_team("coding");
    for (items, team) in ["live", "lost", "retired"].into_iter().enumerate() {
        deliver(&repo, team, items + 1);
    }
    repo.sh("cd .worktrees/lost; git add -A; git commit -qm done; cd ..; rm -r lost; metasquad retire retired");

    assert_eq!(each(&repo.json("aggregate --dry-run")["teams"], "source"), ["workspace", "branch", "snapshot"]);
    assert!(!repo.root.join(".squad/aggregation").exists());
    assert_eq!(repo.json("aggregate")["skipped"], json!(["a"]));
    let domains = read_json(repo.root.join(MANIFEST))["domains"].clone();
    assert_eq!(each(&domains, "name"), ["live", "lost", "retired"]);
    let lost = &domains[1];
    assert_eq!(
        json!([lost["branch"], lost["commit"], lost["item_count"], lost["imported"], lost["validated"]]),
        json!(["squad/lost", repo.sh("git rev-parse squad/lost"), 2, false, true])
    );
    assert_eq!(read_json(repo.root.join(".squad/aggregation/collected/retired.json"))["domain"]["name"], "retired");

    repo.ok("aggregate live");
    assert_eq!(each(&read_json(repo.root.join(MANIFEST))["domains"], "name").len(), 3);
    repo.cli("aggregate a").fails(&["a: it has no deliverable.json"]);
}

#[test]
fn an_invalid_deliverable_is_named_and_does_not_stop_the_rest() {
    let repo = Repo::new();
    for team in ["gone", "good", "torn", "wrong"] {
        deliver(&repo, team, 2);
    }
    let schema = json!({"properties": {"items": {"items": {"properties": {"id": {"type": "string"}}}}}});
    write(repo.root.join("strict.json"), schema.to_string());
    repo.configure(json!({"deliverableSchema": "strict.json"}));
    write(repo.workspace("torn").join("deliverable.json"), "{\"items\": [");
    for team in ["wrong", "gone"] {
        edit_json(repo.workspace(team).join("deliverable.json"), |document| document["items"][1]["id"] = 7.into());
    }
    let good = repo.workspace("good").join("deliverable.json");
    write(&good, format!("\u{feff}{}\r\n", read(&good)));
    repo.ok("retire gone");

    repo.cli("aggregate").fails(&[
        "wrong: deliverable.json: $.items[1].id",
        "gone: deliverable.json: $.items[1].id",
        "torn: deliverable.json: not valid JSON",
    ]);
    assert_eq!(each(&read_json(repo.root.join(MANIFEST))["domains"], "name"), ["good"]);
    assert_eq!(repo.sh("ls .squad/aggregation/collected"), "good.json");
    assert_eq!(read_json(repo.root.join(".squad/aggregation/collected/good.json"))["domain"]["name"], "good");
    repo.cli("aggregate --list").warns(&["wrong"]);
}

#[test]
fn the_import_hook_gets_each_file_and_a_failed_import_is_reported() {
    let repo = Repo::new();
    deliver(&repo, "a", 1);
    deliver(&repo, "b", 1);
    write(repo.root.join("my import.sh"), "[ $METASQUAD_TEAM = b ] || { echo no room; exit 3; }\ncp \"$1\" imported\n");
    for hook in ["my import.sh", "sh 'my import.sh'"] {
        repo.configure(json!({"importHook": hook}));
        repo.cli("aggregate").fails(&["a: ", "exit code 3", "no room"]);
        let domains = read_json(repo.root.join(MANIFEST))["domains"].clone();
        assert_eq!(json!([domains[0]["imported"], domains[1]["imported"]]), json!([false, true]));
        assert_has(repo.sh("cat imported; rm imported"), &["\"b\""]);
    }
}

#[tokio::test]
async fn a_library_user_chooses_the_store() {
    let repo = Repo::new();
    deliver(&repo, "a", 1);
    let store = Arc::new(metasquad::FileStorage::new(repo.outside("store")));
    let federation = metasquad::Federation::discover(&repo.root).unwrap().with_storage(store);
    let gathered = federation.aggregate(&Default::default()).unwrap().teams.remove(0);
    assert_eq!(
        federation.storage().read(&gathered.key).await.unwrap(),
        Some(read(repo.workspace("a").join("deliverable.json")))
    );
    assert!(!repo.root.join(".squad/aggregation").exists());
}

#[test]
fn a_retired_team_gives_its_deliverable_as_it_last_stood() {
    let repo = Repo::new();
    for team in ["edited", "ignored", "reset"] {
        deliver(&repo, team, 1);
    }
    repo.sh(
        "for team in edited reset; do git -C .worktrees/$team add -A; git -C .worktrees/$team commit -qm draft; done
        echo deliverable.json > .worktrees/ignored/.gitignore; metasquad reset reset",
    );
    edit_json(repo.workspace("edited").join("deliverable.json"), |document| {
        document["items"] = json!([{"id": "a"}, {"id": "b"}])
    });
    repo.sh("for team in edited ignored reset; do metasquad retire $team; done");
    let result = repo.json("aggregate");
    assert_eq!(
        json!([each(&result["teams"], "name"), result["teams"][0]["item_count"], result["skipped"]]),
        json!([["edited", "ignored"], 2, ["reset"]])
    );
}

#[test]
fn a_team_is_credited_with_no_inherited_file_and_cannot_loosen_its_schema() {
    let repo = Repo::new();
    repo.commit(&[("deliverable.json", "{\"items\": 3}")]);
    repo.onboard("idle", "deliverable");
    let workspace = repo.onboard("sly", "deliverable");
    write(workspace.join("deliverable.json"), "{\"items\": 4}");
    write(workspace.join(".squad/archetype/deliverable.schema.json"), "{}");
    assert_eq!(repo.cli("--json aggregate").fails(&["sly: deliverable.json: $"]).json()["skipped"], json!(["idle"]));
    write(repo.root.join("torn.json"), "{\"type\":");
    repo.configure(json!({"deliverableSchema": "torn.json"}));
    repo.cli("aggregate").fails(&["error: torn.json: the schema is unusable"]);
}

#[test]
fn the_configured_deliverable_reaches_the_prompt_and_the_hook_which_spares_the_repositorys_files() {
    let repo = Repo::new();
    repo.commit(&[("raw/data.csv", "1")]);
    repo.configure(json!({"deliverable": "REPORT.md"}));
    let workspace = repo.onboard("a", "deliverable");
    assert_has(repo.ok("launch a --dry-run"), &["`REPORT.md`"]);
    repo.sh_in(
        &workspace,
        "echo found > REPORT.md; mkdir raw/deep; echo x > raw/deep/fragment; metasquad aggregate; metasquad reset a",
    );
    assert_eq!(read(repo.root.join(".squad/aggregation/collected/a.md")), "found\n");
    assert_eq!(repo.sh_in(&workspace, "git status --porcelain; ls raw"), "data.csv");
}
