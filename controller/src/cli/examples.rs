//! Every command line that the help or the docs show is one that the program takes.

use std::path::Path;

use clap::{Command, CommandFactory, Parser};

use super::Arguments;

/// The words of the call to metasquad in a line of shell.
fn call_in(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("no shell would read: {line}"));
    let start = words.iter().rposition(|word| word == "metasquad")?;
    Some(words[start..].iter().take_while(|word| !["|", "<", ">", "&&"].contains(&word.as_str())).cloned().collect())
}

fn assert_parses(call: &[String]) {
    if let Err(error) = Arguments::try_parse_from(call) {
        assert!(!error.use_stderr(), "{}\n{error}", call.join(" "));
    }
}

fn check_help(command: &Command, path: &[&str]) {
    let name = path.join(" ");
    assert!(command.get_about().is_some(), "`{name}` does not say what it does");
    let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let calls: Vec<_> = after.lines().filter(|line| line.starts_with("  ")).filter_map(call_in).collect();
    assert!(!calls.is_empty(), "`{name}` has no example");
    for call in calls {
        assert!(call.iter().take(path.len()).eq(path), "an example of `{name}` runs {}", call.join(" "));
        assert_parses(&call);
    }
    for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
        assert!(flag.get_help().is_some(), "`{name}` does not explain {}", flag.get_id());
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        check_help(inner, &[path, &[inner.get_name()]].concat());
    }
}

#[test]
fn every_command_has_an_example_that_parses() {
    check_help(&Arguments::command(), &["metasquad"]);
}

#[test]
fn every_command_line_in_the_docs_parses() {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let guides = checkout.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = guides.chain(["README.md", "examples/README.md"].map(|page| checkout.join(page)));
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let text = std::fs::read_to_string(page).unwrap();
        let scripts = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        for line in scripts.flat_map(str::lines).filter(|line| line.starts_with("metasquad ")) {
            assert_parses(&call_in(line).unwrap());
            checked += 1;
        }
    }
    assert!(checked > 50, "only {checked} command lines were found");
}
