//! The marketplaces that agent CLIs have on this machine. Their files are only ever read.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files::{self, MEGABYTE};
use crate::formats::schema::parse_json;

/// A folder that may hold a marketplace.
pub struct Found {
    /// `copilot` or `claude`.
    pub owner: &'static str,
    pub folder: PathBuf,
}

pub fn folders_in(parent: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> = entries
        .filter(|path| path.is_dir() && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
        .collect();
    folders.sort();
    folders
}

/// The folders that the object at `pointer` of a CLI's settings names. Settings that we cannot read are its own business.
fn listed(file: &Path, pointer: &str) -> Vec<PathBuf> {
    let document =
        files::read(file, 16 * MEGABYTE).ok().flatten().and_then(|bytes| parse_json(&bytes).ok()).unwrap_or_default();
    let entries = document.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|named| named.values());
    let folders = entries.filter_map(|entry| entry["installLocation"].as_str().or(entry["source"]["path"].as_str()));
    folders.map(PathBuf::from).filter(|folder| folder.is_absolute() && folder.is_dir()).collect()
}

/// Whole marketplaces first, and then the folders that hold only those of their plugins that are installed.
pub fn on_this_machine() -> Vec<Found> {
    let home = dirs::home_dir().unwrap_or_default();
    let place = |variable: &str, usual: PathBuf| {
        std::env::var_os(variable).filter(|path| !path.is_empty()).map_or(usual, PathBuf::from)
    };
    let (copilot, claude) =
        (place("COPILOT_HOME", home.join(".copilot")), place("CLAUDE_CONFIG_DIR", home.join(".claude")));
    let cache = place("COPILOT_CACHE_HOME", dirs::cache_dir().unwrap_or_default().join("copilot"));
    let groups = [
        ("copilot", listed(&copilot.join("settings.json"), "/extraKnownMarketplaces")),
        ("copilot", folders_in(&cache.join("marketplaces"))),
        ("copilot", folders_in(&copilot.join("marketplaces"))),
        ("copilot", folders_in(&copilot.join("state/marketplace-cache"))),
        ("claude", listed(&claude.join("plugins/known_marketplaces.json"), "")),
        ("claude", listed(&claude.join("settings.json"), "/extraKnownMarketplaces")),
        ("claude", folders_in(&claude.join("plugins/marketplaces"))),
        ("copilot", folders_in(&copilot.join("installed-plugins"))),
        ("copilot", folders_in(&copilot.join("state/installed-plugins"))),
        ("claude", folders_in(&claude.join("plugins/cache"))),
    ];
    groups
        .into_iter()
        .flat_map(|(owner, folders)| folders.into_iter().map(move |folder| Found { owner, folder }))
        .collect()
}
