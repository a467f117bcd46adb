//! The one runtime on which stores work. It starts at its first use.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::error::{Context, Result};

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("store").enable_all().build());

pub(super) fn shared() -> Result<&'static Runtime> {
    RUNTIME.as_ref().doing("start a runtime")
}

/// Runs `work` to its end, from code that is not async.
pub fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run = || shared()?.block_on(work);
    if Handle::try_current().is_err() {
        return run();
    }
    // Tokio lets no thread enter a second runtime.
    std::thread::scope(|scope| scope.spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}
