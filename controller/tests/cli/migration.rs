//! A federation in the shapes that the TypeScript system writes.

use serde_json::json;

use crate::support::*;

fn inherited() -> Repo {
    let repo = Repo::empty();
    repo.commit(&[("federate.config.json", r#"{"federationName": "old", "communicationType": "file-signal"}"#)]);
    repo.sh("git worktree add -q -b squad/books .worktrees/books");
    let (books, oracle) = (repo.workspace("books"), repo.root.join("teams/oracle"));
    let registry = json!({"version": "1.0", "teams": [
        {"domain": "books", "domainId": "b-1", "archetypeId": "squad-archetype-deliverable", "placementType": "worktree", "location": books, "transport": "worktree"},
        {"domain": "oracle", "domainId": "o-1", "archetypeId": "squad-archetype-oracle", "placementType": "directory", "location": oracle},
        {"domain": "gone", "domainId": "g-1", "archetypeId": "squad-archetype-coding", "location": repo.workspace("gone"), "status": "retired"},
    ]});
    write(repo.root.join(".squad/teams.json"), registry.to_string());
    for (workspace, lifecycle, state) in
        [(&books, json!(["scanning", "binding"]), "binding"), (&oracle, json!(["dozing", "speaking"]), "speaking")]
    {
        write(workspace.join(".squad/archetype.json"), r#"{"name": "any", "source": "a-marketplace"}"#);
        write(
            workspace.join("archetype.json"),
            json!({"states": {"lifecycle": lifecycle, "terminal": ["over"], "pauseable": true}}).to_string(),
        );
        write(
            workspace.join(".squad/signals/status.json"),
            json!({"state": state, "timestamp": "last Tuesday"}).to_string(),
        );
    }
    repo.sh_in(&books, "git add -A; git commit -q -m scaffold");
    repo
}

#[test]
fn teams_keep_their_own_states_and_the_generic_component_stands_in() {
    let repo = inherited();
    let teams = repo.json("monitor --check")["teams"].clone();
    assert_eq!(each(&teams, "state"), ["binding", "speaking"]);
    assert_eq!(each(&teams, "component"), ["deliverable", "generic"]);
    assert_eq!(repo.moves("oracle"), ["first-seen speaking"]);
    repo.try_sh_in(&repo.root.join("teams/oracle"), "metasquad report --state dozing")
        .fails(&["legal next states: over"]);
    assert_eq!(each(&repo.json("monitor oracle --stall-after 0s")["teams"], "health"), ["stalled"]);
}

#[test]
fn old_flags_and_fields_keep_working() {
    let repo = inherited();
    repo.ok("monitor --send books --directive hello --non-interactive");
    repo.ok("launch --teams books,oracle --wait --agent-command 'metasquad report --state over'");
    for flag in ["team", "domain", "domains", "offering", "offerings"] {
        assert_eq!(each(&repo.json(&format!("launch --{flag} books --dry-run"))["teams"], "name"), ["books"]);
    }
    assert_has(repo.ok("onboard --team new --archetype coding --transport directory --dry-run"), &[".squad-teams/new"]);
    let fleet: serde_json::Value = serde_json::from_str(&repo.ok("monitor --output-format json")).unwrap();
    let books = &fleet["teams"][0];
    assert_eq!(
        json!([fleet["success"], books["domain"], books["domainId"], books["logExists"], books["deliverableExists"]]),
        json!([true, "books", "b-1", true, false])
    );
    repo.sh("metasquad reset books; metasquad pause books; metasquad restore gone");
    assert_eq!(repo.sh_in(&repo.workspace("books"), "git status --porcelain"), "");
    assert_eq!(read_json(repo.root.join(".squad/teams.json"))["teams"][0]["transport"], "worktree");
    assert_eq!(repo.team("gone")["health"], "healthy");
}
