//! Git opens every `.gitignore` and `.gitattributes` that it meets, and waits for ever if one is a FIFO.

use std::fs::File;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::adapters::files::NO_WAIT;
use crate::adapters::process::POLL;

const RULE_FILES: [&str; 3] = [".gitignore", ".gitattributes", ".gitmodules"];
/// Nearly every call is over sooner, and costs no search.
const PATIENCE: Duration = Duration::from_secs(1);

/// Does `work`. If that is slow, the FIFOs among the rule files under `folder` read as empty until it ends.
pub(super) fn reading_as_empty<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    let release = move || {
        let goes_on = |pause| ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
        if !goes_on(PATIENCE) {
            return;
        }
        let walk = walkdir::WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != ".git");
        let fifos: Vec<_> = (walk.flatten().take_while(|_| goes_on(Duration::ZERO)))
            .filter(|entry| entry.file_type().is_fifo() && RULE_FILES.iter().any(|name| entry.file_name() == *name))
            .collect();
        while !fifos.is_empty() && goes_on(POLL) {
            for fifo in &fifos {
                // A writer that comes and goes ends a reader's wait. With no reader, this fails at once.
                let _ = File::options().write(true).custom_flags(NO_WAIT).open(fifo.path());
            }
        }
    };
    std::thread::scope(|scope| {
        let _working = working;
        if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, release) {
            tracing::warn!("git runs unwatched: {error}");
        }
        work()
    })
}
