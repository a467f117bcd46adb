//! The federation's store, from code that is not async.

use std::sync::Arc;

use super::Federation;
use crate::adapters::storage::StorageProvider;
use crate::error::{Context, Result};

/// The default store, from the federation's root.
pub(super) const FOLDER: &str = ".squad";

impl Federation {
    /// Keeps gathered results in `storage`, in place of the root's `.squad` folder.
    #[must_use]
    pub fn with_storage(mut self, storage: Arc<dyn StorageProvider>) -> Self {
        self.storage = storage;
        self
    }

    /// Where gathered results are kept.
    pub fn storage(&self) -> &dyn StorageProvider {
        &*self.storage
    }
}

/// Runs `work` to its end. A thread of its own keeps this safe for a caller that is inside a runtime already.
pub(super) fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run =
        || tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start a runtime")?.block_on(work);
    std::thread::scope(|scope| scope.spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}
