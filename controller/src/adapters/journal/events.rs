//! The history of each team.

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Tables, time};
use crate::error::Result;
use crate::formats::registry::Team;
use crate::value::Time;

/// Who caused an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Operator,
    Agent,
    Recovery,
    Controller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    Onboarded,
    FirstSeen,
    Transition,
    Refusal,
    NeedsApproval,
    Approved,
    Rejected,
    Accepted,
    Upgraded,
    Launched,
    RunEnded,
    Blocked,
    Violation,
    Budget,
    Signal,
    Snapshot,
    Reset,
    Hook,
    Paused,
    Resumed,
    Retired,
    Restored,
    Recovery,
    Escalated,
    Undelivered,
    Mentioned,
    Worker,
}

/// One line of a team's history.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// Unique in the federation, and higher for later events.
    pub id: i64,
    /// Its team's name.
    pub team: String,
    /// When it was journalled.
    #[schemars(with = "Time")]
    pub at: Timestamp,
    /// Which onboarding of the name it belongs to.
    pub generation: u64,
    /// Such as `transition`, `refusal`, `launched` or `reset`.
    pub kind: String,
    /// `operator`, `agent`, `recovery` or `controller`.
    pub actor: String,
    /// The state before a move or a refused one.
    pub from: Option<String>,
    /// The state after it, or the one refused.
    pub to: Option<String>,
    /// Why, or what exactly.
    pub detail: String,
}

impl Tables<'_> {
    pub fn record(&self, team: &Team, kind: EventKind, actor: Actor, detail: &str) -> Result<()> {
        self.insert_event(team, kind, actor, None, detail)
    }

    /// Records an event that moves the team, or tries to, between two states.
    pub fn record_move(
        &self,
        team: &Team,
        kind: EventKind,
        actor: Actor,
        between: (&str, &str),
        detail: &str,
    ) -> Result<()> {
        self.insert_event(team, kind, actor, Some(between), detail)
    }

    /// Records what people should hear of a task. It belongs to no team.
    pub fn record_news(&self, kind: EventKind, person: Option<&str>, detail: &str) -> Result<()> {
        self.execute(
            "INSERT INTO events (team, generation, at, kind, actor, to_state, detail) VALUES ('', 0, ?, ?, 'controller', ?, ?)",
            params![Timestamp::now().as_millisecond(), json!(kind).as_str(), person, detail],
        )
    }

    fn insert_event(
        &self,
        team: &Team,
        kind: EventKind,
        actor: Actor,
        between: Option<(&str, &str)>,
        detail: &str,
    ) -> Result<()> {
        let (from, to) = between.unzip();
        let (now, kind, actor) = (Timestamp::now().as_millisecond(), json!(kind), json!(actor));
        self.execute(
            "INSERT INTO events (team, generation, at, kind, actor, from_state, to_state, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![team.name.as_str(), team.generation() as i64, now, kind.as_str(), actor.as_str(), from, to, detail],
        )
    }

    /// Oldest first, across every generation of the name.
    pub fn events(&self, team: &str) -> Result<Vec<Event>> {
        self.events_where("team = ? ORDER BY id", [team])
    }

    /// The team's last few, newest first.
    pub fn latest_events(&self, team: &str, limit: u32) -> Result<Vec<Event>> {
        self.events_where("team = ? ORDER BY id DESC LIMIT ?", params![team, limit])
    }

    /// The next few of any team, oldest first.
    pub fn events_after(&self, id: i64, limit: u32) -> Result<Vec<Event>> {
        self.events_where("id > ? ORDER BY id LIMIT ?", params![id, limit])
    }

    pub fn last_event(&self) -> Result<i64> {
        Ok(self.query("SELECT coalesce(max(id), 0) FROM events", [], |row| row.get(0))?.pop().unwrap_or(0))
    }

    fn events_where(&self, condition: &str, parameters: impl rusqlite::Params) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT at, generation, kind, actor, from_state, to_state, detail, id, team FROM events WHERE {condition}"
        );
        self.query(&sql, parameters, |row| {
            Ok(Event {
                id: row.get(7)?,
                team: row.get(8)?,
                at: time(row.get(0)?),
                generation: row.get::<_, i64>(1)? as u64,
                kind: row.get(2)?,
                actor: row.get(3)?,
                from: row.get(4)?,
                to: row.get(5)?,
                detail: row.get(6)?,
            })
        })
    }
}
