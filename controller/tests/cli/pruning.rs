//! `prune`, and the setting `retention`.

use serde_json::json;

use crate::support::*;

const EVERYTHING: &str = "prune --snapshot-days 0 --log-days 0 --journal-days 0";

/// Three runs that cost $2 each, with a reset after each.
fn used() -> Repo {
    let repo = Repo::with_team("coding");
    for run in 1..=3 {
        let spend = r#"echo '{"type": "usage", "model": "m", "cost_usd": 2}'"#;
        repo.launch_and_wait("a", &format!("{spend}; echo {run} > work")).ok();
        eventually(|| repo.sh("find .squad -name events.jsonl").lines().count() == run);
        repo.ok("reset a");
    }
    repo
}

fn kept(repo: &Repo) -> String {
    repo.sh("git for-each-ref refs/metasquad | wc -l
             for folder in .git/metasquad/snapshots/a .git/metasquad/runs .squad/transcripts/a; do ls $folder | wc -l; done")
    .replace([' ', '\n'], "")
}

#[test]
fn only_what_is_asked_for_goes_and_no_cost_changes() {
    let repo = used();
    repo.configure(json!({"budgets": {"federation": 5}}));
    let (cost, history) = (repo.json("cost"), repo.json("history a"));
    assert_eq!(repo.cli("prune").code, Some(2));
    assert_eq!(repo.cli("prune --log-days=-1").code, Some(2));
    assert_has(repo.ok(&EVERYTHING.replace('0', "1")), &["0 snapshots", "0 runs", "0 rows"]);
    let planned = repo.json(&format!("{EVERYTHING} --dry-run"));
    assert_eq!((kept(&repo).as_str(), repo.json("history a")), ("3333", history));

    assert_eq!(repo.json("prune --log-days 0")["run_logs"], json!([1, 2]));
    assert_eq!(kept(&repo), "3311");
    repo.cli("logs a --run 1").fails(&["pruned"]);
    let pruned = repo.json(EVERYTHING);
    assert_eq!(json!([pruned["snapshots"], pruned["journal_rows"]]), json!([planned["snapshots"], 10]));
    assert_eq!(json!([planned["transcripts"], planned["journal_rows"]]), json!([[1, 2], 10]));
    assert_eq!((kept(&repo).as_str(), repo.events("a", "launched").len()), ("1111", 1));

    assert_eq!(repo.json("cost"), cost);
    repo.launch_and_wait("a", "true").fails(&["budget"]);
    repo.sh("rm .worktrees/a/work; metasquad restore a");
    assert_eq!(read(repo.workspace("a").join("work")), "3\n");
}

#[test]
fn a_retired_team_stays_restorable() {
    let repo = used();
    repo.ok("retire a");
    repo.ok(EVERYTHING);
    repo.ok("restore a");
    assert_eq!(read(repo.workspace("a").join("work")), "3\n");
}

#[test]
fn the_supervisor_prunes_what_the_setting_names() {
    let repo = used();
    repo.configure(json!({"retention": {"snapshotDays": 0}}));
    let _served = repo.serve("");
    eventually(|| kept(&repo) == "1133");
}
