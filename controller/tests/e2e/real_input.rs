use serde_json::json;

use crate::support::*;
use crate::with_tools;

#[test]
fn teams_commit_in_a_clone_of_this_project_and_leave_its_checkout_alone() {
    let repo = Repo::empty();
    repo.sh(&format!("git fetch -q '{}' HEAD; git reset -q --hard FETCH_HEAD", checkout("").display()));
    let start = repo.sh("git rev-parse HEAD");
    repo.ok("init");
    let teams = [("docs", "coding"), ("sdk", "coding"), ("survey", "deliverable")];
    for (name, archetype) in teams {
        repo.onboard(name, archetype);
    }
    let agent = r#"if [ $METASQUAD_TEAM = survey ]; then
            states='scanning distilling aggregating'; file=deliverable.json
            echo '{"domain": {"name": "crates"}, "items": [{"id": "controller"}]}' > $file
        else
            states='implementing testing'; file=README.md; echo $METASQUAD_TEAM >> $file
        fi
        git add -A && git commit -qm "Work of $METASQUAD_TEAM" &&
        for state in $states complete; do metasquad report --state $state || exit; done"#;
    repo.run(&["launch", "--all", "--wait", "--agent-command", agent]).ok();

    assert_eq!(each(&repo.json("monitor --check")["teams"], "state"), ["complete"; 3]);
    let changed = teams.map(|(name, _)| repo.sh(&format!("git diff --name-only main squad/{name} | xargs")));
    assert_eq!(changed, ["README.md", "README.md", "deliverable.json raw/.gitkeep"]);
    assert_eq!(
        (repo.sh("git rev-parse HEAD"), repo.sh("git status --porcelain")),
        (start, "?? .copilot/\n?? federate.config.json".into())
    );
    assert_eq!(repo.json("conflicts")["conflicts"][0]["files"], json!(["README.md"]));
    assert_eq!(each(&repo.json("aggregate")["teams"], "name"), ["survey"]);
}

#[test]
fn shared_typescript_federation_works_with_no_conversion() {
    let repo = Repo::empty();
    repo.commit(&[("README.md", "hello\n")]);
    repo.sh(&format!(
        "for team in inventory payments ledger; do git worktree add -q -b squad/$team .worktrees/$team; done
        cp -R '{}/.' .; chmod -R u+w .; touch .worktrees/*/.squad/signals/status.json
        for file in $(grep -rl @ROOT@ .); do sed \"s|@ROOT@|$PWD|g\" $file > ../filled; cat ../filled > $file; done",
        checkout("../shared/ts-federation").display()
    ));
    let teams = repo.json("monitor")["teams"].clone();
    assert_eq!(each(&teams, "name"), ["auth-expert", "inventory", "ledger", "payments"]);
    assert_eq!(each(&teams, "state"), ["ready", "complete", "scanning", "complete"]);
    assert_eq!(each(&teams, "status"), ["active", "active", "paused", "active"]);
    assert_eq!(each(&teams, "component"), ["consultant", "deliverable", "deliverable", "coding"]);

    repo.ok("send auth-expert 'How long do tokens live?'");
    repo.launch_and_wait("auth-expert", "metasquad signals --pending && metasquad report --state researching").ok();
    assert_has(repo.ok("logs auth-expert"), &["How long do tokens live?"]);
    assert_eq!(repo.json("aggregate")["teams"][0]["item_count"], 2);
    repo.ok("reset inventory");
    assert_eq!(repo.team("inventory")["state"], "initializing");
    repo.launch_and_wait("inventory", "metasquad report --state scanning").ok();
    assert_eq!(repo.team("inventory")["state"], "scanning");
}

#[test]
fn a_typescript_hook_runs_through_tsx() {
    let repo = Repo::new();
    let hook = "import { rmSync } from 'node:fs';\nconst draft: string = 'draft.txt';\nrmSync(draft);\n";
    let workspace = repo.onboard("a", &repo.archetype("own", json!({}), &[("team/hooks/cleanup-hook.ts", hook)]));
    write(workspace.join("draft.txt"), "");
    assert_has(with_tools(&repo, "metasquad reset a").ok(), &["ran .squad/cleanup-hook.ts"]);
    assert!(!workspace.join("draft.txt").exists());
}
