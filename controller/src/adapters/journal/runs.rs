//! Runs: one agent process in one workspace.

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{Tables, time};
use crate::error::Result;
use crate::formats::registry::Team;

const COLUMNS: &str =
    "runs.id, runs.team, marker, run_type, command, agent, queued_at, started_at, ended_at, exit_code, ending";

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunState {
    /// Waiting for a free slot.
    Queued,
    /// The agent is at work.
    Running,
    /// The agent ended by itself.
    Exited,
    /// An operator or a recovery ended it.
    Stopped,
    /// Its supervising process died before recording an end.
    Lost,
}

impl RunState {
    /// Whether the run still holds its workspace.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// As JSON output spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Exited => "exited",
            Self::Stopped => "stopped",
            Self::Lost => "lost",
        }
    }
}

/// One agent process in one workspace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// Unique in the federation.
    pub id: i64,
    /// Its team's name.
    pub team: String,
    /// How far it has come.
    pub state: RunState,
    /// `first-run`, `refresh` or `reset`.
    pub run_type: String,
    /// The agent that it was launched as.
    pub agent: Option<String>,
    /// When it was launched.
    pub queued_at: Timestamp,
    /// When the agent started.
    pub started_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// 128 + N when signal N ended it.
    pub exit_code: Option<i32>,
    /// It may hold a secret, so it is not shown.
    #[serde(skip)]
    pub(crate) command: String,
    #[serde(skip)]
    pub(crate) marker: String,
}

impl Run {
    /// A run that no journal knows, for a test scenario.
    pub(crate) fn staged(state: RunState, exit_code: Option<i32>, started_at: Timestamp, ended_at: Timestamp) -> Self {
        Self {
            id: 0,
            team: String::new(),
            state,
            run_type: String::new(),
            agent: None,
            queued_at: started_at,
            started_at: Some(started_at),
            ended_at: (!state.is_live()).then_some(ended_at),
            exit_code,
            command: String::new(),
            marker: String::new(),
        }
    }
}

pub struct NewRun<'a> {
    pub run_type: &'a str,
    pub command: &'a str,
    pub agent: Option<&'a str>,
}

fn read(row: &Row<'_>) -> rusqlite::Result<Run> {
    let started_at = row.get::<_, Option<i64>>(7)?.map(time);
    let state = match row.get_ref(10)?.as_str_or_null()? {
        None if started_at.is_none() => RunState::Queued,
        None => RunState::Running,
        Some("exited") => RunState::Exited,
        Some("stopped") => RunState::Stopped,
        Some(_) => RunState::Lost,
    };
    Ok(Run {
        id: row.get(0)?,
        team: row.get(1)?,
        marker: row.get(2)?,
        run_type: row.get(3)?,
        command: row.get(4)?,
        agent: row.get(5)?,
        queued_at: time(row.get(6)?),
        started_at,
        ended_at: row.get::<_, Option<i64>>(8)?.map(time),
        exit_code: row.get(9)?,
        state,
    })
}

impl Tables<'_> {
    pub fn add_run(&self, team: &Team, run: &NewRun<'_>) -> Result<i64> {
        let (marker, now) = (uuid::Uuid::new_v4().to_string(), Timestamp::now().as_millisecond());
        self.execute(
            "INSERT INTO runs (team, generation, marker, run_type, command, agent, queued_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![team.name.as_str(), team.generation() as i64, marker, run.run_type, run.command, run.agent, now],
        )?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn start_run(&self, id: i64) -> Result<()> {
        self.execute("UPDATE runs SET started_at = ? WHERE id = ?", [Timestamp::now().as_millisecond(), id])
    }

    pub fn end_run(&self, id: i64, ending: RunState, exit_code: Option<i32>) -> Result<()> {
        self.execute(
            "UPDATE runs SET ended_at = ?, ending = ?, exit_code = ? WHERE id = ? AND ending IS NULL",
            params![Timestamp::now().as_millisecond(), ending.name(), exit_code, id],
        )
    }

    pub fn run(&self, id: i64) -> Result<Option<Run>> {
        Ok(self.query(&format!("SELECT {COLUMNS} FROM runs WHERE id = ?"), [id], read)?.pop())
    }

    /// The newest run of this generation, even from before a reset.
    pub fn latest_run(&self, team: &Team) -> Result<Option<Run>> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE team = ? AND generation = ? ORDER BY id DESC LIMIT 1");
        Ok(self.query(&sql, params![team.name.as_str(), team.generation() as i64], read)?.pop())
    }

    /// Each team's newest run since its last reset.
    pub fn current_runs(&self) -> Result<Vec<Run>> {
        self.query(&format!("SELECT {COLUMNS} FROM teams JOIN runs ON runs.id = teams.last_run"), [], read)
    }
}
