//! Messages between the operator and a team.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;

use super::Federation;
use crate::adapters::journal::{Actor, EventKind};
use crate::adapters::workspace::{SMALL_FILE, SignalFile, Workspace};
use crate::error::{Error, Result};
use crate::formats::registry::Team;
use crate::formats::signal::{Mailbox, Outgoing, Signal};
use crate::formats::value::shorten;

/// A team's signals, oldest first.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Mailboxes {
    /// To the team.
    pub inbox: Vec<Signal>,
    /// From the team.
    pub outbox: Vec<Signal>,
    /// Files that could not be read as signals. They hide no others.
    pub problems: Vec<Error>,
}

/// Reads one team's signals, and tells its own from those of earlier teams with its name.
pub(super) struct SignalReader {
    generation: u64,
    earlier: HashSet<String>,
}

impl SignalReader {
    /// For the first team of its name.
    pub fn first() -> Self {
        Self { generation: 1, earlier: HashSet::new() }
    }

    /// The newest `limit` signals, oldest first. Stale ones count as dealt with.
    pub fn read(
        &self,
        workspace: &Workspace,
        mailbox: Mailbox,
        pending_only: bool,
        limit: usize,
        problems: &mut Vec<Error>,
    ) -> Vec<Signal> {
        let files = workspace.signal_files(mailbox).map_err(|error| problems.push(error)).unwrap_or_default();
        let candidates = files.iter().rev().filter(|file| !(pending_only && file.has_ack_file));
        let signals =
            candidates.filter_map(|file| self.one(workspace, file).map_err(|error| problems.push(error)).ok()?);
        let mut signals: Vec<_> = signals.filter(|signal| !pending_only || signal.is_pending()).take(limit).collect();
        signals.reverse();
        signals
    }

    fn one(&self, workspace: &Workspace, file: &SignalFile) -> Result<Option<Signal>> {
        let seen_before = || {
            !self.earlier.is_empty()
                && workspace.signal_fingerprint(file).is_some_and(|print| self.earlier.contains(&print))
        };
        let judge = |signal: Signal| Signal {
            stale: signal.generation.map_or_else(seen_before, |stamp| stamp != self.generation),
            ..signal
        };
        Ok(workspace.signal(file)?.map(judge))
    }
}

impl Federation {
    pub(super) fn signal_reader(&self, team: &Team) -> Result<SignalReader> {
        let generation = team.generation();
        let earlier =
            if generation > 1 { self.journal.read(|tables| tables.earlier_signals(team))? } else { HashSet::new() };
        Ok(SignalReader { generation, earlier })
    }

    /// Puts a directive in the team's inbox, where it stays pending until the team acknowledges it.
    pub fn send(&self, name: &str, text: &str) -> Result<Signal> {
        self.send_as(&self.live_team(name)?, text, Actor::Operator)
    }

    pub(super) fn send_as(&self, team: &Team, text: &str, actor: Actor) -> Result<Signal> {
        if text.trim().is_empty() {
            return Err(Error::usage("the directive is empty"));
        }
        let workspace = self.verify_workspace(team)?.files;
        let outgoing = Outgoing {
            id: uuid::Uuid::new_v4().to_string(),
            kind: "directive",
            to: team.name.as_str(),
            body: text,
            at: Timestamp::now(),
            generation: team.generation(),
            run: self.live_run(team)?.map(|run| run.id),
        };
        let content = outgoing.content();
        if content.len() as u64 > SMALL_FILE {
            return Err(Error::refused("the directive is over the limit of 1 MB")
                .with_hint("put the text in a file, and send its path"));
        }
        self.exclude_our_files([])?;
        workspace.deliver(&outgoing)?;
        self.journal.write(|tables| tables.record(team, EventKind::Signal, actor, &shorten(text, 200)))?;
        Signal::parse(&outgoing.file_name(), content.as_bytes(), outgoing.at)
    }

    /// The team's signals: all, or only those that nobody has acknowledged.
    pub fn signals(&self, name: &str, pending_only: bool) -> Result<Mailboxes> {
        let team = self.live_team(name)?;
        let (workspace, reader) = (self.open_workspace(&team)?, self.signal_reader(&team)?);
        let mut problems = Vec::new();
        let [inbox, outbox] = [Mailbox::Inbox, Mailbox::Outbox]
            .map(|mailbox| reader.read(&workspace, mailbox, pending_only, usize::MAX, &mut problems));
        Ok(Mailboxes { inbox, outbox, problems })
    }

    /// Marks the signals with this id, in either mailbox, as dealt with.
    pub fn acknowledge(&self, name: &str, id: &str) -> Result<()> {
        let workspace = self.verify_workspace(&self.live_team(name)?)?.files;
        let Mailboxes { inbox, outbox, .. } = self.signals(name, false)?;
        let all = inbox
            .iter()
            .map(|signal| (Mailbox::Inbox, signal))
            .chain(outbox.iter().map(|signal| (Mailbox::Outbox, signal)));
        let named: Vec<_> = all.filter(|(_, signal)| signal.id == id).collect();
        if named.is_empty() {
            let unknown = Error::not_found(format!("team {name} has no signal {id:?}"));
            return Err(unknown.with_hint(format!("`metasquad signals {name}` lists them")));
        }
        let mut pending = named.into_iter().filter(|(_, signal)| !signal.acknowledged);
        pending.try_for_each(|(mailbox, signal)| workspace.acknowledge(mailbox, signal, Timestamp::now()))
    }
}
