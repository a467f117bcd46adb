//! The plugins whose components are committed, and the sources that each was built from.

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const PLUGIN_PARENTS: [&str; 3] = ["archetypes", "examples", "controller/tests/fixtures"];
const SHARED_SOURCES: [&str; 3] = ["archetype-sdk/Cargo.toml", "archetype-sdk/src", "wit"];

pub struct Guest {
    repository: PathBuf,
    /// The plugin's folder, relative to the repository.
    pub plugin: PathBuf,
}

impl Guest {
    pub fn all(repository: &Path) -> Result<Vec<Self>> {
        let mut guests = Vec::new();
        for parent in PLUGIN_PARENTS.into_iter().filter(|parent| repository.join(parent).is_dir()) {
            for entry in fs::read_dir(repository.join(parent))? {
                let plugin = Path::new(parent).join(entry?.file_name());
                guests.push(Self { repository: repository.to_owned(), plugin });
            }
        }
        guests.retain(|guest| guest.cargo_manifest().is_file());
        guests.sort_by(|left, right| left.plugin.cmp(&right.plugin));
        Ok(guests)
    }

    pub fn cargo_manifest(&self) -> PathBuf {
        self.meta("component/Cargo.toml")
    }

    pub fn component_file(&self) -> PathBuf {
        self.meta("archetype.wasm")
    }

    pub fn hash_file(&self) -> PathBuf {
        self.meta("source-hash")
    }

    fn meta(&self, path: &str) -> PathBuf {
        self.repository.join(&self.plugin).join("meta").join(path)
    }

    /// A digest of the guest's crate, the SDK and the WIT, the same in every checkout.
    pub fn source_hash(&self) -> Result<String> {
        let own = [self.cargo_manifest(), self.meta("component/src")];
        let shared = SHARED_SOURCES.map(|path| self.repository.join(path));
        let roots = own.iter().chain(&shared);
        let mut digest = Sha256::new();
        for entry in roots.flat_map(|root| WalkDir::new(root).sort_by_file_name()) {
            let path = entry?.into_path();
            if !is_source(&path) {
                continue;
            }
            let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
            let name = path.strip_prefix(&self.repository)?.display();
            digest.update(format!("{name}\0{}\0", text.replace("\r\n", "\n")));
        }
        Ok(hex::encode(digest.finalize()))
    }
}

/// Leaves out what editors and file managers drop beside the sources.
fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|found| ["rs", "toml", "wit"].iter().any(|kind| found == *kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_committed_component_was_built_from_the_current_sources() -> Result<()> {
        let guests = Guest::all(crate::repository())?;
        assert!(!guests.is_empty());
        let mut stale = Vec::new();
        for guest in guests {
            let recorded = fs::read_to_string(guest.hash_file()).unwrap_or_default();
            if recorded.trim() != guest.source_hash()? || !guest.component_file().is_file() {
                stale.push(guest.plugin);
            }
        }
        assert!(stale.is_empty(), "out of date: {stale:?}; run `cargo xtask components`");
        Ok(())
    }
}
