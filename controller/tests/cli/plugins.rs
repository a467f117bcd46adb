use serde_json::json;

use crate::support::*;

#[test]
fn a_guest_that_misbehaves_is_one_finding_on_one_team() {
    let repo = Repo::with_team("coding");
    repo.configure(json!({"plugins": {"memoryMegabytes": 128}}));
    let cases = [
        ("panic", "trapped"),
        ("spin", "time limit"),
        ("eat-memory", "memory limit of 128 MB"),
        ("recurse", "trapped"),
        ("huge-output", "over the limit"),
        ("many-issues", "over the limit"),
        ("huge-custom", "over the limit"),
        ("fail", "failed in"),
        ("read ../a/README.md", "outside the workspace"),
        ("read /etc/hostname", "outside the workspace"),
        ("read escape/README.md", "outside the workspace"),
        ("list escape", "outside the workspace"),
        ("list ..", "outside the workspace"),
    ];
    for (number, (order, _)) in cases.iter().enumerate() {
        std::os::unix::fs::symlink("../a", repo.probe(&format!("t{number:02}"), order).join("escape")).unwrap();
    }
    repo.probe("u-chatty", "log-flood");
    repo.probe("v-reader", "read src/../README.md");

    let fleet = repo.json("monitor");
    let teams = fleet["teams"].as_array().unwrap();
    assert_eq!(teams[0]["health"], "healthy");
    for (team, (order, cause)) in teams[1..].iter().zip(cases) {
        assert_eq!(each(&team["issues"], "category"), ["plugin"], "{order}");
        assert_has(&team["issues"][0]["title"], &[cause]);
        assert_eq!(team["custom"], json!(null));
    }
    assert_has(&teams[cases.len() + 2]["custom"], &["hello"]);
    assert!(repo.cli("-v monitor u-chatty").stderr.lines().count() <= 110);
}

#[test]
fn a_guest_sees_the_teams_real_facts() {
    let repo = Repo::new();
    let workspace = repo.probe("a", "facts");
    repo.configure(
        json!({"archetypes": {"probe": {"settings": {"x": 1, "y": 1}}}, "teams": {"a": {"settings": {"y": 2}}}}),
    );
    repo.ok("send a 'a directive'");
    write(workspace.join(".squad/learnings/log.jsonl"), "{\"content\": \"a learning\"}\n");
    repo.launch_and_wait(
        "a",
        "echo ours > README.md; git commit -qam ours; metasquad report --state working --step 'a step'; exit 4",
    );
    repo.commit(&[("README.md", "theirs\n")]);
    let facts = repo.team("a")["custom"].clone();
    assert_eq!(
        json!([facts["name"], facts["settings"]["x"], facts["settings"]["y"], facts["base_conflicts"]]),
        json!(["a", 1, 2, ["README.md"]])
    );
    for (fact, word) in [
        ("status", "a step"),
        ("signals", "a directive"),
        ("learnings", "a learning"),
        ("git", "squad/a"),
        ("run", "4"),
    ] {
        assert_has(&facts[fact], &[word]);
    }
}

#[test]
fn a_component_that_goes_bad_after_onboarding_is_one_finding() {
    let repo = Repo::with_team("coding");
    let folder = repo.archetype("own", json!({}), &[]);
    let component = format!("{folder}/meta/archetype.wasm");
    write(&component, std::fs::read(fixture("probe/meta/archetype.wasm")).unwrap());
    repo.onboard("b", &folder);
    assert_eq!(each(&repo.team("b")["issues"], "category"), ["probe"]);
    let other_version =
        r#"(component (instance $none) (export "metasquad:archetype/monitor-collector@0.7.0" (instance $none)))"#;
    for (bytes, words) in [
        (b"not wasm".to_vec(), ["not a usable WebAssembly component", "meta/archetype.wasm"]),
        (wat::parse_str("(component)").unwrap(), ["no usable monitor-collector export", "meta/archetype.wasm"]),
        (wat::parse_str(other_version).unwrap(), ["@0.7.0", "@0.1.0"]),
    ] {
        write(&component, bytes);
        assert_eq!(each(&repo.json("monitor")["teams"], "health"), ["healthy", "degraded"]);
        assert_has(&repo.team("b")["issues"], &words);
        repo.run(&["onboard", "c", "--archetype", &folder]).fails(&words);
    }
}

#[test]
fn compiled_components_are_cached_and_a_damaged_cache_is_replaced() {
    let repo = Repo::with_team("generic");
    let cache = repo.outside("cache");
    let monitor = || {
        Outcome::from(repo.command(&["monitor", "--check"]).env("METASQUAD_CACHE_DIR", &cache).output().unwrap()).ok()
    };
    monitor();
    let entry = cache.join("components").read_dir().unwrap().next().unwrap().unwrap().path();
    let compiled = entry.metadata().unwrap();
    monitor();
    assert_eq!(entry.metadata().unwrap().modified().unwrap(), compiled.modified().unwrap());
    write(&entry, "damaged");
    monitor();
    assert_eq!(entry.metadata().unwrap().len(), compiled.len());
}

#[test]
fn monitoring_works_where_address_space_is_limited() {
    let repo = Repo::with_team("generic");
    assert_has(repo.sh("ulimit -v 2000000 2>/dev/null || true; metasquad monitor --check"), &["1 healthy"]);
}
