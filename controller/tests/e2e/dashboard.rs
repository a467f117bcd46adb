//! The pages, in a real browser.

use crate::support::*;

#[test]
fn an_operator_works_the_dashboard_in_chromium() {
    let repo = Repo::new();
    repo.onboard("payments", "coding");
    repo.probe("stuck", "propose reset");
    repo.report("stuck", "working");
    repo.try_sh_in(&repo.gated("release"), "metasquad report --state deploying").fails(&["approval"]);
    repo.ok("onboard shop --archetype coding --names lead=Ada,developer=Bo");
    repo.act("if told '^> Bo has'; then move in_review; elif told '^You lead'; then say @Bo; else say 'Bo has mended it'; fi");
    let mut node = repo.program("node", &repo.root);
    node.arg(checkout("controller/tests/e2e/dashboard.mjs")).env("NODE_PATH", std::env::var_os("NODE_PATH").unwrap());
    assert_has(Outcome::from(node.output().unwrap()).ok(), &["fits a phone"]);
}
