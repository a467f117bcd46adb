//! `nap`: shorter files, and nothing lost.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::*;

fn fill(squad: &Path) {
    let entries = |word: &str| -> String {
        (0..60)
            .map(|number| format!("### 2020-01-01: {word} {number}\n\n{}\n\n", format!("{word}{number} ").repeat(60)))
            .collect()
    };
    write(
        squad.join("agents/ada/history.md"),
        format!("# Ada\n\n## Core Context\n\nThe shop\n\n## Learnings\n\n{}", entries("lesson")),
    );
    write(squad.join("decisions.md"), format!("# Decisions\n\n{}", entries("choice")).replace('\n', "\r\n"));
    write(squad.join("decisions/inbox/ada-queue.md"), "### 2099-01-01: Use a queue\n\nIt evens out the load.\n");
    write(squad.join("log/old.md"), "An old log");
    backdate(squad.join("log/old.md"), 8 * 24 * 60);
    write(squad.join("skills/old/SKILL.md"), "The old way");
    write(squad.join("skills/new/SKILL.md"), "---\nsupersedes: old\n---\nThe new way");
}

fn files(squad: &Path) -> BTreeMap<PathBuf, String> {
    let found = walkdir::WalkDir::new(squad).into_iter().map(|entry| entry.unwrap().into_path());
    found
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .map(|path| (path.clone(), read(path)))
        .collect()
}

#[test]
fn a_nap_does_what_its_dry_run_says_keeps_every_line_and_is_then_done() {
    let repo = Repo::with_team("coding");
    let places = [repo.root.join(".squad"), repo.workspace("a").join(".squad")];
    places.iter().for_each(|squad| fill(squad));
    let all = || places.each_ref().map(|squad| files(squad));
    let (before, planned) = (all(), repo.json("nap --dry-run"));
    assert_eq!(all(), before);
    assert_eq!(repo.json("nap"), planned);
    assert_eq!(each(&planned["actions"], "kind"), ["compress", "merge", "archive", "archive", "archive"].repeat(2));
    assert!(planned["bytes_saved"].as_i64() > Some(60_000));

    let after = all();
    for ((before, after), squad) in before.iter().zip(&after).zip(&places) {
        let kept = after.values().cloned().collect::<Vec<_>>().join("\n");
        assert_has(kept, &before.values().flat_map(|text| text.lines()).collect::<Vec<_>>());
        assert_eq!(
            read(squad.join("decisions.md")),
            "# Decisions\r\n\r\n### 2099-01-01: Use a queue\r\n\r\nIt evens out the load.\r\n"
        );
        assert_has(read(squad.join("agents/ada/history.md")), &["The shop", "lesson 59"]);
        assert_eq!(read(squad.join("archive/skills/old/SKILL.md")), "The old way");
    }
    assert_eq!((repo.ok("nap").as_str(), all()), ("There is nothing to tidy.\n", after));
}

/// Each write replaces a whole file, so a kill leaves the first few files new and the rest old.
#[test]
fn a_nap_that_was_cut_off_after_any_write_ends_the_same() {
    let repo = Repo::new();
    let squad = repo.root.join(".squad");
    fill(&squad);
    let (history, decisions, inbox) = ("agents/ada/history.md", "decisions.md", "decisions/inbox/ada-queue.md");
    let [old_history, old_decisions, old_inbox] = [history, decisions, inbox].map(|path| read(squad.join(path)));
    let merged = old_decisions.clone() + &old_inbox.replace('\n', "\r\n");
    repo.ok("nap");
    let done = files(&squad);
    for (old, has_archive) in [
        (vec![(history, &old_history), (decisions, &old_decisions), (inbox, &old_inbox)], false),
        (vec![(decisions, &merged), (inbox, &old_inbox)], false),
        (vec![(decisions, &merged)], false),
        (vec![(decisions, &merged)], true),
    ] {
        old.iter().for_each(|(path, text)| write(squad.join(path), text));
        if !has_archive {
            std::fs::remove_file(squad.join("decisions-archive.md")).unwrap();
        }
        repo.ok("nap");
        assert_eq!(files(&squad), done);
    }
}

#[test]
fn only_a_deep_nap_folds_near_duplicates_and_none_touches_a_team_at_work() {
    let repo = Repo::with_team("coding");
    let advice = "Run the ledger migration before the seed script whenever the schema changes";
    let history = format!("# Ada\n\n## Learnings\n\n- {advice}\n- Fonts load late\n- {advice}.\n");
    for base in [&repo.root, &repo.workspace("a")] {
        write(base.join(".squad/agents/ada/history.md"), &history);
    }
    repo.ok(&format!("skills add weaker --content '{advice}'"));
    repo.ok(&format!("skills add stronger --confidence high --content '{advice}!'"));
    repo.launch("a", "sleep 300");
    assert_eq!(repo.json("nap")["actions"], json!([]));

    let nap = repo.json("nap --deep");
    assert_eq!(
        (each(&nap["actions"], "path"), &nap["skipped"]),
        (vec![".squad/agents/ada/history.md".into(), ".squad/skills/weaker".into()], &json!(["a"]))
    );
    assert_eq!(read(repo.root.join(".squad/agents/ada/history.md")), history.replacen(&format!("- {advice}\n"), "", 1));
    assert_eq!(read(repo.workspace("a").join(".squad/agents/ada/history.md")), history);
    assert_eq!(repo.json("nap --deep")["actions"], json!([]));
}

#[test]
fn a_decision_that_is_taken_again_is_merged_again() {
    let repo = Repo::new();
    for database in ["Postgres", "SQLite", "Postgres"] {
        write(repo.root.join(".squad/decisions/inbox/db.md"), format!("### Database\nUse {database}."));
        repo.ok("nap");
    }
    assert_eq!(repo.sh("grep Use .squad/decisions.md | xargs"), "Use Postgres. Use SQLite. Use Postgres.");
}

#[test]
fn what_a_team_has_only_inherited_and_a_linked_folder_are_tidied_once_at_the_root() {
    let repo = Repo::new();
    fill(&repo.root.join(".squad"));
    write(repo.root.join(".claude/skills/older/SKILL.md"), "---\nsuperseded_by: new\n---\nx");
    repo.sh("rm -r .agents/skills; ln -s ../.claude/skills .agents/skills; git add -A; git commit -qm memory");
    let workspace = repo.onboard("a", "coding");
    assert_eq!(repo.json("nap")["actions"].as_array().unwrap().len(), 6);
    assert_eq!(repo.sh_in(&workspace, "git status --short"), "");
}
