//! What a script is made of.

use anyhow::{Context, Result, bail};
use serde_json::Value;

/// The model's answer to one request.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Creates a file with the agent's own file tool. Some agents insist on an absolute path.
    WriteFile { path: String, content: String },
    /// Runs a command with the agent's shell tool.
    Shell { command: String },
    /// Calls a tool of an MCP server, under whatever name the agent gave it.
    Mcp { server: String, tool: String, arguments: Value },
    /// Calls a tool by its exact name, offered or not. A string as `input` makes a freeform call.
    Tool { name: String, input: Value },
    /// Answers with text, which ends the agent's turn.
    Say(String),
    /// As `Say`, with reasoning streamed first.
    Think { reasoning: String, say: String },
    /// Refuses this request and every later one, since agents differ in how often they retry.
    /// The fields of `error`, if it is an object, replace those of the usual error for that status.
    HttpError { status: u16, headers: Vec<(String, String)>, error: Value },
    /// Refuses every request for the model now asked for. A request for another goes on with the script.
    RefuseModel { status: u16 },
    /// Leaves this request and every later one unanswered until the server is dropped.
    Hang,
}

impl Step {
    /// Reads a step such as `{"step": "shell", "command": "ls"}`. Keys are named after the variant's fields;
    /// `say` takes `text`, and `headers` is an object.
    pub fn from_json(json: &Value) -> Result<Self> {
        let text = |key: &str| json[key].as_str().map(String::from).with_context(|| format!("no `{key}` in {json}"));
        let status = || {
            let status = json["status"].as_u64().and_then(|status| u16::try_from(status).ok());
            status.with_context(|| format!("no `status` in {json}"))
        };
        Ok(match text("step")?.as_str() {
            "write_file" => Self::WriteFile { path: text("path")?, content: text("content")? },
            "shell" => Self::Shell { command: text("command")? },
            "mcp" => Self::Mcp { server: text("server")?, tool: text("tool")?, arguments: json["arguments"].clone() },
            "tool" => Self::Tool { name: text("name")?, input: json["input"].clone() },
            "say" => Self::Say(text("text")?),
            "think" => Self::Think { reasoning: text("reasoning")?, say: text("say")? },
            "http_error" => {
                Self::HttpError { status: status()?, headers: headers(&json["headers"])?, error: json["error"].clone() }
            }
            "refuse_model" => Self::RefuseModel { status: status()? },
            "hang" => Self::Hang,
            other => bail!("unknown step `{other}`"),
        })
    }
}

fn headers(json: &Value) -> Result<Vec<(String, String)>> {
    let header = |(name, value): (&String, &Value)| {
        let value = value.as_str().with_context(|| format!("header `{name}` is not a string"))?;
        Ok((name.clone(), value.to_owned()))
    };
    json.as_object().into_iter().flatten().map(header).collect()
}
