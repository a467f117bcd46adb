//! Plays a script from a file, for trying an agent by hand.

use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use scripted_model::{Server, Step};
use serde_json::{Value, json};

const USAGE: &str = r#"usage: scripted-model SCRIPT

SCRIPT is a file with a JSON list of steps, such as [{"step": "say", "text": "Hello"}].
Prints the server's URL, serves until stdin closes, then prints the requests as JSON."#;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let path = match arguments.as_slice() {
        [path] if !path.starts_with('-') => path,
        _ => bail!(USAGE),
    };
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let steps: Vec<Value> = serde_json::from_str(&text).with_context(|| format!("{path} is not a JSON list"))?;
    let server = Server::start(steps.iter().map(Step::from_json).collect::<Result<_>>()?)?;
    println!("{}", server.url());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let remaining = server.remaining().len();
    println!("{}", json!({"billed": server.billed(), "remaining": remaining, "requests": server.requests()}));
    Ok(())
}
