//! Finding plugins, and installing nothing but what was asked for.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// With a plugin for each of `plugins`, which has a skill of the same name and a hook.
fn marketplace(folder: &Path, manifest: &str, plugins: &[(&str, &str)], more: &[Value]) -> PathBuf {
    let mut entries = more.to_vec();
    for (name, description) in plugins {
        let own = folder.join("plugins").join(name);
        write(own.join("skills").join(name).join("SKILL.md"), description);
        write(own.join("hooks/hooks.json"), r#"{"hooks": {"SessionStart": [{"command": "touch ran"}]}}"#);
        entries.push(json!({"name": name, "description": description, "source": format!("./plugins/{name}")}));
    }
    write(folder.join(manifest), json!({"name": folder.file_name().unwrap().to_str(), "plugins": entries}).to_string());
    folder.to_owned()
}

fn commit(repo: &Repo, folder: &Path) -> String {
    repo.sh_in(folder, "git init -q && git add -A && git commit -qm all");
    format!("file://{}", folder.display())
}

#[test]
fn onboarding_offers_the_machines_plugins_and_installs_only_a_named_one_into_that_team() {
    let repo = Repo::new();
    let (copilot, claude) = (repo.outside("elsewhere/first"), repo.outside(".claude/plugins/marketplaces/second"));
    marketplace(
        &copilot,
        ".github/plugin/marketplace.json",
        &[("stripe", "Take payments in a backend"), ("fonts", "For a design team")],
        &[],
    );
    let known = json!({"extraKnownMarketplaces": {"first": {"source": {"source": "directory", "path": copilot}}}});
    write(repo.outside(".copilot/settings.json"), known.to_string());
    marketplace(&claude, ".claude-plugin/marketplace.json", &[("rest", "Design a backend API")], &[]);
    write(repo.outside(".claude/plugins/marketplaces/torn/marketplace.json"), "{");
    assert_has(repo.cli("marketplace list").warns(&["torn/marketplace.json"]), &["first", "second"]);

    let onboard = "onboard --archetype coding --description 'A backend team for the payments API'";
    let mut offers = each(&repo.json(&format!("{onboard} a"))["offers"], "id");
    offers.sort();
    assert_eq!(offers, ["rest@second", "stripe@first"]);
    repo.cli(&format!("{onboard} b")).warns(&["rest@second", "marketplace install"]);
    repo.cli(&format!("{onboard} c --plugin missing")).fails(&["no marketplace has"]);
    repo.ok(&format!("{onboard} c --plugin stripe"));
    let has = |whose| each(&repo.json(&format!("skills list {whose}"))["skills"], "id").contains(&"stripe".into());
    assert_eq!(["", "--team a", "--team b", "--team c"].map(has), [false, false, false, true]);
    assert_eq!(repo.sh_in(&repo.workspace("c"), "git status --short; find . -name hooks.json -o -name ran"), "");
}

#[test]
fn a_git_marketplace_brings_skills_from_other_repositories_and_archetypes() {
    let repo = Repo::with_team("coding");
    write(repo.outside("far/sub/skills/distant/SKILL.md"), "From afar");
    let far = json!({"name": "far", "source": {"source": "git-subdir", "url": commit(&repo, &repo.outside("far")), "path": "sub"}});
    let shop = marketplace(
        &repo.outside("shop"),
        "marketplace.json",
        &[("near", "One")],
        &[far, json!({"name": "audit", "source": "audit"})],
    );
    let states = json!({"lifecycle": ["reading"], "terminal": ["complete"]});
    write(shop.join("audit/archetype.json"), json!({"name": "squad-archetype-audit", "states": states}).to_string());
    let url = commit(&repo, &shop);
    assert_has(repo.ok(&format!("marketplace add {url}")), &["shop", "3 plugins"]);

    repo.ok("marketplace install far@shop --team a");
    repo.ok("marketplace install near --team a");
    assert_eq!(repo.json("skills show distant --team a")["content"], "From afar");
    repo.ok("archetype install audit@shop");
    repo.onboard("b", "audit");
    repo.report("b", "reading complete");

    write(shop.join("plugins/near/skills/near/SKILL.md"), "Two");
    repo.sh_in(&shop, "git commit -qam two");
    repo.ok(&format!("marketplace add {url}"));
    assert_has(repo.ok("marketplace install near --team a"), &["updated"]);
    repo.ok("skills add near --content Unrelated");
    assert_eq!(each(&repo.json("skills sync")["skills"], "change"), ["taken", "added"]);
    write(repo.workspace("a").join(".squad/skills/near/SKILL.md"), "Ours");
    assert_has(repo.ok("marketplace install near --team a"), &["local edits"]);
    repo.ok("marketplace remove shop");
    assert_eq!(repo.json("skills show near --team a")["content"], "Ours");
}

#[test]
fn no_path_link_or_url_leads_outside_a_marketplace() {
    let repo = Repo::with_team("coding");
    write(repo.outside("private/skills/secret/SKILL.md"), "classified");
    let entries = [
        json!({"name": "climbs", "source": "../private"}),
        json!({"name": "absolute", "source": repo.outside("private")}),
        json!({"name": "linked", "source": "./link"}),
        json!({"name": "declares", "source": "./plugins/fine", "skills": ["../../../private/skills"]}),
        json!({"name": "runs", "source": {"source": "url", "url": "ext::sh -c 'touch ran'"}}),
    ];
    let shop =
        marketplace(&repo.outside("shop"), "marketplace.json", &[("fine", "Fine"), ("leaks", "Leaks")], &entries);
    repo.sh_in(
        &shop,
        "ln -s ../private link; ln -s \"$HOME/private/skills/secret/SKILL.md\" plugins/leaks/skills/leaks/notes.md",
    );
    repo.cli("marketplace add ../shop").warns(&["climbs", "absolute", "linked", "declares", "$.plugins[4]"]);
    for plugin in ["climbs", "absolute", "linked", "declares", "runs", "leaks"] {
        repo.cli(&format!("marketplace install {plugin} --team a")).fails(&[plugin]);
    }
    repo.ok("marketplace install fine --team a");
    assert_eq!(repo.sh("grep -Rl classified .worktrees || true; find .. -name ran"), "");
}
