use serde_json::json;

use crate::support::*;

#[test]
fn onboarding_casts_the_archetypes_roles_in_squads_formats() {
    let repo = Repo::with_team("deliverable");
    let squad = repo.workspace("a").join(".squad");
    assert_has(
        read(squad.join("team.md")),
        &["## Members", "| Keyser | Lead | `.squad/agents/keyser/charter.md` | Active |", "| Edie | Reviewer |"],
    );
    assert_has(read(squad.join("routing.md")), &["| Work Type | Route To | Examples |", "| Review | Edie |"]);
    assert_has(read(squad.join("agents/mcmanus/charter.md")), &["# McManus — Analyst", "## Responsibilities"]);
    assert_eq!(read_json(squad.join("casting/registry.json"))["agents"]["edie"]["persistent_name"], "Edie");
    assert_eq!(
        read_json(squad.join("casting/history.json"))["universe_usage_history"][0]["universe"],
        "usual-suspects"
    );

    repo.ok("onboard b --archetype coding --universe oceans-eleven --roles tester,lead");
    assert_eq!(repo.json("cast b --roles lead,security")["added"], json!(["Yen"]));
    assert_eq!(each(&repo.json("cast b --roles lead,security")["members"], "name"), ["Livingston", "Danny", "Yen"]);
    assert_eq!(repo.sh_in(&repo.workspace("b"), "git status --porcelain"), "");
    repo.ok("onboard c --archetype coding --names 'lead=Ada Byron,tester=Bo'");
    assert_has(repo.ok("launch c --dry-run"), &["You are Ada Byron — Lead", "Bo — Tester"]);
    repo.cli("onboard d --archetype coding --universe absent").fails(&["no universe"]);
    repo.cli("onboard d --archetype coding --names lead=../x").fails(&["not a usable agent name"]);
    assert!(!repo.workspace("d").exists());
}

#[test]
fn an_existing_squad_is_read_and_its_charter_and_memory_reach_the_prompt() {
    let repo = Repo::new();
    repo.commit(&[
        (
            ".squad/team.md",
            "\u{feff}## Members\r\n\r\n| Name | Role |\r\n|--|--|\r\n| Wash | Pilot |\r\n| Zoe | Tech Lead |\r\n",
        ),
        (".squad/agents/zoe/charter.md", "Keep the ship flying."),
        (
            ".squad/agents/zoe/history.md",
            &format!("## Learnings\n\nThe oldest.\n{}The newest.\n", "Filler.\n".repeat(10_000)),
        ),
    ]);
    repo.cli("onboard a --archetype coding --roles lead").warns(&["keeps the cast"]);
    let prompt = repo.ok("launch a --dry-run");
    assert_has(&prompt, &["You are Zoe — Tech Lead", "Keep the ship flying.", "The newest."]);
    assert!(!prompt.contains("The oldest.") && repo.sh_in(&repo.workspace("a"), "git status --porcelain").is_empty());
    assert_eq!(repo.json("cast --roles lead,tester")["added"], json!(["Fenster"]));
    assert_has(repo.sh("git status --porcelain"), &[" M .squad/team.md", "?? .squad/agents/fenster/"]);
}
