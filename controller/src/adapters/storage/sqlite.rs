//! The store as one SQLite file, in the Squad SDK's format.
//!
//! The SDK reads only the main file and replaces it whole. So the journal mode stays SQLite's default, which leaves
//! nothing in a second file, and each operation opens the path afresh.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};
use tokio::sync::Mutex;

use super::{FILE_LIMIT, StorageProvider, StorageStat, key};
use crate::error::{Context, Error, Result};

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const TABLE: &str = "CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, content TEXT, updated_at TEXT)";
const NOW: &str = "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')";
const STATS: &str = "SELECT path, coalesce(octet_length(content), 0), CAST(updated_at AS TEXT) FROM files";
/// With [`range`]. `LIKE` would ignore case, and give `%` and `_` a meaning.
const IN_FOLDER: &str = "path >= ?1 AND path < ?2";

/// Keeps each file as a row of `files(path, content, updated_at)`. It needs a tokio runtime.
#[derive(Clone, Debug)]
pub struct SqliteStorage {
    path: PathBuf,
    /// SQLite waits for its lock by polling, which is slow and unfair among many tasks.
    turn: Arc<Mutex<()>>,
}

/// The bounds of the keys in `folder`. `0` is the character after `/`.
fn range(folder: &str) -> [String; 2] {
    [key::prefix(folder), if folder.is_empty() { char::MAX.into() } else { format!("{folder}0") }]
}

fn holds_files(database: &Connection, folder: &str) -> rusqlite::Result<bool> {
    database.prepare(&format!("SELECT 1 FROM files WHERE {IN_FOLDER}"))?.exists(range(folder))
}

fn stat_of(row: &Row<'_>) -> rusqlite::Result<(String, StorageStat)> {
    let modified = row.get::<_, Option<String>>(2)?.and_then(|time| time.parse().ok()).unwrap_or_default();
    Ok((row.get(0)?, StorageStat::new(row.get::<_, i64>(1)?.unsigned_abs(), modified, false)))
}

/// Reading a store that nobody has written to creates neither a file nor a table.
fn connect(path: &Path, writes: bool) -> Result<Connection, Box<dyn std::error::Error>> {
    if let Some(folder) = path.parent().filter(|_| writes) {
        std::fs::create_dir_all(folder)?;
    }
    if writes || path.try_exists()? {
        let database = Connection::open(path)?;
        database.busy_timeout(BUSY_TIMEOUT)?;
        if writes {
            database.execute_batch(TABLE)?;
        }
        if writes || database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'files'")?.exists([])? {
            return Ok(database);
        }
    }
    let empty = Connection::open_in_memory()?;
    empty.execute_batch(TABLE)?;
    Ok(empty)
}

impl SqliteStorage {
    /// The file is created when it is first written to.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), turn: Arc::default() }
    }

    /// Does `work` in one transaction, on a thread that may block.
    async fn transact<T: Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, _turn) = (self.path.clone(), self.turn.lock().await);
        let behavior = if writes { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
        let attempt = move |path: &Path| -> Result<T, Box<dyn std::error::Error>> {
            let mut database = connect(path, writes)?;
            let transaction = database.transaction_with_behavior(behavior)?;
            let result = work(&transaction)?;
            if writes {
                crate::adapters::fail_point::before(format_args!("commit to {}", path.display()));
            }
            transaction.commit()?;
            Ok(result)
        };
        let done = tokio::task::spawn_blocking(move || {
            attempt(&path).map_err(|cause| super::unavailable(path.display(), cause))
        });
        done.await.doing("use the store")?
    }

    /// Returns how many rows have changed.
    async fn change<const N: usize>(&self, sql: String, values: [String; N]) -> Result<usize> {
        self.transact(true, move |database| database.execute(&sql, rusqlite::params_from_iter(values))).await
    }
}

#[async_trait]
impl StorageProvider for SqliteStorage {
    async fn read(&self, key: &str) -> Result<Option<String>> {
        let sql = format!(
            "SELECT coalesce(octet_length(content), 0), \
             iif(octet_length(content) > {FILE_LIMIT}, x'', CAST(coalesce(content, '') AS BLOB)) FROM files WHERE path = ?1"
        );
        let (path, read) = (key::below_root(key)?, |row: &Row<'_>| Ok((row.get::<_, i64>(0)?, row.get(1)?)));
        let found = self.transact(false, move |database| database.query_row(&sql, [path], read).optional()).await?;
        let Some((size, bytes)) = found else { return Ok(None) };
        crate::adapters::files::within_limit(size.unsigned_abs(), FILE_LIMIT).at("read", key)?;
        key::text_of(key, bytes).map(Some)
    }

    async fn write(&self, key: &str, content: &str) -> Result<()> {
        let sql = format!("REPLACE INTO files (path, content, updated_at) VALUES (?1, ?2, {NOW})");
        self.change(sql, [key::below_root(key)?, content.into()]).await.map(drop)
    }

    async fn append(&self, key: &str, content: &str) -> Result<()> {
        let sql = format!(
            "INSERT INTO files (path, content, updated_at) VALUES (?1, ?2, {NOW})
             ON CONFLICT (path) DO UPDATE SET content = coalesce(content, '') || ?2, updated_at = {NOW}"
        );
        self.change(sql, [key::below_root(key)?, content.into()]).await.map(drop)
    }

    async fn stat(&self, key: &str) -> Result<Option<StorageStat>> {
        let key = key::checked(key)?;
        self.transact(false, move |database| {
            match database.query_row(&format!("{STATS} WHERE path = ?1"), [&key], stat_of).optional()? {
                Some((_, stat)) => Ok(Some(stat)),
                None => Ok((key.is_empty() || holds_files(database, &key)?).then_some(StorageStat::IMPLIED_FOLDER)),
            }
        })
        .await
    }

    async fn list(&self, key: &str) -> Result<Vec<String>> {
        let (start, files) = (key::prefix(&key::checked(key)?).len(), self.walk(key).await?);
        let names: BTreeSet<_> = files.iter().filter_map(|(path, _)| path[start..].split('/').next()).collect();
        // The SDK takes keys that lead outside.
        Ok(names.into_iter().filter(|name| key::below_root(name).is_ok()).map(str::to_owned).collect())
    }

    async fn walk(&self, key: &str) -> Result<Vec<(String, StorageStat)>> {
        let (bounds, sql) = (range(&key::checked(key)?), format!("{STATS} WHERE {IN_FOLDER} ORDER BY path"));
        self.transact(false, move |database| database.prepare(&sql)?.query_map(bounds, stat_of)?.collect()).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.change("DELETE FROM files WHERE path = ?1".into(), [key::below_root(key)?]).await.map(drop)
    }

    async fn delete_dir(&self, key: &str) -> Result<()> {
        self.change(format!("DELETE FROM files WHERE {IN_FOLDER}"), range(&key::below_root(key)?)).await.map(drop)
    }

    async fn mkdir(&self, key: &str) -> Result<()> {
        key::checked(key).map(drop)
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = key::of_move(from, to)?;
        let sql = format!(
            "UPDATE OR REPLACE files SET path = ?4 || substr(path, length(?3) + 1) WHERE path = ?3 OR ({IN_FOLDER})"
        );
        let moved = self.transact(true, move |database| -> rusqlite::Result<Result<(), Error>> {
            if from != to && holds_files(database, &to)? {
                return Ok(Err(key::occupied(&to)));
            }
            let [low, high] = range(&from);
            let rows = database.execute(&sql, [&low, &high, &from, &to])?;
            Ok(if rows == 0 { Err(key::missing(&from)) } else { Ok(()) })
        });
        moved.await?
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let sql = format!(
            "REPLACE INTO files (path, content, updated_at) SELECT ?2, content, {NOW} FROM files WHERE path = ?1"
        );
        let rows = self.change(sql, [key::below_root(from)?, key::below_root(to)?]).await?;
        if rows == 0 { Err(key::missing(from)) } else { Ok(()) }
    }
}
