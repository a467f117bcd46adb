//! Numbers that the supervisor keeps across restarts.

use rusqlite::params;

use super::Tables;
use crate::error::Result;

impl Tables<'_> {
    pub fn mark(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.query("SELECT value FROM marks WHERE name = ?", [name], |row| row.get(0))?.pop())
    }

    pub fn set_mark(&self, name: &str, value: i64) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO marks (name, value) VALUES (?, ?)", params![name, value])
    }
}
