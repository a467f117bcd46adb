use serde_json::json;

use crate::support::*;

#[test]
fn only_branches_that_touch_the_same_paths_are_merged_and_nothing_is_written() {
    let repo = Repo::new();
    repo.commit(&[("long.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")]);
    for (name, change) in [
        ("a", "echo a > src/app.txt"),
        ("b", "git rm -q src/app.txt"),
        ("top", "perl -pi -e s/1/one/ long.txt"),
        ("end", "perl -pi -e s/9/nine/ long.txt"),
        ("file", "echo x > thing"),
        ("folder", "mkdir thing; echo x > thing/inner"),
        ("same1", "echo x > twin"),
        ("same2", "echo x > twin"),
        ("late", "echo late > README.md"),
    ] {
        repo.sh_in(&repo.onboard(name, "coding"), &format!("{change}; git add -A; git commit -q -m {name}"));
    }
    repo.ok("onboard plain --archetype coding --placement directory");
    repo.commit(&[("README.md", "moved on\n")]);
    let state = || repo.sh("git count-objects; cat .git/worktrees/*/index | cksum");
    let before = state();

    let found = repo.json("conflicts");
    let pairs: Vec<_> = found["conflicts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pair| json!([pair["team"], pair["with"], pair["files"]]))
        .collect();
    assert_eq!(
        json!(pairs),
        json!([["a", "b", ["src/app.txt"]], ["file", "folder", ["thing"]], ["late", "main", ["README.md"]]])
    );
    assert_eq!(json!([found["teams_compared"], found["trial_merges"]]), json!([9, 4]));
    assert_eq!(state(), before);

    repo.report("late", "implementing");
    repo.write_state("a", "pr-open");
    assert_has(&repo.team("late")["issues"], &["conflict", "README.md"]);
    assert_has(&repo.team("a")["issues"], &["conflict", "src/app.txt"]);
}
