//! Checking again whenever a team's files change.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::{Fleet, MonitorOptions};
use crate::adapters::workspace::paths;
use crate::error::{Context, Result};
use crate::ops::Federation;

/// Lets a burst of changes become one check.
const SETTLE: Duration = Duration::from_millis(50);
const POLL_WITHOUT_EVENTS: Duration = Duration::from_secs(1);

/// A fixed few folders for each team, never its tree, so the count does not grow with a workspace's size.
struct Watches {
    watcher: notify::Result<RecommendedWatcher>,
    /// The inode of each watched folder, since a watch ends when its folder is replaced.
    folders: HashMap<PathBuf, u64>,
}

impl Watches {
    /// Watches exactly those of `wanted` that exist, and returns whether that worked.
    fn cover(&mut self, wanted: impl Iterator<Item = PathBuf>) -> bool {
        let Ok(watcher) = &mut self.watcher else { return false };
        let wanted: HashMap<_, _> =
            wanted.filter_map(|folder| folder.metadata().ok().map(|found| (folder, found.ino()))).collect();
        for (gone, _) in self.folders.extract_if(|folder, inode| wanted.get(folder) != Some(inode)) {
            // The watch on a deleted folder has ended by itself.
            let _ = watcher.unwatch(&gone);
        }
        wanted.into_iter().all(|(folder, inode)| {
            self.folders.contains_key(&folder)
                || watcher
                    .watch(&folder, RecursiveMode::NonRecursive)
                    .map(|()| self.folders.insert(folder, inode))
                    .is_ok()
        })
    }
}

impl Federation {
    /// Calls `show` with a fresh check at once, after every change, and at least every `interval`, until it breaks.
    ///
    /// Settings, archetypes and new teams are picked up as it goes. Where watching fails, it polls.
    pub fn watch(
        &self,
        options: &MonitorOptions,
        interval: Duration,
        mut show: impl FnMut(Result<Fleet>) -> ControlFlow<()>,
    ) -> Result<()> {
        std::fs::create_dir_all(self.layout.runs()).at("create", self.layout.runs())?;
        let (bell, rung) = mpsc::sync_channel(1);
        let ring = bell.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Our own reads are events too.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = ring.try_send(());
            }
        });
        let mut watches = Watches { watcher, folders: HashMap::new() };
        loop {
            let teams = self
                .roster()
                .map(|roster| roster.live().map(|team| team.location.clone()).collect::<Vec<_>>())
                .unwrap_or_default();
            let of_teams = teams.iter().flat_map(|team| {
                [".squad", paths::SIGNALS, paths::INBOX, paths::OUTBOX].map(|folder| team.join(folder))
            });
            let covered = watches.cover(
                [self.root().to_owned(), self.root().join(".squad"), self.layout.runs()].into_iter().chain(of_teams),
            );
            if show(self.reload().and_then(|fresh| fresh.monitor(options))).is_break() {
                return Ok(());
            }
            if rung.recv_timeout(if covered { interval } else { interval.min(POLL_WITHOUT_EVENTS) }).is_ok() {
                std::thread::sleep(SETTLE);
                let _ = rung.try_recv();
            }
        }
    }
}
