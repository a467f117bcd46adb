//! Loading, matching, trusting and syncing skills.

use serde_json::{Value, json};

use crate::support::*;

fn skill(fields: &str, content: &str) -> String {
    format!("---\n{fields}\n---\n{content}\n")
}

#[test]
fn every_vector_loads_and_scores_as_the_reference_does() {
    let (repo, vectors) = (Repo::empty(), read_json(fixture("vectors/skills.json")));
    let cases = vectors["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 32);
    for (index, case) in cases.iter().enumerate() {
        let (folder, text) = (format!("case-{index}"), |value: &Value| value.as_str().unwrap().to_owned());
        std::fs::create_dir(repo.root.join(&folder)).unwrap();
        for file in case["skills"].as_array().unwrap() {
            write(repo.root.join(&folder).join(text(&file["id"])).join("SKILL.md"), text(&file["text"]));
        }
        assert_eq!(
            each(&repo.json(&format!("skills list --dir {folder}"))["skills"], "id"),
            each(&case["loaded"], "id")
        );
        for wanted in case["loaded"].as_array().unwrap() {
            let loaded = repo.json(&format!("skills show {} --dir {folder}", text(&wanted["id"])));
            wanted
                .as_object()
                .unwrap()
                .iter()
                .for_each(|(key, value)| assert_eq!(&loaded[key], value, "{}", case["name"]));
        }
        let task = text(&case["task"]);
        let mut arguments = vec!["--json", "skills", "match", &task, "--triggers-only", "--dir", &folder];
        arguments.extend(case["role"].as_str().into_iter().flat_map(|role| ["--role", role]));
        let plain = |list: &Value| -> Vec<_> {
            list.as_array()
                .unwrap()
                .iter()
                .map(|found| (found["id"].clone(), found["score"].as_f64(), found["reason"].clone()))
                .collect()
        };
        assert_eq!(plain(&repo.run(&arguments).json()["matches"]), plain(&case["matches"]), "{}", case["name"]);
    }
}

#[test]
fn the_nearest_skill_wins_and_a_broken_one_hides_no_other() {
    let repo = Repo::with_team("coding");
    let folders = [".squad", ".github", ".copilot", ".claude", ".agents"];
    let places = [repo.workspace("a"), repo.root.clone()].map(|base| folders.map(|folder| base.join(folder))).concat();
    for (index, place) in places.iter().enumerate().rev() {
        write(
            place.join("skills/deep/down/same/SKILL.md"),
            skill("tools: [{name: db}]\nlicense: MIT", &index.to_string()),
        );
        let found = repo.json("skills show same --team a");
        assert_eq!(
            json!([found["content"], found["tools"][0]["name"], found["fields"]["license"]]),
            json!([index.to_string(), "db", "MIT"])
        );
    }
    write(repo.root.join(".claude/skills/broken/SKILL.md"), skill("description: Use when: ever", "x"));
    assert_has(repo.cli("skills list --team a").warns(&["broken/SKILL.md", "YAML"]), &["same", "git-workflow"]);
    repo.cli("skills show broken").fails(&["YAML"]);
}

#[test]
fn a_launch_gets_the_best_skills_within_its_budget() {
    let repo = Repo::new();
    repo.ok(
        "skills add refunds --description 'Issue refunds through the gateway' --content 'Send an idempotency key.'",
    );
    repo.ok(&format!("skills add gateway --description 'All about the gateway' --content '{}'", "long ".repeat(4000)));
    repo.ok("skills add fonts --description 'Choose typefaces' --content 'Prefer serifs.'");
    repo.ok("onboard a --archetype coding --description 'Add refunds to the gateway'");
    assert_has(&repo.json("skills match 'refunding an order'")["matches"][0], &["refunds", "name: refunding"]);
    assert_eq!(repo.json("skills match 'refunding an order' --triggers-only")["matches"], json!([]));

    let launch = repo.json("launch a --dry-run")["teams"][0].clone();
    assert_eq!(launch["skills"], json!(["refunds", "gateway"]));
    assert_has(&launch["prompt"], &["Send an idempotency key.", "skills show gateway"]);
    assert!(!launch["prompt"].to_string().contains("long long"));
    repo.configure(json!({"skills": {"promptBytes": 0}}));
    assert_eq!(repo.json("launch a --dry-run")["teams"][0]["skills"], json!([]));
}

#[test]
fn confidence_takes_separate_runs_and_then_separate_teams() {
    let repo = Repo::with_team("coding");
    repo.onboard("b", "coding");
    repo.ok("skills add retries --content 'Back off.'");
    let after_a_run_of = |team| {
        repo.launch_and_wait(team, "metasquad skills confirm retries; metasquad skills confirm retries").ok();
        repo.json("skills show retries")["confidence"].clone()
    };
    assert_eq!(["a", "a", "a", "b"].map(after_a_run_of), ["low", "medium", "medium", "high"]);
    for command in ["skills confirm retries", "skills add x --content x", "learn x"] {
        repo.launch_and_wait("a", &format!("metasquad {command} --team b")).fails(&["cannot act for team b"]);
    }
}

#[test]
fn init_scaffolds_the_built_in_skills_and_keeps_an_edit() {
    let repo = Repo::with_team("coding");
    assert_eq!(repo.sh("ls .copilot/skills | wc -l").trim(), "22");
    let [edited, lost] =
        ["git-workflow", "reskill"].map(|id| repo.root.join(".copilot/skills").join(id).join("SKILL.md"));
    write(&edited, "Ours");
    std::fs::remove_file(&lost).unwrap();
    repo.ok("init");
    assert!(read(edited) == "Ours" && lost.exists());
    let [root, team] = ["", "--team a"].map(|flag| repo.json(&format!("skills list {flag}")));
    assert_eq!(root["problems"], json!([]));
    assert_eq!(
        [root, team].map(|seen| each(&seen["skills"], "id").contains(&"metasquad-supervising".into())),
        [true, false]
    );
}

#[test]
fn every_command_and_flag_in_a_built_in_skill_exists() {
    let (repo, mut checked) = (Repo::empty(), 0);
    let mention = regex::Regex::new(r"(?m)(?:`|^ *)metasquad ([^`\n#|]+)").unwrap();
    for folder in std::fs::read_dir(checkout("controller/assets/skills")).unwrap() {
        for found in mention.captures_iter(&read(folder.unwrap().path().join("SKILL.md"))) {
            let words: Vec<_> = found[1].split_whitespace().collect();
            let mut command = Vec::from_iter(words.iter().copied().find(|word| !word.starts_with('-')));
            let mut help = repo.run(&[&command[..], &["--help"]].concat()).ok();
            if help.contains("\nCommands:") && words.len() > 1 {
                command.push(words[1]);
                help = repo.run(&[&command[..], &["--help"]].concat()).ok();
            }
            for flag in words.iter().filter(|word| word.starts_with('-')) {
                assert!(help.split([' ', ',', '\n']).any(|word| word == *flag), "{flag} in `{}`", &found[1]);
            }
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}

#[test]
fn sync_updates_copies_and_reports_an_edit_and_touches_nothing_else() {
    let repo = Repo::new();
    let source = repo.root.join(".github/skills/style");
    repo.commit(&[(".github/skills/style/SKILL.md", "One")]);
    let [a, b] = ["a", "b"].map(|team| repo.onboard(team, "coding"));
    write(a.join("src/app.txt"), "at work\n");
    write(b.join(".github/skills/style/SKILL.md"), "Ours");
    write(source.join("SKILL.md"), "Two");
    write(source.join("scripts/check.sh"), "true");
    repo.ok("skills add new --content Three");
    let changes = |flags: &str| each(&repo.json(&format!("skills sync {flags}"))["skills"], "change").join(" ");

    assert_eq!(
        [changes("--dry-run"), changes(""), changes("")],
        ["added updated added edited", "added updated added edited", "current current current edited"]
    );
    assert_eq!(
        [read(a.join(".github/skills/style/SKILL.md")), read(b.join(".github/skills/style/SKILL.md"))],
        ["Two", "Ours"]
    );
    assert_eq!(
        repo.sh_in(&a, "git log --oneline main..; git status --short"),
        " M .github/skills/style/SKILL.md\n M src/app.txt\n?? .github/skills/style/scripts/"
    );
    assert_has(repo.ok("sync-skills --team b --skill style"), &["local edits"]);

    write(repo.root.join(".squad/skills/new/SKILL.md"), "Four");
    assert_eq!(repo.json("skills show new --team a")["content"], "Four");
    repo.sh("rm -r .squad/skills/new");
    assert_eq!(changes("--team a"), "current removed");
    assert!(!a.join(".squad/skills/new").exists());
}
