//! The store as a folder.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{StorageProvider, StorageStat};
use crate::adapters::files::MEGABYTE;
use crate::adapters::package::{inside, write_files};
use crate::adapters::workspace::Workspace;
use crate::error::{Context, Error, Result};

const FILE_LIMIT: u64 = 256 * MEGABYTE;

/// Keeps each key as a file under one folder. Neither `..` nor a link leads out of it. It needs a tokio runtime.
#[derive(Clone, Debug)]
pub struct FileStorage {
    root: PathBuf,
}

impl FileStorage {
    /// The folder is created when it is first used.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Does `work` on the checked `key`, on a thread that may block.
    async fn at<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Workspace, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (root, path) = (self.root.clone(), Path::new(".").join(inside(key)?));
        let done = tokio::task::spawn_blocking(move || work(&write_files(&root, &[])?, path.components().as_path()));
        done.await.doing("use the store")?
    }
}

fn read(folder: &Workspace, path: &Path) -> Result<Option<String>> {
    folder.read(path, FILE_LIMIT)?.map(|content| String::from_utf8(content.bytes).at("read", path)).transpose()
}

#[async_trait]
impl StorageProvider for FileStorage {
    async fn read(&self, key: &str) -> Result<Option<String>> {
        self.at(key, read).await
    }

    async fn write(&self, key: &str, content: &str) -> Result<()> {
        let content = content.to_owned();
        self.at(key, |folder, path| folder.write(path, content)).await
    }

    async fn append(&self, key: &str, content: &str) -> Result<()> {
        let content = content.to_owned();
        self.at(key, move |folder, path| folder.append(path, content.as_bytes())).await
    }

    async fn stat(&self, key: &str) -> Result<Option<StorageStat>> {
        let entry = self.at(key, |folder, path| folder.stat(path)).await?;
        Ok(entry.map(|entry| StorageStat::new(entry.size, entry.modified, entry.is_dir)))
    }

    async fn list(&self, key: &str) -> Result<Vec<String>> {
        self.at(key, |folder, path| folder.names(path)).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.at(key, |folder, path| folder.remove(path)).await
    }

    async fn delete_dir(&self, key: &str) -> Result<()> {
        if inside(key)?.as_os_str().is_empty() {
            return Err(Error::refused("the store's root cannot be deleted"));
        }
        self.at(key, Workspace::remove_folder).await
    }

    async fn mkdir(&self, key: &str) -> Result<()> {
        self.at(key, |folder, path| folder.create_folder(path)).await
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let to = inside(to)?;
        self.at(from, move |folder, from| folder.rename(from, &to)).await
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let content =
            self.read(from).await?.ok_or_else(|| Error::not_found(format!("the store has no file {from}")))?;
        self.write(to, &content).await
    }

    fn local_path(&self, key: &str) -> Option<PathBuf> {
        Some(self.root.join(inside(key).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn does_all_twelve_operations() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let store = FileStorage::new(folder.path().join("store"));
        assert_eq!((store.read("a/b").await?, store.stat("a").await?, store.list("a").await?), (None, None, vec![]));
        store.write("a/b", "one").await?;
        store.append("a/b", ", two").await?;
        store.copy("a/b", "c/d").await?;
        store.rename("c", "e/f").await?;
        assert_eq!(store.read("e/f/d").await?.as_deref(), Some("one, two"));
        assert_eq!(store.stat("e/f/d").await?.map(|stat| stat.size), Some(8));
        assert!(store.copy("c/d", "x").await.is_err() && store.rename("c", "x/y").await.is_err());
        for _ in 0..2 {
            store.delete("a/b").await?;
            store.delete_dir("e").await?;
            store.mkdir("a").await?;
        }
        assert_eq!(store.list("").await?, ["a"]);
        assert!(store.is_directory("a").await? && !store.exists("a/b").await?);
        Ok(())
    }

    #[tokio::test]
    async fn appends_made_at_once_are_all_kept() {
        let folder = tempfile::tempdir().unwrap();
        let store = FileStorage::new(folder.path());
        let append = |line: usize| {
            let store = store.clone();
            async move { store.append("logs/a", &format!("{line}\n")).await.unwrap() }
        };
        (0..50).map(append).collect::<tokio::task::JoinSet<_>>().join_all().await;
        assert_eq!(store.read("logs/a").await.unwrap().unwrap().lines().count(), 50);
    }

    #[tokio::test]
    async fn no_key_leads_outside() {
        let folder = tempfile::tempdir().unwrap();
        let store = FileStorage::new(folder.path().join("store"));
        store.write("a", "").await.unwrap();
        std::os::unix::fs::symlink("..", folder.path().join("store/up")).unwrap();
        for key in ["../x", "a/../../x", "up/x", folder.path().join("x").to_str().unwrap()] {
            assert!(store.write(key, "").await.is_err() && store.append(key, "").await.is_err(), "{key}");
            assert!(store.rename("a", key).await.is_err() && store.read(key).await.is_err(), "{key}");
        }
        assert!(!folder.path().join("x").exists() && store.delete_dir(".").await.is_err());
    }
}
