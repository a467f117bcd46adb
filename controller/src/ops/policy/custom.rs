//! The operator's own hooks, as shell commands.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Guard;
use crate::adapters::process::{self, Filtered};
use crate::error::{Error, Result};
use crate::formats::policy::CommandHook;
use crate::formats::schema::parse_json;
use crate::rules::policy::{Hook, ToolCall};

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub struct Custom {
    pub hook: CommandHook,
    pub guard: Arc<Guard>,
}

impl Custom {
    /// It runs in the root, so that a relative script is the operator's and not one that the agent can edit.
    fn ask(&self, script: &str, call: &ToolCall, result: Option<&Value>) -> Result<Filtered> {
        let mut question = json!(call);
        question["phase"] = if result.is_some() { "post" } else { "pre" }.into();
        question["result"] = json!(result);
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.guard.root).env("METASQUAD_WORKSPACE", &self.guard.workspace);
        process::filter(&mut command, format!("{question}\n").as_bytes(), TIME_LIMIT)
    }
}

impl Hook for Custom {
    fn name(&self) -> &str {
        &self.hook.name
    }

    fn before(&self, call: &ToolCall) -> Result<Option<String>> {
        let Some(script) = &self.hook.before else { return Ok(None) };
        let answer = self.ask(script, call, None)?;
        Ok((answer.exit_code != 0).then(|| answer.complaint()))
    }

    fn after(&self, call: &ToolCall, result: &mut Value) -> Result<()> {
        let Some(script) = &self.hook.after else { return Ok(()) };
        let answer = self.ask(script, call, Some(result))?;
        if answer.exit_code != 0 {
            // What it printed may be the very text that it was to take out.
            return Err(Error::failed(format!("it failed with exit code {}", answer.exit_code)));
        }
        if !answer.stdout.trim_ascii().is_empty() {
            *result = parse_json(&answer.stdout)?
                .get_mut("result")
                .ok_or_else(|| Error::invalid("it printed no \"result\""))?
                .take();
        }
        Ok(())
    }
}
