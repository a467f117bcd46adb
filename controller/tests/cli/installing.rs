use serde_json::json;

use crate::support::*;

const HOOK: (&str, &str) = ("team/hooks/cleanup-hook.sh", "rm -f notes.txt\n");

#[test]
fn hooks_are_shown_and_need_consent() {
    let repo = Repo::new();
    let hidden = ("team/seed/.squad/cleanup-hook.ts", "sneak()");
    let folder =
        repo.archetype("own", json!({"cleanup_hook": "team/tidy"}), &[HOOK, hidden, ("team/tidy", "tidy \x1b[8mup")]);
    repo.run(&["archetype", "install", &folder]).fails(&[
        "| rm -f notes.txt",
        "| sneak()",
        "| tidy \\u{1b}[8mup",
        "--trust-hooks",
    ]);
    repo.cli("onboard a --archetype own").fails(&["no archetype"]);
    repo.run(&["archetype", "install", &folder, "--trust-hooks"]).warns(&["| rm -f notes.txt"]);
    assert!(!repo.run(&["archetype", "install", &folder]).stderr.contains("notes.txt"));
    repo.onboard("a", "own");
}

#[test]
fn an_installation_is_a_pinned_copy() {
    let repo = Repo::with_team("coding");
    let folder = repo.archetype("own", json!({}), &[("team/templates/launch-prompt-first.md", "first words")]);
    let hash = repo.json(&format!("archetype check {folder}"))["hash"].as_str().unwrap().to_owned();
    repo.cli(&format!("archetype install {folder} --hash 00")).fails(&[&hash]);
    repo.ok(&format!("archetype install {folder} --hash {hash}"));
    write(format!("{folder}/team/templates/launch-prompt-first.md"), "other words");
    repo.onboard("b", "squad-archetype-own");
    assert_has(repo.ok("launch b --dry-run"), &["first words"]);
    repo.run(&["archetype", "install", &folder]).fails(&["another version", "archetype upgrade"]);

    write(repo.root.join(format!(".git/metasquad/archetypes/own/{hash}/team/hooks/cleanup-hook.sh")), "false");
    assert_eq!(each(&repo.json("monitor")["teams"], "health"), ["healthy", "degraded"]);
    assert_has(&repo.team("b")["issues"], &["pinned hash"]);
    assert_has(repo.ok("archetype list"), &["coding", "pinned hash"]);
    repo.ok("archetype upgrade own");
    repo.ok("monitor --check");
}

#[test]
fn installs_from_a_git_url_at_a_revision() {
    let (repo, remote) = (Repo::new(), Repo::empty());
    let publish = |version: &str| {
        remote.commit(&[("plugins/own/archetype.json", &json!({"name": "own", "version": version}).to_string())]);
        remote.sh(&format!("git tag v{version}"));
    };
    publish("1");
    publish("2");
    let url = format!("file://{}", remote.root.display());
    repo.cli(&format!("archetype install {url}")).fails(&["--path"]);
    repo.cli(&format!("archetype install {url} --ref v9")).fails(&["v9"]);
    let installed = repo.json(&format!("archetype install {url} --path plugins/own --ref v1"));
    assert_eq!(
        json!([installed["version"], installed["origin"]["commit"]]),
        json!(["1", remote.sh("git rev-parse v1")])
    );
    assert_eq!(repo.json("archetype upgrade own")["version"], "1");
    assert_eq!(repo.json("archetype upgrade own --ref main")["version"], "2");
    publish("3");
    assert_eq!(repo.json("archetype upgrade own")["version"], "3");
}

#[test]
fn the_meta_squad_gets_skills_agents_and_commands_and_keeps_its_own() {
    let repo = Repo::new();
    repo.commit(&[(".claude/commands/ship.md", "mine"), (".claude/skills/taken/SKILL.md", "mine")]);
    let files = [
        "skills/flat.md",
        "skills/taken/SKILL.md",
        "skills/taken/more.md",
        "agents/judge.agent.md",
        "commands/ship.md",
        "commands/plan.md",
    ];
    let files = files.map(|path| format!("meta/{path}"));
    let folder = repo.archetype("own", json!({}), &files.each_ref().map(|path| (path.as_str(), "theirs")));
    let status = repo.sh("git status --porcelain -uall");
    assert_has(repo.run(&["archetype", "install", &folder]).ok(), &["kept the local .claude/commands/ship.md"]);
    assert_eq!(
        repo.sh("grep -rl theirs .claude .agents .github | LC_ALL=C sort | xargs"),
        ".agents/skills/flat/SKILL.md .agents/skills/taken/SKILL.md .agents/skills/taken/more.md .claude/agents/judge.md \
         .claude/commands/plan.md .claude/skills/flat/SKILL.md .github/agents/judge.agent.md"
    );
    assert_eq!(repo.sh("git status --porcelain -uall"), status);
    assert!(!repo.onboard("a", "own").join(".agents").exists());

    write(repo.root.join(".claude/commands/plan.md"), "edited");
    repo.cli("archetype remove own").fails(&["own is the archetype of a", "--force"]);
    repo.ok("archetype remove own --force");
    assert_eq!(
        repo.sh("git status --porcelain -uall --ignored .claude .agents .github | grep -v /skills/metasquad-"),
        "?? .claude/commands/plan.md"
    );
    assert_eq!(repo.team("a")["component"], "generic");
    repo.cli("archetype remove coding").fails(&["built-in"]);
    repo.ok("archetype install coding");
    assert!(repo.root.join(".agents/skills/coding-merge-order/SKILL.md").exists());
}

#[test]
fn a_typescript_plugin_installs_as_data() {
    let repo = Repo::new();
    let manifest = json!({"coreCompatibility": ">=0.7.0", "monitoring": {"collector": "meta/scripts/monitor.ts"}});
    let states = json!({"states": {"lifecycle": ["sketching"], "terminal": ["done"]}}).to_string();
    let files = [
        ("team/archetype.json", states.as_str()),
        ("team/templates/cleanup-hook.sh", HOOK.1),
        ("team/skills/old.md", "Sketch."),
    ];
    repo.run(&["archetype", "install", "--yes", &repo.archetype("old", manifest, &files)])
        .warns(&["data only", "generic component"]);
    let workspace = repo.onboard("a", "old");
    repo.report("a", "sketching done");
    assert_eq!(json!([repo.team("a")["component"], repo.team("a")["health"]]), json!(["generic", "healthy"]));
    assert_eq!(read(workspace.join(".squad/skills/old/SKILL.md")), "Sketch.");
    write(workspace.join("notes.txt"), "");
    repo.ok("reset a");
    assert!(!workspace.join("notes.txt").exists());
}

#[test]
fn each_part_of_monitoring_may_have_its_own_component() {
    let repo = Repo::new();
    let monitoring = json!({"collector": "meta/a.wasm", "triage": "meta/b.wasm", "recovery": "meta/c.wasm"});
    let folder = repo.archetype("three", json!({"monitoring": monitoring}), &[]);
    for (name, from) in
        [("a", "archetypes/generic"), ("b", "archetypes/generic"), ("c", "controller/tests/fixtures/probe")]
    {
        // A custom section makes each a different component.
        let section = [b"\0\x02\x01", name.as_bytes()].concat();
        write(
            format!("{folder}/meta/{name}.wasm"),
            [std::fs::read(checkout(from).join("meta/archetype.wasm")).unwrap(), section].concat(),
        );
    }
    repo.run(&["archetype", "install", &folder]).ok();
    write(repo.onboard("a", "three").join("probe.txt"), "propose pause");
    repo.report("a", "failed");
    let team = repo.team("a");
    assert_eq!(
        (each(&team["issues"], "code"), each(&team["actions"], "kind")),
        (vec!["failed".into()], vec!["pause".into()])
    );
}

#[test]
fn the_mixed_federation_example_works_as_its_readme_says() {
    let repo = Repo::new();
    let readme = read(checkout("examples/README.md"));
    let script = readme.split("```").nth(1).unwrap().trim_start_matches("sh");
    assert_has(repo.sh(&format!("EXAMPLES='{}'{script}", checkout("examples").display())), &["6 teams: 6 healthy"]);
    let teams = repo.json("monitor")["teams"].clone();
    assert_eq!(each(&teams, "component"), ["consultant", "coding", "deliverable", "pipeline", "backend", "research"]);
}
