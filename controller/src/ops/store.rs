//! The federation's store, from code that is not async.

use std::sync::Arc;

use super::Federation;
use crate::adapters::package::{PackageFile, write_files};
use crate::adapters::storage::{StorageProvider, StorageStat};
use crate::error::{Context, Result};

/// The default store, from the federation's root.
pub(super) const FOLDER: &str = ".squad";
/// Ends a walk that a link has led in a circle.
const DEEPEST: usize = 12;

impl Federation {
    /// Keeps gathered results and shared knowledge in `storage`, in place of the root's `.squad` folder.
    #[must_use]
    pub fn with_storage(mut self, storage: Arc<dyn StorageProvider>) -> Self {
        self.storage = storage;
        self
    }

    /// Where gathered results and shared knowledge are kept.
    pub fn storage(&self) -> &dyn StorageProvider {
        &*self.storage
    }
}

/// Every file under the folder `key`, by its key.
pub(super) fn files_under(storage: &dyn StorageProvider, key: &str) -> Result<Vec<(String, StorageStat)>> {
    block_on(async {
        let (mut pending, mut found) = (vec![key.to_owned()], Vec::new());
        while let Some(folder) = pending.pop() {
            for key in storage.list(&folder).await?.into_iter().map(|name| format!("{folder}/{name}")) {
                match storage.stat(&key).await? {
                    Some(stat) if stat.is_directory => {
                        pending.extend((key.matches('/').count() < DEEPEST).then_some(key))
                    }
                    stat => found.extend(stat.map(|stat| (key, stat))),
                }
            }
        }
        found.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(found)
    })
}

/// Writes `files` under `folder`, in their order. Only a store on this machine takes any that is not text.
pub(super) fn put_files(storage: &dyn StorageProvider, folder: &str, files: &[PackageFile]) -> Result<()> {
    if let Some(folder) = storage.local_path(folder) {
        return write_files(&folder, files).map(drop);
    }
    files.iter().try_for_each(|file| {
        let text = std::str::from_utf8(file.bytes.as_deref().unwrap_or_default()).at("store", &file.path)?;
        block_on(storage.write(&format!("{folder}/{}", file.path.display()), text))
    })
}

/// Runs `work` to its end. A thread of its own keeps this safe for a caller that is inside a runtime already.
pub(super) fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run =
        || tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start a runtime")?.block_on(work);
    std::thread::scope(|scope| scope.spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}
