//! Fills a fake team from files on disk.

use super::FakeTeam;
use crate::{Error, Learning, Mailbox, Result, Signal};
use serde::Deserialize;
use std::{fs, path::Path};

const STATUS: &str = ".squad/status.json";
const LEARNINGS: &str = ".squad/learnings/log.jsonl";

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusFile {
    state: Option<String>,
    step: Option<String>,
    progress_pct: Option<u8>,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SignalFile {
    id: Option<String>,
    r#type: String,
    from: String,
    subject: String,
    body: String,
    acknowledged: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LearningLine {
    r#type: String,
    #[serde(alias = "title")]
    content: String,
    confidence: Option<String>,
    tags: Vec<String>,
}

/// Copies `folder`, if it exists, to the workspace path `destination`.
pub(super) fn copy(mut fake: FakeTeam, folder: &Path, destination: &str) -> Result<FakeTeam> {
    if !folder.is_dir() {
        return Ok(fake);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let target = format!("{destination}/{}", entry.file_name().to_string_lossy());
        fake = if entry.file_type()?.is_dir() {
            copy(fake, &entry.path(), &target)?
        } else {
            fake.file(&target, fs::read(entry.path())?)
        };
    }
    Ok(fake)
}

/// Reads the status, signals and learnings among the team's files. Each takes its file's time.
pub(super) fn interpret(mut fake: FakeTeam) -> Result<FakeTeam> {
    fake.learnings = learnings(&fake)?;
    for (mailbox, folder) in [(Mailbox::Inbox, "inbox"), (Mailbox::Outbox, "outbox")] {
        let signals = signals(&fake, &format!(".squad/signals/{folder}"))?;
        fake.signals.extend(signals.into_iter().map(|signal| (mailbox, signal)));
    }
    let status: StatusFile = fake.team().read_json(STATUS)?.unwrap_or_default();
    fake.status.step = status.step;
    fake.status.progress_pct = status.progress_pct;
    fake.status.error = status.error;
    Ok(match status.state {
        Some(state) => fake.state(&state),
        None => fake,
    })
}

fn signals(fake: &FakeTeam, folder: &str) -> Result<Vec<Signal>> {
    let team = fake.team();
    let mut signals = Vec::new();
    for entry in team.list_files(folder)? {
        let Some(stem) = entry.name.strip_suffix(".json") else {
            continue;
        };
        let path = format!("{folder}/{}", entry.name);
        let file: SignalFile = team.read_json(&path)?.unwrap_or_default();
        signals.push(Signal {
            id: file.id.unwrap_or_else(|| stem.to_owned()),
            kind: file.r#type.to_lowercase(),
            sender: file.from,
            subject: file.subject,
            body: file.body,
            sent_at: entry.modified_at,
            acknowledged: file.acknowledged || team.stat(&format!("{path}.ack"))?.is_some(),
        });
    }
    Ok(signals)
}

fn learnings(fake: &FakeTeam) -> Result<Vec<Learning>> {
    let team = fake.team();
    let recorded_at = team.stat(LEARNINGS)?.map(|log| log.modified_at);
    let log = team.read_text(LEARNINGS)?.unwrap_or_default();
    let lines = serde_json::Deserializer::from_str(&log).into_iter::<LearningLine>();
    lines
        .map(|line| {
            let line = line.map_err(|error| Error::about(LEARNINGS, error))?;
            Ok(Learning {
                kind: line.r#type.to_lowercase(),
                content: line.content,
                confidence: line.confidence,
                tags: line.tags,
                recorded_at,
            })
        })
        .collect()
}
