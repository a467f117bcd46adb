//! Each way to install gives a program that works outside the checkout.

use std::path::PathBuf;

use crate::support::*;

fn assert_runs_the_demo(variable: &str) {
    let program = PathBuf::from(std::env::var_os(variable).expect("`cargo xtask e2e` installs the program"));
    assert!(!program.starts_with(checkout("")), "{} is in the checkout", program.display());
    let repo = Repo::empty();
    let mut demo = repo.program(&program, repo.root.parent().unwrap());
    demo.arg("demo").env("PATH", std::env::var("PATH").unwrap());
    assert_has(Outcome::from(demo.output().unwrap()).ok(), &["scripted", "Done."]);
}

#[test]
fn the_program_from_the_packaged_archive_runs_the_demo() {
    assert_runs_the_demo("METASQUAD_UNDER_TEST");
}

#[test]
fn the_program_from_a_git_url_runs_the_demo() {
    assert_runs_the_demo("METASQUAD_FROM_GIT");
}
