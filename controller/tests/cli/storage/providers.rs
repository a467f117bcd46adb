//! The providers, through the library.

use metasquad::{ErrorKind, Result, SqliteStorage, StorageProvider, open_storage};

use super::conformance;
use crate::support::*;

async fn conforms(url: &str) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    conformance::check(|| open_storage(url, folder.path()).unwrap()).await?;
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    Ok(())
}

#[tokio::test]
async fn the_file_system_conforms() -> Result<()> {
    conforms("file://store").await
}

#[tokio::test]
async fn sqlite_conforms() -> Result<()> {
    conforms("sqlite://store.db").await
}

#[tokio::test]
async fn sqlite_shares_a_database_with_the_squad_sdk() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, copy) = (folder.path().join("squad.db"), folder.path().join("copy.db"));
    let rows = "CREATE TABLE files (path TEXT PRIMARY KEY, content TEXT, updated_at TEXT);
        INSERT INTO files VALUES ('agents/ada/charter.md', '# Ada', '2026-03-01T10:00:00.000Z'), ('../up', '', NULL)";
    rusqlite::Connection::open(&path).unwrap().execute_batch(rows).unwrap();
    let store = SqliteStorage::new(&path);
    assert_eq!(store.list("").await?, ["agents"]);
    assert_eq!(store.stat("agents/ada/charter.md").await?.unwrap().modified.to_string(), "2026-03-01T10:00:00Z");
    store.append("agents/ada/charter.md", ", lead").await?;

    // The SDK reads that one file.
    std::fs::copy(&path, &copy).unwrap();
    let query = "SELECT content, updated_at FROM files WHERE path = 'agents/ada/charter.md'";
    let (text, time): (String, String) =
        rusqlite::Connection::open(copy).unwrap().query_row(query, [], |row| row.try_into()).unwrap();
    assert_eq!((&*text, time.len()), ("# Ada, lead", "2026-03-01T10:00:00.000Z".len()));
    Ok(())
}

#[tokio::test]
async fn sqlite_leaves_a_file_that_is_not_its_own_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let (notes, other) = (folder.path().join("notes.txt"), folder.path().join("other.db"));
    write(&notes, "Not a database");
    assert_eq!(SqliteStorage::new(&notes).write("a", "").await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(read(&notes), "Not a database");

    rusqlite::Connection::open(&other).unwrap().execute_batch("CREATE TABLE own (a)").unwrap();
    let before = std::fs::read(&other).unwrap();
    assert!(SqliteStorage::new(&other).list("").await.unwrap().is_empty());
    assert_eq!(std::fs::read(&other).unwrap(), before);
}
