use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use crate::support::*;

#[test]
fn case_3_fifteen_teams_are_created_at_once_while_the_config_is_locked() {
    let repo = Repo::new();
    repo.sh("git remote add origin . && git fetch -q origin && touch .git/config.lock");
    let config = read(repo.root.join(".git/config"));
    let start = |number| {
        repo.spawn(&["onboard", &format!("t{number}"), "--archetype", "coding", "--base-branch", "origin/main"])
    };
    for child in (0..15).map(start).collect::<Vec<_>>() {
        Outcome::of(child).ok();
    }
    assert_eq!(repo.json("monitor")["summary"]["healthy"], 15);
    assert_eq!(read(repo.root.join(".git/config")), config);
}

#[test]
fn case_3_a_failed_onboarding_rolls_back_and_shows_gits_message() {
    let repo = Repo::with_team("coding");
    repo.sh_in(&repo.workspace("a"), "git commit -q --allow-empty -m work; metasquad retire a");
    let branches = repo.sh("git for-each-ref refs/heads");
    repo.sh(
        "printf '#!/bin/sh\\necho no room >&2; exit 1' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout",
    );
    for name in ["a", "b"] {
        repo.cli(&format!("onboard {name} --archetype coding")).fails(&["no room"]);
    }
    assert_eq!(repo.sh("git for-each-ref refs/heads"), branches);
    assert_eq!(repo.sh("ls -A .worktrees; git worktree list | wc -l").trim(), "1");
    assert_eq!(repo.json("monitor")["teams"], json!([]));
}

#[test]
fn case_4_monitoring_never_touches_an_index() {
    let repo = Repo::with_team("coding");
    let workspace = repo.workspace("a");
    repo.report("a", "implementing");
    backdate(workspace.join("README.md"), 5);
    let stamp = || {
        repo.root
            .join(".git/worktrees/a/index")
            .metadata()
            .map(|index| (index.ino(), index.modified().unwrap()))
            .unwrap()
    };
    let before = stamp();
    for command in ["monitor", "triage", "recover", "conflicts", "history a", "launch a --dry-run"] {
        repo.ok(command);
    }
    let served = repo.serve("");
    assert_has(served.text("/teams/a"), &["Changed files"]);
    assert_eq!(served.get("teams/a/files")["files"], json!([]));
    assert_eq!(stamp(), before);

    std::thread::scope(|scope| {
        let agent = scope.spawn(|| {
            repo.sh_in(&workspace, "for n in $(seq 200); do echo $n > n; git add n; git commit -q -m $n; done")
        });
        while !agent.is_finished() {
            assert_eq!(repo.team("a")["health"], "healthy");
            assert!(served.get("teams/a/files")["files"].is_array());
        }
    });
    assert_eq!(repo.sh("git rev-list --count main..squad/a"), "200");
}

#[test]
fn case_5_a_slow_checkout_is_left_alone_and_a_killed_one_is_redone() {
    let repo = Repo::new();
    repo.commit(&[(".gitattributes", "*.bin filter=slow\n"), ("one.bin", "1"), ("two.bin", "2")]);
    let (began, gate) = (repo.outside("began"), repo.outside("gate"));
    let smudge = format!("touch {}; until [ -e {} ]; do sleep 0.05; done; cat", began.display(), gate.display());
    repo.sh(&format!("git config filter.slow.smudge '{smudge}'"));

    let mut onboarding = repo.spawn(&["onboard", "a", "--archetype", "coding"]);
    eventually(|| began.exists());
    let team = repo.team("a");
    assert_eq!(json!([team["state"], team["health"], team["actions"]]), json!(["provisioning", "healthy", []]));
    repo.ok("recover --apply --stall-after 0s");
    assert!(onboarding.try_wait().unwrap().is_none() && repo.team("a")["state"] == "provisioning");
    onboarding.kill().unwrap();
    onboarding.wait().unwrap();
    write(&gate, "");
    eventually(|| each(&repo.team("a")["issues"], "code") == ["onboarding-interrupted"]);

    let workspace = repo.onboard("a", "coding");
    assert_eq!(read(workspace.join("two.bin")), "2");
    assert_eq!(repo.sh_in(&workspace, "git status --porcelain"), "");
    assert_eq!(repo.team("a")["health"], "healthy");
}

#[test]
fn case_5_a_sparse_workspace_survives_commit_retire_and_restore() {
    let repo = Repo::new();
    repo.commit(&[("big/data.txt", "data")]);
    let config = read(repo.root.join(".git/config"));
    repo.ok("onboard a --archetype coding --sparse src");
    let workspace = repo.workspace("a");
    repo.sh_in(
        &workspace,
        "test ! -e big; echo two >> src/app.txt; git add -A; git commit -q -m more; echo three >> src/app.txt",
    );
    assert_eq!(repo.sh("git diff --name-only main squad/a"), "src/app.txt");
    repo.sh("metasquad retire a; metasquad restore a");
    assert_eq!(repo.sh_in(&workspace, "test ! -e big; git status --porcelain"), " M src/app.txt");
    assert_eq!(read(repo.root.join(".git/config")), config);
}

#[test]
fn case_6_no_agent_ends_up_in_the_main_checkout() {
    let repo = Repo::with_team("coding");
    for name in ["unlinked", "astray", "fine"] {
        repo.onboard(name, "coding");
    }
    repo.ok("onboard plain --archetype coding --placement directory");
    repo.sh("rm -r .worktrees/a .worktrees/unlinked/.git; git -C .worktrees/astray switch -q -c other");
    for name in ["a", "unlinked"] {
        repo.launch_and_wait(name, "touch ran").fails(&["workspace missing"]);
        repo.cli(&format!("send {name} hello")).fails(&["workspace missing"]);
        repo.cli(&format!("reset {name}")).fails(&["workspace missing"]);
        assert_eq!(each(&repo.team(name)["issues"], "code"), ["workspace-missing"]);
    }
    repo.launch_and_wait("astray", "touch ran").fails(&["is on other", "squad/astray"]);
    assert_eq!(repo.sh("find . -name ran"), "");

    let poisoned = "export GIT_DIR=$PWD/.git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$PWD/.git/index";
    repo.sh(&format!("{poisoned}; metasquad onboard new --archetype coding; metasquad launch new --wait --agent-command 'git branch --show-current'"));
    assert_eq!(repo.ok("logs new"), "squad/new\n");
    repo.launch_and_wait("plain", "! git rev-parse --show-toplevel && metasquad report --state preparing").ok();
    assert_eq!(repo.team("fine")["health"], "healthy");
}

#[test]
fn case_7_the_controllers_files_stay_out_of_every_diff() {
    let repo = Repo::new();
    repo.commit(&[
        ("AGENTS.md", "rules\n"),
        (".gitignore", "*.log\n"),
        (".squad/status.json", "{\"state\": \"complete\"}"),
    ]);
    let start = repo.sh("git rev-parse HEAD");
    for name in ["a", "b"] {
        repo.onboard(name, "coding");
        assert_eq!(repo.team(name)["state"], "initializing");
        repo.ok(&format!("send {name} hello"));
        let agent = "metasquad report --state implementing; echo '{\"type\": \"report\"}' > .squad/signals/outbox/1.json
            echo '{\"content\": \"x\"}' >> .squad/learnings/log.jsonl; touch $METASQUAD_TEAM.txt; git add -A; git commit -q -m work";
        repo.launch_and_wait(name, agent).ok();
    }
    assert_eq!(repo.sh("git status --porcelain"), "?? .copilot/\n?? federate.config.json");
    repo.sh("git merge -q squad/a; git merge -q --no-edit squad/b");
    assert_eq!(repo.sh(&format!("git diff --name-only {start} HEAD")), "a.txt\nb.txt");
}

#[test]
fn case_8_listed_ignored_files_are_copied_and_never_committed() {
    let repo = Repo::new();
    repo.commit(&[
        (".gitignore", ".env\n*.key\n"),
        (".worktreeinclude", ".env\nnot-ignored\n"),
        ("apps/api/main.txt", ""),
    ]);
    repo.sh("echo TOKEN=dummy-one > .env; echo TOKEN=dummy-two > apps/api/.env; chmod 600 .env; touch unlisted.key not-ignored");
    assert!(!format!("{:?}", repo.cli("-v onboard first --archetype coding")).contains("dummy"));
    assert!(repo.workspace("first").join(".env").exists());
    let workspace = repo.onboard("a", "coding");
    repo.launch_and_wait(
        "a",
        "test -f .env -a -f apps/api/.env -a ! -e unlisted.key -a ! -e not-ignored -a ! -e .worktrees",
    )
    .ok();
    assert_eq!(workspace.join(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    write(workspace.join(".env"), "TOKEN=dummy-three");
    let retired = repo.cli("-v retire a");
    assert!(!retired.stderr.contains("dummy") && !retired.stderr.contains("apps/api/.env differs"));
    retired.warns(&[".env differs"]);
    assert!(!repo.sh("git cat-file --batch-all-objects --batch").contains("dummy"));
    repo.ok("restore a");
    assert_eq!(read(workspace.join(".env")), "TOKEN=dummy-three");
    assert_eq!(workspace.join(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_copied_or_moved_repository_leaves_the_old_places_alone() {
    let repo = Repo::with_team("coding");
    repo.ok("onboard b --archetype coding --placement directory");
    repo.ok("onboard c --archetype coding --placement directory --path ../teams");
    repo.ok("onboard d --archetype coding --worktree-dir ../trees");
    repo.sh("cp -a . ../copy");
    for team in ["a", "b", "c", "d"] {
        for verb in ["retire", "restore", "reset", "stop"] {
            repo.cli(&format!("-C ../copy {verb} {team}")).fails(&["moved or copied"]);
        }
    }
    assert_eq!(each(&repo.json("-C ../copy monitor")["teams"], "health"), ["failed"; 4]);
    repo.ok("monitor --check");
    let restored = repo.try_sh_in(&repo.outside(""), "mv repo moved; metasquad -C moved restore a");
    assert!(!repo.root.exists());
    restored.fails(&["doctor --fix"]);
}
