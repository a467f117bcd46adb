//! Runs' events as text for a person.

use std::collections::HashMap;

use anstream::adapter::StripStr;
use serde_json::Value;

use super::text::{one_line, printable};
use crate::value::shorten;
use crate::{AgentEvent, RunEvent};

const SUMMARY_LENGTH: usize = 160;
/// With several runs, a line is held back until it is whole or this long.
const LONGEST_LINE: usize = 4000;

#[derive(Default)]
pub struct Narrator {
    /// Whether each line names its team.
    pub labelled: bool,
    runs: HashMap<i64, Line>,
}

#[derive(Default)]
struct Line {
    /// An escape code may be split between two deltas.
    stripper: StripStr,
    open: bool,
    thinking: bool,
    held: String,
}

/// The argument that says most about a call.
fn gist(arguments: &Value) -> String {
    let telling =
        ["command", "file_path", "filePath", "path", "pattern", "url"].iter().find_map(|key| arguments[key].as_str());
    telling.or(arguments.as_str()).map_or_else(|| arguments.to_string(), str::to_owned)
}

fn brief(text: &str) -> String {
    one_line(&shorten(text, SUMMARY_LENGTH))
}

impl Line {
    fn close(&mut self) -> &'static str {
        self.thinking = false;
        if std::mem::take(&mut self.open) { "\n" } else { "" }
    }

    fn flow(&mut self, text: &str, thinking: bool) -> String {
        let start = if self.thinking == thinking {
            String::new()
        } else {
            format!("{}{}", self.close(), if thinking { "(thinking) " } else { "" })
        };
        let text =
            printable(&self.stripper.strip_next(text).collect::<String>().replace("\r\n", "\n").replace('\r', "\n"));
        self.thinking = thinking;
        self.open = text.chars().last().map_or(self.open, |last| last != '\n');
        start + &text
    }

    fn tell(&mut self, event: &AgentEvent, with_end: bool) -> String {
        let remark = match event {
            AgentEvent::MessageDelta { text } | AgentEvent::Output { text } => return self.flow(text, false),
            AgentEvent::ReasoningDelta { text } => return self.flow(text, true),
            AgentEvent::ToolCall { name, arguments, .. } => format!("-> {} {}", brief(name), brief(&gist(arguments))),
            AgentEvent::ToolResult { text, is_error: true, .. } => format!("   failed: {}", brief(text)),
            AgentEvent::ToolResult { .. } | AgentEvent::Usage { .. } => return String::new(),
            AgentEvent::Error { message } => format!("error: {}", one_line(message)),
            AgentEvent::Notice { message } => format!("metasquad: {}", one_line(message)),
            AgentEvent::End { outcome, .. } if with_end => format!("metasquad: the run ended: {}", outcome.name()),
            AgentEvent::End { .. } => return self.close().into(),
        };
        format!("{}{remark}\n", self.close())
    }
}

impl Narrator {
    pub fn labelled(labelled: bool) -> Self {
        Self { labelled, ..Self::default() }
    }

    /// What to print for `event`, safe for a terminal.
    pub fn tell(&mut self, RunEvent { team, run, event, .. }: &RunEvent) -> String {
        let line = self.runs.entry(*run).or_default();
        let text = line.tell(event, self.labelled);
        if !self.labelled {
            return text;
        }
        line.held += &text;
        let whole = if line.held.len() > LONGEST_LINE {
            line.held.len()
        } else {
            line.held.rfind('\n').map_or(0, |end| end + 1)
        };
        line.held.drain(..whole).as_str().lines().map(|text| format!("{team} | {text}\n")).collect()
    }
}
