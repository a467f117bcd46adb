//! Blocking shell commands by what they run, not by the text that they hold.

use super::shell::{Script, program};
use super::{Hook, ToolCall};
use crate::error::{Error, Result};

/// For a program, a flag's other spelling and then its usual one.
const SAME_FLAGS: [(&str, &str, &str); 4] =
    [("rm", "-R", "-r"), ("rm", "--recursive", "-r"), ("rm", "--force", "-f"), ("git", "--force", "-f")];
/// Git and GNU programs take any unambiguous start of a long flag.
const SHORTEST_ABBREVIATION: usize = 4;

pub struct BlockedCommands(pub Vec<String>);

/// A command's arguments, taken apart.
struct Arguments<'a> {
    /// Each with whether a flag comes just before it, so that it may be that flag's value.
    operands: Vec<(&'a str, bool)>,
    flags: Vec<String>,
}

impl<'a> Arguments<'a> {
    fn of(program: &str, words: &'a [String]) -> Self {
        let (mut parsed, mut after_flag, mut ended) = (Self { operands: Vec::new(), flags: Vec::new() }, false, false);
        for word in words {
            let is_flag = !ended && word.len() > 1 && word.starts_with('-');
            match word.split('=').next().unwrap_or(word) {
                _ if !is_flag => parsed.operands.push((word, after_flag)),
                "--" => ended = true,
                long if long.starts_with("--") => parsed.flags.push(long.to_owned()),
                short => parsed.flags.extend(short.chars().skip(1).map(|letter| format!("-{letter}"))),
            }
            after_flag = is_flag && !word.contains('=');
        }
        // `git push origin +topic` forces too.
        if program == "git" && parsed.operands.iter().any(|(operand, _)| operand.starts_with('+')) {
            parsed.flags.push("-f".into());
        }
        for flag in &mut parsed.flags {
            let same = SAME_FLAGS.iter().find(|(of, other, _)| *of == program && abbreviates(flag, other));
            *flag = same.map_or_else(|| flag.clone(), |(_, _, usual)| (*usual).to_owned());
        }
        parsed
    }

    /// Whether these have every flag of `pattern`, its first operand as their subcommand, and its others after that.
    fn cover(&self, pattern: &Self) -> bool {
        let flags = pattern.flags.iter().all(|wanted| self.flags.iter().any(|flag| abbreviates(flag, wanted)));
        let Some(((first, _), rest)) = pattern.operands.split_first() else { return flags };
        let mut operands = self.operands.iter();
        let subcommand = operands.find(|(operand, after_flag)| operand == first || !after_flag);
        flags
            && subcommand.is_some_and(|(operand, _)| operand == first)
            && rest.iter().all(|(wanted, _)| operands.any(|(operand, _)| operand == wanted))
    }
}

fn abbreviates(flag: &str, full: &str) -> bool {
    flag == full || (flag.len() >= SHORTEST_ABBREVIATION && full.starts_with(flag))
}

fn runs(command: &[String], pattern: &[String]) -> bool {
    let (name, wanted) = (program(&command[0]), program(&pattern[0]));
    // A program that comes from a variable could be any, so only the very same arguments count.
    if name.contains(['$', '`']) {
        return pattern.len() > 1 && command[1..].starts_with(&pattern[1..]);
    }
    name == wanted && Arguments::of(wanted, &command[1..]).cover(&Arguments::of(wanted, &pattern[1..]))
}

/// Whether every command that `call` runs begins with one of `starts`, and none of them redirects. `*` stands for any.
pub fn all_start_with(call: &ToolCall, starts: &[String]) -> bool {
    let allowed = |command: &Vec<String>| {
        starts.iter().filter_map(|start| shlex::split(start)).any(|start| command.starts_with(&start))
    };
    let script = call.script().ok().flatten().and_then(|text| Script::parse(&text).ok());
    starts.iter().any(|start| start == "*")
        || script.is_some_and(|script| {
            script.unparsed.is_empty() && !script.has_side_effects && script.commands.iter().all(allowed)
        })
}

impl Hook for BlockedCommands {
    fn name(&self) -> &str {
        "blocked_command"
    }

    fn before(&self, call: &ToolCall) -> Result<Option<String>> {
        let Some(text) = (!self.0.is_empty()).then(|| call.script()).transpose()?.flatten() else { return Ok(None) };
        let script = Script::parse(&text)?;
        for blocked in &self.0 {
            let pattern = shlex::split(blocked).filter(|words| !words.is_empty());
            let pattern = pattern
                .ok_or_else(|| Error::invalid(format!("{blocked:?} in policy.blockedCommands is not a command")))?;
            if script.commands.iter().any(|command| runs(command, &pattern)) {
                return Ok(Some(format!("`{blocked}` is blocked by the federation's policy")));
            }
            let mentions = |text: &String| {
                let has = |wanted: &String| {
                    text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == program(wanted))
                };
                pattern.iter().filter(|word| word.chars().all(char::is_alphanumeric)).all(has)
            };
            if script.unparsed.iter().any(mentions) {
                return Err(Error::invalid(format!("the command cannot be parsed, and may run `{blocked}`"))
                    .with_hint("write it more simply"));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::formats::policy::PolicySettings;
    use crate::rules::policy::Pipeline;

    fn blocks(script: &str) -> bool {
        let pipeline = Pipeline::default().with(BlockedCommands(PolicySettings::default().blocked_commands));
        pipeline.before(&ToolCall::new("Bash", json!({"command": script}))).is_some()
    }

    #[test]
    fn blocks_every_spelling() {
        for script in [
            "rm -fr x",
            "rm  -r  -f x",
            "/bin/rm x --recursive --force",
            "\\rm -Rvf x",
            "r''m \"-rf\" x",
            "rm 2>/dev/null -rf x",
            "ls && rm >log -rf x",
            "A=1 sudo -u me env B=2 rm -rf x",
            "find . -name x -exec rm -rf {} +",
            "ls | xargs -n 1 rm -rf",
            "echo \"$(rm -rf x)\"",
            "echo `rm -rf x`",
            "if true; then\n(rm -rf x)\nfi",
            "bash -lc 'eval \"rm -rf x\"'",
            "echo 'rm -rf x' | sh",
            "bash <<END\nrm -rf x\nEND",
            "$RM -rf x",
            "trap 'rm -rf x' EXIT",
            "uv run rm -rf x",
            "rm -rf 'x",
            "echo {\u{10ffff}; rm -rf é",
            "git push -f",
            "git push origin topic --force",
            "git push origin +topic",
            "git -C sub -c a=b rebase main",
            "git reset HEAD~1 --har",
        ] {
            assert!(blocks(script), "{script}");
        }
    }

    #[test]
    fn lets_through_what_only_looks_like_it() {
        for script in [
            "echo rm -rf x",
            "rm -r x; ls -f",
            "rm -- -rf",
            "ls # rm -rf x",
            "grep -rf patterns rm",
            "git push --force-with-lease",
            "git commit -m 'git rebase'",
            "git commit -m rebase",
            "git log --grep rebase",
            "git commit -m \"$(cat <<'END'\nDon't rm -rf, or git rebase\nEND\n)\"",
            "cat <<END > notes\nrm -rf x\nEND",
            "$PYTHON -m pytest -rf",
            "$CXX -Werror -fPIC -c a.cc",
            "echo 'unclosed",
            "echo {1..\u{10ffff}} \\é $é",
        ] {
            assert!(!blocks(script), "{script}");
        }
    }

    #[test]
    fn an_allowance_covers_only_what_it_names() {
        let allowed =
            |script: &str| all_start_with(&ToolCall::new("bash", json!({"command": script})), &["git add".into()]);
        assert!(allowed("git add -A && git add 'a b' 2>&1"));
        assert!(
            !["git add a; ls", "git add $(ls)", "git add a > b", "PATH=. git add a", "git addx", "git add 'a"]
                .into_iter()
                .any(allowed)
        );
    }

    #[test]
    fn what_is_too_deep_or_too_long_is_blocked() {
        assert!(blocks(&format!("{}ls", "eval ".repeat(20))) && blocks(&"a".repeat(2 << 20)));
        assert!(blocks(&format!("{}rm -rf x{}", "echo $(".repeat(2000), ")".repeat(2000))));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_wrapping_hides_a_command_and_none_invents_one(wrappings in prop::collection::vec(0..6u8, 0..5)) {
            let wrap = |script: String, wrapping: &u8| match wrapping {
                0 => format!("sh -c {}", shlex::try_quote(&script).unwrap()),
                1 => format!("true && {script}"),
                2 => format!("( {script} ) | cat"),
                3 => format!("for a in b; do {script}; done"),
                4 => format!("x=$( {script} )"),
                _ => format!("{script}\nls"),
            };
            prop_assert!(blocks(&wrappings.iter().fold("rm -rf x".into(), wrap)));
            prop_assert!(!blocks(&wrappings.iter().fold("echo rm -rf x".into(), wrap)));
        }
    }
}
