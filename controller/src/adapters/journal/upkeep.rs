//! Dropping old rows, and keeping numbers from being given out twice.

use jiff::Timestamp;
use rusqlite::params;

use super::Tables;
use crate::error::Result;

/// A team's newest event of each kind stays: its generation, its conversation and its recovery go by those. A table's
/// newest row stays, since SQLite would give its number out again.
const OLD_ROWS: [&str; 2] = [
    "FROM events WHERE at < ? AND id NOT IN (SELECT max(id) FROM events GROUP BY team, kind)",
    "FROM telemetry WHERE coalesce(ended_at, at) < ? AND id < (SELECT max(id) FROM telemetry)",
];

impl Tables<'_> {
    fn number(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<i64> {
        Ok(self.query(sql, parameters, |row| row.get::<_, Option<i64>>(0))?.pop().flatten().unwrap_or(0))
    }

    pub fn count_old_rows(&self, before: Timestamp) -> Result<usize> {
        let count = |rows| Ok(self.number(&format!("SELECT count(*) {rows}"), [before.as_millisecond()])? as usize);
        OLD_ROWS.into_iter().map(count).sum()
    }

    /// Runs and their usage stay, so no cost or budget changes.
    pub fn drop_old_rows(&self, before: Timestamp) -> Result<()> {
        OLD_ROWS.iter().try_for_each(|rows| self.execute(&format!("DELETE {rows}"), [before.as_millisecond()]))
    }

    /// The highest number that a run has had.
    pub fn last_run_number(&self) -> Result<i64> {
        self.number("SELECT seq FROM sqlite_sequence WHERE name = 'runs'", [])
    }

    /// Has later runs get higher numbers than `last`, and than any run that usage is known of.
    pub fn skip_run_numbers(&self, last: i64) -> Result<()> {
        let last = last.max(self.last_run_number()?).max(self.number("SELECT max(run) FROM usage", [])?);
        self.execute("DELETE FROM sqlite_sequence WHERE name = 'runs'", [])?;
        self.execute("INSERT INTO sqlite_sequence (name, seq) VALUES ('runs', ?)", [last])
    }

    pub fn last_observation(&self) -> Result<i64> {
        self.number("SELECT max(id) FROM telemetry", [])
    }

    /// For a reader that had got past rows which are lost, and would miss those that take their numbers.
    pub fn lower_mark(&self, name: &str, to: i64) -> Result<()> {
        self.execute("UPDATE marks SET value = min(value, ?) WHERE name = ?", params![to, name])
    }
}
