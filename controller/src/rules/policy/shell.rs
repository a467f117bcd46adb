//! The simple commands that a shell script would run.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::error::{Context, Error, Result};

const SCRIPT_LIMIT: usize = 1 << 20;
/// Scripts inside scripts, as with `sh -c`.
const NESTING_LIMIT: usize = 8;
/// The grammar takes quadratic time over some broken scripts.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh"];
/// Programs that run one of their arguments. Their options vary, so each of the first few words is tried.
const WRAPPERS: [&str; 24] = [
    "uv", "poetry", "bundle", "pnpm", "sudo", "doas", "env", "command", "builtin", "exec", "nohup", "time", "timeout",
    "nice", "ionice", "xargs", "setsid", "stdbuf", "watch", "busybox", "flock", "parallel", "npx", "coproc",
];
const WRAPPER_OPTIONS: usize = 16;
const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

/// A program and its arguments, without quotes. Expansions stay as they are written.
pub type Words = Vec<String>;

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Words>,
    /// The parts that are not valid bash, so that `commands` may lack something.
    pub unparsed: Vec<String>,
    /// Whether it redirects to a file or sets a variable.
    pub has_side_effects: bool,
}

pub fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

impl Script {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > SCRIPT_LIMIT {
            return Err(Error::refused("the command is over the limit of 1 MB"));
        }
        let (mut script, mut parser) = (Self::default(), Parser::new());
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).doing("load the shell grammar")?;
        let (mut level, deadline) = (vec![text.to_owned()], Instant::now() + TIME_LIMIT);
        for _ in 0..=NESTING_LIMIT {
            let mut inner = level
                .iter()
                .map(|text| Ok(script.add(&tree(&mut parser, text, deadline)?, text)))
                .collect::<Result<Vec<_>>>()?
                .concat();
            inner.sort();
            inner.dedup();
            if inner.is_empty() {
                return Ok(script);
            }
            if inner.iter().map(String::len).sum::<usize>() > 4 * SCRIPT_LIMIT {
                break;
            }
            level = inner;
        }
        Err(Error::refused(format!("the command nests scripts past the limit of {NESTING_LIMIT} levels")))
    }

    /// Takes the commands of `text`, and returns the scripts that they would run in turn.
    fn add(&mut self, tree: &Tree, text: &str) -> Vec<String> {
        if tree.root_node().has_error() {
            self.unparsed.push(text.to_owned());
        }
        let (mut found, mut fed, mut pending) = (Vec::new(), Vec::new(), vec![(tree.root_node(), Vec::new())]);
        while let Some((node, trailing)) = pending.pop() {
            match node.kind() {
                "command" => found.extend(unwrapped([words(node, text), trailing.clone()].concat())),
                "variable_assignment" => self.has_side_effects = true,
                "file_redirect" => self.has_side_effects |= !["2>&1", "2>/dev/null"].contains(&source(node, text)),
                "heredoc_body" => fed.push(source(node, text).to_owned()),
                "herestring_redirect" => fed.extend(node.named_child(0).map(|word| unquote(word, text))),
                _ => {}
            }
            let (mut cursor, last) = (node.walk(), node.named_child_count().saturating_sub(1));
            for (index, child) in node.named_children(&mut cursor).enumerate() {
                let inherited = match node.kind() {
                    "redirected_statement" if index == 0 => words_after_redirects(node, text),
                    "list" | "pipeline" | "negated_command" if index == last => trailing.clone(),
                    _ => Vec::new(),
                };
                pending.push((child, inherited));
            }
        }
        let mut inner: Vec<String> = found.iter().filter_map(|words| inline_script(words)).collect();
        if found.iter().any(|words| reads_script_from_stdin(words)) {
            let printers = found.iter().filter(|words| matches!(program(&words[0]), "echo" | "printf"));
            inner.extend(printers.map(|words| {
                words[1..].iter().skip_while(|word| word.starts_with('-')).cloned().collect::<Words>().join(" ")
            }));
            inner.extend(fed);
        }
        self.commands.extend(found);
        inner
    }
}

fn tree(parser: &mut Parser, text: &str, deadline: Instant) -> Result<Tree> {
    // The grammar's scanner passes code points to C's `isdigit`, which crashes on high ones. To bash, all are letters.
    let ascii: Vec<u8> = text.bytes().map(|byte| if byte.is_ascii() { byte } else { b'_' }).collect();
    let mut in_time =
        |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let parsed = parser.parse_with_options(&mut |at, _| ascii.get(at..).unwrap_or_default(), None, Some(options));
    parsed.ok_or_else(|| Error::refused(format!("parsing the command passed the limit of {} s", TIME_LIMIT.as_secs())))
}

/// The grammar sees a character as several, and may end a node inside one.
fn source<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    &text[text.ceil_char_boundary(node.start_byte())..text.ceil_char_boundary(node.end_byte())]
}

fn unquote(node: Node<'_>, text: &str) -> String {
    let written = source(node, text);
    // Whatever a substitution holds is visited on its own, and copying it at each level would be quadratic.
    if written.len() > 256 && (written.contains("$(") || written.contains("<(")) && node.descendant_count() > 64 {
        return "$(...)".into();
    }
    let written = written.strip_prefix('$').filter(|rest| rest.starts_with(['\'', '"'])).unwrap_or(written);
    shlex::split(written).map_or_else(|| written.to_owned(), |parts| parts.join(" "))
}

fn words(command: Node<'_>, text: &str) -> Words {
    let mut cursor = command.walk();
    let arguments = command.children_by_field_name("argument", &mut cursor);
    command.child_by_field_name("name").into_iter().chain(arguments).map(|word| unquote(word, text)).collect()
}

/// In `rm 2>log -rf x`, the grammar takes `-rf x` for more of the redirect.
fn words_after_redirects(statement: Node<'_>, text: &str) -> Words {
    let beyond = |redirect: Node<'_>| {
        redirect
            .children_by_field_name("destination", &mut redirect.walk())
            .skip(1)
            .map(|word| unquote(word, text))
            .collect::<Words>()
    };
    statement.children_by_field_name("redirect", &mut statement.walk()).flat_map(beyond).collect()
}

/// The command itself, and any that it would start.
fn unwrapped(words: Words) -> Vec<Words> {
    let Some(name) = words.first().map(|word| program(word)) else { return Vec::new() };
    let only_asks = name == "command" && words.get(1).is_some_and(|flag| flag.eq_ignore_ascii_case("-v"));
    let starts: Vec<usize> = if WRAPPERS.contains(&name) && !only_asks {
        (1..words.len()).take(WRAPPER_OPTIONS).collect()
    } else if name == "find" {
        (1..words.len())
            .filter(|&index| FIND_ACTIONS.contains(&words[index - 1].as_str()))
            .take(WRAPPER_OPTIONS)
            .collect()
    } else {
        Vec::new()
    };
    starts.into_iter().map(|start| words[start..].to_vec()).chain([words.clone()]).collect()
}

fn inline_script(words: &[String]) -> Option<String> {
    let is_c = |word: &&String| word.starts_with('-') && !word.starts_with("--") && word.contains(['c', 'C']);
    match program(&words[0]) {
        "trap" => words.get(1).cloned(),
        "eval" => Some(words[1..].join(" ")),
        name if SHELLS.contains(&name) => {
            words.iter().skip_while(|word| !is_c(word)).find(|word| !word.starts_with('-')).cloned()
        }
        _ => None,
    }
}

fn reads_script_from_stdin(words: &[String]) -> bool {
    SHELLS.contains(&program(&words[0]))
        && (words[1..].iter().all(|word| word.starts_with('-')) || words.iter().any(|word| word == "-s"))
}
