//! Squads and people, each under the plain form of its name.

use jiff::Timestamp;
use rusqlite::params;
use serde_json::json;

use super::Tables;
use super::teams::json_column;
use crate::error::Result;
use crate::rules::tasks::{Person, Squad, plain};

impl Tables<'_> {
    /// Those that are not archived, by name.
    pub fn squads(&self) -> Result<Vec<Squad>> {
        self.query("SELECT record FROM squads WHERE archived_at IS NULL ORDER BY name", [], |row| json_column(row, 0))
    }

    pub fn squad(&self, name: &str) -> Result<Option<Squad>> {
        let sql = "SELECT record FROM squads WHERE archived_at IS NULL AND name = ?";
        Ok(self.query(sql, [plain(name)], |row| json_column(row, 0))?.pop())
    }

    /// In place of the one that was called `earlier`.
    pub fn save_squad(&self, earlier: &str, squad: &Squad) -> Result<()> {
        self.execute("DELETE FROM squads WHERE archived_at IS NULL AND name = ?", [plain(earlier)])?;
        self.execute("INSERT INTO squads (name, record) VALUES (?, ?)", [plain(&squad.name), json!(squad).to_string()])
    }

    pub fn archive_squad(&self, name: &str) -> Result<()> {
        let sql = "UPDATE squads SET archived_at = ? WHERE archived_at IS NULL AND name = ?";
        self.execute(sql, params![Timestamp::now().as_millisecond(), plain(name)])
    }

    pub fn people(&self) -> Result<Vec<Person>> {
        self.query("SELECT record FROM people ORDER BY name", [], |row| json_column(row, 0))
    }

    pub fn person(&self, name: &str) -> Result<Option<Person>> {
        Ok(self.query("SELECT record FROM people WHERE name = ?", [plain(name)], |row| json_column(row, 0))?.pop())
    }

    pub fn person_with(&self, token_digest: &str) -> Result<Option<Person>> {
        Ok(self
            .query("SELECT record FROM people WHERE token_digest = ?", [token_digest], |row| json_column(row, 0))?
            .pop())
    }

    pub fn save_person(&self, person: &Person, token_digest: &str) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO people (name, token_digest, record) VALUES (?, ?, ?)";
        self.execute(sql, params![plain(&person.name), token_digest, json!(person).to_string()])
    }

    pub fn remove_person(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM people WHERE name = ?", [plain(name)])
    }
}
