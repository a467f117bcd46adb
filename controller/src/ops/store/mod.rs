//! The federation's store, from code that is not async. It is opened at its first use.

mod change;
mod migrate;
mod outbox;
mod status;
mod transcripts;

pub(super) mod api {
    pub use super::migrate::{MigrateOptions, Migration, migrate_storage};
    pub use super::outbox::{Flushed, WaitingWrite};
    pub use super::status::{StoreStatus, StoredFile};
}

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

pub(super) use self::change::{Change, TEAM_DECISIONS};
use self::outbox::{Flushed, Outbox};
use super::Federation;
use super::layout::Layout;
use crate::adapters::files;
pub(super) use crate::adapters::storage::block_on;
use crate::adapters::storage::{self, FileStorage, StorageProvider, StorageStat, Unusable, open_storage};
use crate::error::{Error, ErrorKind, Result};

/// The default store, from the federation's root.
pub(super) const FOLDER: &str = ".squad";
/// For so long after a failure the store is not tried again, so that a command on many teams waits only once.
const RESPITE: Duration = Duration::from_secs(10);
const REQUESTS_AT_ONCE: usize = 16;

pub(super) struct Store {
    /// The setting `storage`.
    url: Option<String>,
    root: PathBuf,
    layout: Arc<Layout>,
    provider: OnceLock<Arc<dyn StorageProvider>>,
    /// None for a library user's provider, since another process would send its writes to the configured one.
    outbox: Option<Outbox>,
    outage: Mutex<Option<(Instant, Error)>>,
}

impl Federation {
    /// Keeps gathered results and shared knowledge in `storage`, in place of the store that the settings name.
    ///
    /// A write that it fails is an error, and is not kept for later.
    #[must_use]
    pub fn with_storage(mut self, storage: Arc<dyn StorageProvider>) -> Self {
        let store = Store::new(None, self.root(), &self.layout);
        self.store = Arc::new(Store { provider: storage.into(), outbox: None, ..store });
        self
    }

    /// Where gathered results and shared knowledge are kept.
    pub fn storage(&self) -> &dyn StorageProvider {
        &**self.store.provider()
    }
}

impl Store {
    pub fn new(url: Option<String>, root: &Path, layout: &Arc<Layout>) -> Self {
        let (outbox, layout) = (Some(Outbox::in_folder(layout.folder())), Arc::clone(layout));
        Self { url, root: root.to_owned(), layout, provider: OnceLock::new(), outbox, outage: Mutex::default() }
    }

    /// Whether it still serves, with its connections, once the setting is `url`.
    pub fn outlasts(&self, url: &Option<String>) -> bool {
        self.outbox.is_none() || self.url == *url
    }

    fn open(&self) -> Result<Arc<dyn StorageProvider>> {
        match &self.url {
            Some(url) => open_storage(url, &self.root),
            None => Ok(Arc::new(FileStorage::new(self.root.join(FOLDER)))),
        }
    }

    pub fn provider(&self) -> &Arc<dyn StorageProvider> {
        // A setting can be corrected, so its writes wait as they do in an outage.
        let unusable = |error: Error| storage::unavailable("in the setting `storage`", error.with_its_hint());
        self.provider.get_or_init(|| self.open().unwrap_or_else(|error| Arc::new(Unusable(unusable(error)))))
    }

    pub fn local_path(&self, key: &str) -> Option<PathBuf> {
        self.provider().local_path(key)
    }

    /// Whether it is the root's `.squad` folder.
    pub fn is_default(&self) -> bool {
        self.local_path("") == Some(self.root.join(FOLDER))
    }

    fn outage(&self) -> MutexGuard<'_, Option<(Instant, Error)>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A folder that is read by its path would seem empty while its disk is away.
    fn check_folder(&self) -> Result<()> {
        let Some(folder) = self.local_path("") else { return Ok(()) };
        std::fs::create_dir_all(&folder).map_err(|cause| storage::unavailable(folder.display(), cause))
    }

    fn flush(&self) -> Result<Flushed> {
        self.check_folder()?;
        self.outbox.as_ref().map_or_else(|| Ok(Flushed::default()), |outbox| outbox.send(|change| self.apply(change)))
    }

    /// What waits is sent first, so that writes keep their order and `work` sees them.
    fn after_flush<T>(&self, work: impl FnOnce(Flushed) -> Result<T>) -> Result<T> {
        if let Some((_, error)) = self.outage().as_ref().filter(|(since, _)| since.elapsed() < RESPITE) {
            return Err(error.clone());
        }
        let result = self.flush().and_then(work);
        *self.outage() =
            result.as_ref().err().filter(|error| is_outage(error)).map(|error| (Instant::now(), error.clone()));
        result
    }

    pub fn with<T>(&self, work: impl FnOnce(&dyn StorageProvider) -> Result<T>) -> Result<T> {
        self.after_flush(|_| work(&**self.provider()))
    }

    /// Makes the change, or else keeps it for later. Returns whether it is made.
    pub fn send(&self, change: &Change) -> Result<bool> {
        let made = self.after_flush(|flushed| {
            let is_behind_another = flushed.waiting.iter().any(|write| write.key == change.key());
            if is_behind_another { Ok(false) } else { self.apply(change).map(|()| true) }
        });
        match (made, &self.outbox) {
            (Ok(false), Some(outbox)) => outbox.keep(change).map(|()| false),
            (Err(error), Some(outbox)) if is_outage(&error) => outbox.keep(change).map(|()| false),
            (made, _) => made,
        }
    }

    /// For a copy whose failure nobody is there to hear of. Whatever the cause, it waits where `doctor` shows it.
    pub fn send_copy(&self, key: String, text: String) -> Result<()> {
        let change = Change::Write { key, text };
        self.send(&change).map(drop).or_else(|error| self.outbox.as_ref().ok_or(error)?.keep(&change))
    }

    pub fn read(&self, key: &str) -> Result<Option<String>> {
        self.with(|storage| block_on(storage.read(key)))
    }

    /// For a log. A missing one is empty.
    pub fn read_log(&self, key: &str) -> Result<String> {
        self.with(|storage| read_log(storage, key))
    }

    /// The keys of all files under a folder.
    pub fn keys_in(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.with(|storage| files_under(storage, folder))?.into_iter().map(|(key, _)| key).collect())
    }

    /// Each file's text, or why that one cannot be read.
    pub fn read_each(&self, keys: &[String]) -> Result<Vec<Result<String>>> {
        self.with(|storage| {
            let reads = keys
                .iter()
                .map(|key| async move { storage.read(key).await?.ok_or_else(|| storage::key::missing(key)) });
            side_by_side(reads.collect())
        })
    }
}

pub(super) fn is_outage(error: &Error) -> bool {
    error.kind() == ErrorKind::Unavailable
}

/// Where the store is a folder, one bad byte spoils no other line.
fn read_log(storage: &dyn StorageProvider, key: &str) -> Result<String> {
    match storage.local_path(key) {
        Some(path) => Ok(String::from_utf8_lossy(&files::read(&path, storage::FILE_LIMIT)?.unwrap_or_default()).into()),
        None => Ok(block_on(storage.read(key))?.unwrap_or_default()),
    }
}

/// Every file under the folder `key`, by its key.
pub(super) fn files_under(storage: &dyn StorageProvider, key: &str) -> Result<Vec<(String, StorageStat)>> {
    block_on(storage.walk(key))
}

/// The results of `jobs` in their order. An outage ends them all.
fn side_by_side<T: Send>(jobs: Vec<impl Future<Output = Result<T>> + Send>) -> Result<Vec<Result<T>>> {
    block_on(async {
        let (mut running, mut results) = (stream::iter(jobs).buffered(REQUESTS_AT_ONCE), Vec::new());
        while let Some(result) = running.next().await {
            match result {
                Err(error) if is_outage(&error) => return Err(error),
                result => results.push(result),
            }
        }
        Ok(results)
    })
}
