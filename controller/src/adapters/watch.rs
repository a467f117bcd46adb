//! Hearing of changes in single folders, never in trees, so that the cost does not grow with a workspace's size.

use std::collections::HashMap;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use notify::event::Flag;
use notify::{Config, Event, EventKind, EventKindMask, PollWatcher, RecommendedWatcher, RecursiveMode, Watcher};

use crate::error::{Context, Result};

const POLL: Duration = Duration::from_secs(1);

/// Folders, each watched on behalf of one key. Where the system refuses a watch, the folder is polled.
pub struct Watches<K> {
    native: Option<Box<dyn Watcher + Send + Sync>>,
    poller: PollWatcher,
    owners: Arc<RwLock<HashMap<PathBuf, K>>>,
    folders: HashMap<K, Vec<Folder>>,
}

struct Folder {
    path: PathBuf,
    /// A watch ends when its folder is replaced, and a new folder may get the old one's inode.
    identity: Identity,
    polled: bool,
}

type Identity = (u64, Option<std::time::SystemTime>);

impl<K: Clone + Eq + Hash + Send + Sync + 'static> Watches<K> {
    /// `hear` gets each changed path with its key, or None when changes may have been missed.
    pub fn new(poll_only: bool, hear: impl Fn(Option<(&K, &Path)>) + Clone + Send + 'static) -> Result<Self> {
        let owners = Arc::new(RwLock::new(HashMap::<PathBuf, K>::new()));
        let known = Arc::clone(&owners);
        let handler = move |event: notify::Result<Event>| {
            // The poller's errors are files that went away as it read, and their removal is an event too.
            let Ok(event) = event else { return };
            if event.need_rescan() {
                hear(None);
            }
            let owners = known.read().unwrap_or_else(PoisonError::into_inner);
            for path in &event.paths {
                path.ancestors()
                    .take(2)
                    .filter_map(|folder| owners.get(folder))
                    .for_each(|key| hear(Some((key, path))));
            }
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_poll_interval(POLL);
        // An error of the system's watcher is a failed read of its queue, so events may be lost.
        let handle = handler.clone();
        let missed = |_| Ok(Event::new(EventKind::Other).set_flag(Flag::Rescan));
        let native_handler = move |event: notify::Result<Event>| handle(event.or_else(missed));
        let native = (!poll_only).then(|| RecommendedWatcher::new(native_handler, config.clone()).ok()).flatten();
        Ok(Self {
            native: native.map(|watcher| Box::new(watcher) as _),
            poller: PollWatcher::new(handler, config).doing("watch for changes")?,
            owners,
            folders: HashMap::new(),
        })
    }

    /// Watches for `key` exactly those of `wanted` that exist.
    pub fn cover(&mut self, key: &K, wanted: impl IntoIterator<Item = PathBuf>) {
        let identify = |path: PathBuf| path.metadata().ok().map(|found| (path, (found.ino(), found.created().ok())));
        let mut wanted: HashMap<_, Identity> = wanted.into_iter().filter_map(identify).collect();
        let mut kept = self.folders.remove(key).unwrap_or_default();
        for gone in kept.extract_if(.., |folder| wanted.get(&folder.path) != Some(&folder.identity)) {
            self.owners.write().unwrap_or_else(PoisonError::into_inner).remove(&gone.path);
            // The watch on a deleted folder has ended by itself.
            let _ = match self.native.as_mut().filter(|_| !gone.polled) {
                Some(native) => native.unwatch(&gone.path),
                None => self.poller.unwatch(&gone.path),
            };
        }
        for folder in &kept {
            wanted.remove(&folder.path);
        }
        for (path, identity) in wanted {
            self.owners.write().unwrap_or_else(PoisonError::into_inner).insert(path.clone(), key.clone());
            let polled =
                self.native.as_mut().is_none_or(|native| native.watch(&path, RecursiveMode::NonRecursive).is_err());
            // One that has just gone is tried again at the next call.
            if !polled || self.poller.watch(&path, RecursiveMode::NonRecursive).is_ok() {
                kept.push(Folder { path, identity, polled });
            }
        }
        self.folders.extend((!kept.is_empty()).then(|| (key.clone(), kept)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The system, once its watches are used up. Really using them up would break the machine's other programs.
    struct UsedUp;

    impl Watcher for UsedUp {
        fn new<F: notify::EventHandler>(_: F, _: Config) -> notify::Result<Self> {
            Ok(Self)
        }

        fn watch(&mut self, _: &Path, _: RecursiveMode) -> notify::Result<()> {
            Err(notify::Error::new(notify::ErrorKind::MaxFilesWatch))
        }

        fn unwatch(&mut self, _: &Path) -> notify::Result<()> {
            Err(notify::Error::watch_not_found())
        }

        fn kind() -> notify::WatcherKind {
            notify::WatcherKind::NullWatcher
        }
    }

    #[test]
    fn case_17_a_folder_that_cannot_be_watched_is_polled() {
        let (folder, (sender, heard)) = (tempfile::tempdir().unwrap(), std::sync::mpsc::channel());
        let hear = move |change: Option<(&u8, &Path)>| drop(sender.send(change.map(|(_, path)| path.to_owned())));
        let mut watches = Watches::new(false, hear).unwrap();
        watches.native = Some(Box::new(UsedUp));
        watches.cover(&1, [folder.path().to_owned()]);
        let status = folder.path().join("status.json");
        std::fs::write(&status, "{}").unwrap();
        let mut changes = std::iter::from_fn(|| heard.recv_timeout(Duration::from_secs(120)).ok());
        assert!(changes.any(|path| path.as_ref() == Some(&status)));
    }
}
