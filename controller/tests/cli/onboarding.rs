use serde_json::json;

use crate::support::*;

#[test]
fn init_is_safe_to_repeat_and_keeps_what_it_does_not_know() {
    let repo = Repo::with_team("coding");
    repo.configure(json!({"ourOwnKey": [1]}));
    let before = read(repo.root.join(".git/info/exclude"));
    assert_eq!(repo.json("init")["written"], json!([]));
    repo.ok("init --description Shop --no-telemetry");
    let config = read_json(repo.root.join("federate.config.json"));
    assert_eq!(
        json!([config["ourOwnKey"], config["description"], config["telemetry"]]),
        json!([[1], "Shop", {"enabled": false}])
    );
    assert_eq!(read(repo.root.join(".git/info/exclude")), before);
    assert_eq!(each(&repo.json("monitor")["teams"], "name"), ["a"]);
}

#[test]
fn a_repository_needs_a_federation_and_a_commit() {
    let repo = Repo::empty();
    repo.cli("monitor").fails(&["not in a federation", "metasquad init"]);
    repo.cli("init").warns(&["no commit"]);
    repo.cli("onboard a --archetype coding").fails(&["no commit", "git commit"]);
    assert_eq!(repo.json("monitor")["summary"]["total"], 0);
}

#[test]
fn onboarding_installs_team_files_and_never_meta() {
    let repo = Repo::new();
    let files = [
        ("meta/skills/secret.md", "meta"),
        ("team/skills/flat.md", "flat"),
        ("team/skills/deep/SKILL.md", "deep"),
        ("team/templates/launch-prompt.md", "Go, {team}."),
        ("team/templates/cleanup-hook.sh", "true"),
        ("team/seed/README.md", "seed"),
        ("team/seed/notes/todo.md", "seed"),
    ];
    let states = json!({"lifecycle": ["a"], "terminal": ["b"]});
    let folder = repo.archetype("own", json!({"version": "1.2.3", "states": states}), &files);
    std::fs::create_dir(format!("{folder}/team/seed/empty")).unwrap();
    repo.run(&["onboard", "a", "--archetype", &folder, "--description", "Ship it"]).warns(&["generic"]);

    let workspace = repo.workspace("a");
    for (path, content) in [
        (".squad/archetype/skills/flat.md", "flat"),
        (".squad/skills/flat/SKILL.md", "flat"),
        (".squad/skills/deep/SKILL.md", "deep"),
        (".squad/launch-prompt.md", "Go, {team}."),
        (".squad/cleanup-hook.sh", "true"),
        ("README.md", "hello\n"),
        ("notes/todo.md", "seed"),
    ] {
        assert_eq!(read(workspace.join(path)), content, "{path}");
    }
    assert!(workspace.join("empty").is_dir());
    assert_has(read(workspace.join("DOMAIN_CONTEXT.md")), &["Ship it"]);
    let record = read_json(workspace.join(".squad/archetype.json"));
    assert_eq!(
        json!([record["archetype"], record["version"], record["states"]]),
        json!(["squad-archetype-own", "1.2.3", states])
    );
    assert_eq!(repo.sh_in(&workspace, "find . -name 'secret*' -o -name meta"), "");
    assert_eq!(repo.sh_in(&workspace, "git status --porcelain -uall"), "?? notes/todo.md");
}

#[test]
fn unsafe_and_taken_names_are_refused_and_leave_nothing() {
    let repo = Repo::with_team("coding");
    for name in ["../evil", "a/b", "two words", "x.lock", "$(id)", ""] {
        repo.run(&["onboard", name, "--archetype", "coding"]).fails(&["not a usable team name"]);
    }
    repo.cli("onboard a --archetype coding").fails(&["already exists"]);
    repo.cli("onboard A --archetype coding").fails(&["already exists"]);
    repo.cli("onboard b --archetype nonsense").fails(&["no archetype", "coding"]);
    repo.cli("onboard b --archetype coding --base-branch nowhere").fails(&["nowhere"]);
    repo.sh("git branch squad/mine; mkdir .worktrees/used; touch .worktrees/used/file");
    repo.cli("onboard mine --archetype coding").fails(&["squad/mine already exists"]);
    repo.cli("onboard used --archetype coding").fails(&["already exists"]);
    repo.ok("onboard dry --archetype coding --dry-run");
    assert_eq!(
        repo.sh("git branch --format '%(refname:short)'; ls .worktrees .worktrees/used"),
        "main\nsquad/a\nsquad/mine\n.worktrees:\na\nused\n\n.worktrees/used:\nfile"
    );
}

#[test]
fn a_list_mixes_archetypes_and_one_bad_entry_stops_no_other() {
    let repo = Repo::new();
    let list = repo.outside("teams.json");
    let teams = json!([
        {"name": "a", "archetype": "coding"},
        {"name": "bad name", "archetype": "coding"},
        {"name": "b", "archetype": "squad-archetype-deliverable", "placement": "Directory", "description": "Count"},
    ]);
    write(&list, teams.to_string());
    let onboard = || repo.run(&["onboard", "--json", "--from", list.to_str().unwrap()]).fails(&["bad name"]).json();
    assert_eq!(each(&onboard()["teams"], "name"), ["a", "b"]);
    assert_eq!(onboard()["existing"], json!(["a", "b"]));
    let fleet = repo.json("monitor");
    assert_eq!(each(&fleet["teams"], "archetype"), ["coding", "deliverable"]);
    assert_eq!(each(&fleet["teams"], "placement"), ["worktree", "directory"]);

    write(&list, r#"[{"name": "c", "archetype": "coding", "placement": "cloud"}]"#);
    repo.run(&["onboard", "--from", list.to_str().unwrap()]).fails(&[
        "teams.json",
        "$[0].placement",
        "\"directory\" or \"remote\"",
    ]);
}

#[test]
fn a_senseless_lifecycle_is_refused_with_file_path_and_fix() {
    let repo = Repo::new();
    let folder = repo.archetype("odd", json!({"states": {"lifecycle": ["a", "A"], "terminal": ["z"]}}), &[]);
    repo.run(&["onboard", "a", "--archetype", &folder]).fails(&[
        "odd/archetype.json",
        "$.states.lifecycle[1]",
        "list each state once",
    ]);
}

#[test]
fn a_plugin_cannot_have_outside_files_copied_in() {
    let repo = Repo::new();
    let folder = repo.archetype("leaky", json!({}), &[("team/note.md", "")]);
    std::os::unix::fs::symlink(repo.root.join("README.md"), format!("{folder}/team/stolen")).unwrap();
    repo.run(&["onboard", "a", "--archetype", &folder]).fails(&["stolen", "links to something outside"]);
    assert!(!repo.workspace("a").exists());
}

#[test]
fn commands_work_from_a_directory_team_outside_the_repository() {
    let repo = Repo::new();
    repo.ok("onboard far --archetype coding --placement directory --path ../elsewhere");
    repo.sh_in(&repo.outside("elsewhere/far"), "git init -q; mkdir sub; cd sub; metasquad report --state preparing");
    assert_eq!(repo.team("far")["state"], "preparing");
}

#[test]
fn case_15_concurrent_writers_lose_no_acknowledged_update() {
    let repo = Repo::new();
    let registry = repo.root.join(".squad/teams.json");
    edit_json(&registry, |registry| registry["theirKey"] = json!("kept"));
    let names: Vec<_> = (0..20).map(|number| format!("t{number}")).collect();
    let start = |name: &String| repo.spawn(&["onboard", name, "--archetype", "generic", "--placement", "directory"]);
    let mut writers: Vec<_> = names.iter().map(start).collect();
    eventually(|| !read_json(&registry)["teams"].as_array().unwrap().is_empty());
    writers.iter_mut().step_by(3).for_each(|writer| writer.kill().unwrap());
    eventually(|| {
        read_json(&registry).is_object() && writers.iter_mut().all(|writer| writer.try_wait().unwrap().is_some())
    });

    let registered = each(&read_json(&registry)["teams"], "domain");
    for (index, (name, writer)) in names.iter().zip(writers).enumerate() {
        let succeeded = Outcome::of(writer).code == Some(0);
        assert!(succeeded || index % 3 == 0);
        assert!(!succeeded || registered.contains(name));
        if !registered.contains(name) {
            Outcome::of(start(name)).ok();
        }
    }
    assert_eq!(repo.json("monitor")["summary"]["healthy"], 20);
    assert_eq!(read_json(&registry)["theirKey"], "kept");
}
