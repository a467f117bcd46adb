//! `logs`, `history`, `snapshots` and `conflicts`: commands that only read.

use std::io::Write;

use clap::Args;
use comfy_table::Color;
use serde_json::json;

use super::here;
use crate::cli::Exit;
use crate::cli::output::{Output, Stdout};
use crate::cli::table::{cell, coloured, table};
use crate::cli::text::{count, local_time};
use crate::error::Result;

#[derive(Args)]
pub struct Logs {
    /// The team
    name: String,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// An earlier run [default: the latest]
    #[arg(long, value_name = "ID")]
    run: Option<i64>,
    /// Keep the agent's terminal escape codes
    #[arg(long)]
    raw: bool,
}

impl Logs {
    pub fn run(self, output: &Output) -> Result<()> {
        let federation = here()?;
        let run = federation.run(&self.name, self.run)?;
        if output.json {
            let mut printed = Vec::new();
            federation.copy_output(&run, self.follow, &mut printed)?;
            let run = federation.run(&self.name, Some(run.id))?;
            return Stdout::default()
                .json(&json!({"name": run.team, "run": run, "output": String::from_utf8_lossy(&printed)}));
        }
        let mut sink =
            Plain { stdout: Stdout::default(), stripper: (!self.raw).then(anstream::adapter::StripBytes::new) };
        let copied = federation.copy_output(&run, self.follow, &mut sink);
        sink.stdout.unless_closed(copied)
    }
}

/// Stdout without escape codes, unless there is no `stripper`.
struct Plain {
    stdout: Stdout,
    stripper: Option<anstream::adapter::StripBytes>,
}

impl Write for Plain {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match &mut self.stripper {
            Some(stripper) => self.stdout.write_all(&stripper.strip_next(bytes).collect::<Vec<_>>().concat())?,
            None => self.stdout.write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.stdout.flush()
    }
}

pub fn history(name: &str, output: &Output) -> Result<()> {
    let events = here()?.history(name)?;
    output.styled_result(&json!({"name": name, "events": events}), || {
        let mut table = table(&["TIME", "EVENT", "BY", "MOVE", "DETAIL"]);
        table.add_rows(events.iter().map(|event| {
            let between = event.from.as_ref().zip(event.to.as_ref()).map(|(from, to)| format!("{from} -> {to}"));
            let kind = if event.kind == "refusal" { coloured(&event.kind, Color::Red) } else { cell(&event.kind) };
            [
                cell(local_time(event.at)),
                kind,
                cell(&event.actor),
                cell(between.unwrap_or_default()),
                cell(&event.detail),
            ]
        }));
        table.trim_fmt()
    })
}

pub fn snapshots(name: &str, output: &Output) -> Result<()> {
    let snapshots = here()?.snapshots(name)?;
    output.styled_result(&json!({"name": name, "snapshots": snapshots}), || {
        if snapshots.is_empty() {
            return "No snapshots yet. One is taken before each reset, restore and retirement.".into();
        }
        let mut table = table(&["ID", "TAKEN", "STATE", "LEFT OUT"]);
        table.add_rows(snapshots.iter().map(|snapshot| {
            [
                &snapshot.id,
                &local_time(snapshot.taken_at),
                snapshot.state.as_deref().unwrap_or("-"),
                &snapshot.left_out.join(", "),
            ]
            .map(cell)
        }));
        table.trim_fmt()
    })
}

pub fn conflicts(output: &Output) -> Result<Exit> {
    let found = here()?.conflicts()?;
    output.styled_result(&found, || {
        if found.conflicts.is_empty() {
            return format!("No conflicts among the commits of {}.", count(found.teams_compared, "team"));
        }
        let mut table = table(&["TEAM", "CONFLICTS WITH", "IN"]);
        for conflict in &found.conflicts {
            let with = format!("{}{}", conflict.with, if conflict.with_base { " (its base)" } else { "" });
            for (line, file) in conflict.files.iter().enumerate() {
                table.add_row(if line == 0 { [conflict.team.as_str(), &with, file] } else { ["", "", file] }.map(cell));
            }
        }
        table.trim_fmt()
    })?;
    output.failures(&found.failures);
    Ok(Exit::done_if(found.failures.is_empty()))
}
