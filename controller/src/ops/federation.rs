//! Finding and opening a federation.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::catalog::Catalog;
use super::layout::Layout;
use super::pins::LifecycleCache;
use super::progress::Progress;
use super::roster::RosterCache;
use super::store::Store;
use crate::adapters::files::{self, MEGABYTE};
use crate::adapters::git::Repository;
use crate::adapters::journal::{Event, Journal};
use crate::adapters::package::Shelf;
use crate::adapters::workspace::paths;
use crate::error::{Context, Error, Result};
use crate::formats::config::{self, Config};
use crate::formats::registry;

pub(super) const CONFIG_LIMIT: u64 = 16 * MEGABYTE;

/// One git repository and its teams. Clones share caches and may be used from any thread.
///
/// Settings and archetypes are read once; [`Federation::reload`] picks up changes to them.
#[derive(Clone)]
pub struct Federation {
    pub(super) repository: Arc<Repository>,
    pub(super) config: Arc<Config>,
    /// Of the file that `config` was read from.
    pub(super) config_stamp: files::Stamp,
    pub(super) layout: Arc<Layout>,
    pub(super) journal: Arc<Journal>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) lifecycles: Arc<LifecycleCache>,
    pub(super) roster: Arc<RosterCache>,
    pub(super) store: Arc<Store>,
    pub(super) executable: Option<PathBuf>,
    pub(super) progress: Progress,
}

/// One team's failure in an operation on many.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Failure {
    /// The team.
    pub name: String,
    /// What went wrong.
    pub error: Error,
}

impl Failure {
    pub(super) fn new(name: impl ToString, error: Error) -> Self {
        Self { name: name.to_string(), error }
    }
}

fn is_federation(repository: &Repository) -> bool {
    [config::FILE, registry::FILE].iter().any(|file| repository.root.join(file).exists())
        || Layout::new(&repository.common).registry_copy().exists()
}

impl Federation {
    /// Opens the federation that `folder` lies in, or whose team's workspace it lies in.
    pub fn discover(folder: impl AsRef<Path>) -> Result<Self> {
        let start = folder.as_ref().canonicalize().at("find", &folder)?;
        let mut trouble = None;
        for candidate in start.ancestors() {
            let pointer = files::read(&candidate.join(paths::ROOT_POINTER), MEGABYTE).unwrap_or_default();
            let checkout =
                pointer.map_or_else(|| candidate.to_owned(), |root| String::from_utf8_lossy(&root).trim().into());
            if !checkout.join(".git").exists() {
                continue;
            }
            // A repository that is no federation may be a submodule, or one that an agent made in its workspace.
            match Repository::of_checkout(&checkout) {
                Ok(found) if is_federation(&found) => return Self::open(found),
                Ok(_) => {}
                Err(error) => trouble = trouble.or(Some(error)),
            }
        }
        Err(trouble.unwrap_or_else(|| {
            Error::not_found(format!("{} is not in a federation", start.display()))
                .with_hint("run `metasquad init` in a git repository")
        }))
    }

    pub(super) fn open(repository: Repository) -> Result<Self> {
        let config_stamp = files::stamp(&repository.root.join(config::FILE));
        let saved = files::read(&repository.root.join(config::FILE), CONFIG_LIMIT)?;
        let config = saved
            .map(|bytes| Config::parse(&bytes))
            .transpose()
            .map_err(|error| error.about(config::FILE))?
            .unwrap_or_default();
        let layout = Arc::new(Layout::new(&repository.common));
        Ok(Self {
            journal: Arc::new(Journal::at(layout.journal(), layout.journal_bell())),
            catalog: Arc::new(Catalog::new(Some(Shelf::at(layout.installed_archetypes())), config.plugins)),
            store: Arc::new(Store::new(config.storage.clone(), &repository.root, &layout)),
            repository: Arc::new(repository),
            config: Arc::new(config),
            config_stamp,
            layout,
            lifecycles: Arc::default(),
            roster: Arc::default(),
            executable: None,
            progress: Progress::default(),
        })
    }

    /// The same federation with its settings and archetypes read afresh.
    pub fn reload(&self) -> Result<Self> {
        let fresh = Self::open(Repository::clone(&self.repository))?;
        let Self { journal, store, executable, progress, .. } = self.clone();
        let store = if store.outlasts(&fresh.config.storage) { store } else { Arc::clone(&fresh.store) };
        Ok(Self { journal, store, executable, progress, ..fresh })
    }

    /// Names the `metasquad` program that supervises runs. A program that embeds this library must set it
    /// before it launches, since the default is the current executable.
    #[must_use]
    pub fn with_executable(mut self, executable: impl Into<PathBuf>) -> Self {
        self.executable = Some(executable.into());
        self
    }

    /// The main checkout.
    pub fn root(&self) -> &Path {
        &self.repository.root
    }

    /// The setting `federationName`, or else the repository's folder's name.
    pub fn name(&self) -> String {
        let folder = || self.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.config.federation_name.clone().unwrap_or_else(folder)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Everything that has happened to the teams of this name, oldest first.
    pub fn history(&self, name: &str) -> Result<Vec<Event>> {
        let team = self.team(name)?;
        self.observe_if_possible(&team);
        self.journal.read(|tables| tables.events(team.name.as_str()))
    }

    /// The last few events of the teams of this name, newest first.
    pub fn latest_events(&self, name: &str, limit: u32) -> Result<Vec<Event>> {
        let team = self.team(name)?;
        self.journal.read(|tables| tables.latest_events(team.name.as_str(), limit))
    }
}
