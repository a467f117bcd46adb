//! Local archives of the files that a snapshot keeps out of git.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{fail_point, files};
use crate::error::{Context, Result};

/// A file or folder of a workspace, with everything below it.
pub struct Tree {
    pub root: PathBuf,
    pub bytes: u64,
    entries: Vec<PathBuf>,
}

impl Tree {
    /// Walks `root` inside `workspace`, passing over what `skip` picks. Links are kept as links.
    pub fn scan(workspace: &Path, root: &Path, mut skip: impl FnMut(&Path, bool) -> bool) -> Result<Self> {
        let relative = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).to_owned();
        let mut tree = Self { root: root.to_owned(), bytes: 0, entries: Vec::new() };
        let walk = WalkDir::new(workspace.join(root)).follow_root_links(false).into_iter();
        for entry in walk.filter_entry(|entry| !skip(&relative(entry.path()), entry.file_type().is_dir())) {
            let entry = entry.at("read", root)?;
            let kind = entry.file_type();
            if kind.is_file() {
                tree.bytes += entry.metadata().at("read", entry.path())?.len();
            }
            // Sockets, FIFOs and devices hold nothing to keep.
            if kind.is_file() || kind.is_dir() || kind.is_symlink() {
                tree.entries.push(relative(entry.path()));
            }
        }
        Ok(tree)
    }
}

/// Writes a tar file that only its owner can read, since it may hold secrets.
pub fn pack(workspace: &Path, trees: &[Tree], archive: &Path) -> Result<()> {
    let folder = archive.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder).at("create", folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder).at("write", archive)?;
    let mut builder = tar::Builder::new(BufWriter::new(draft.as_file()));
    builder.follow_symlinks(false);
    for entry in trees.iter().flat_map(|tree| &tree.entries) {
        builder.append_path_with_name(workspace.join(entry), entry).at("archive", entry)?;
    }
    let flushed = builder.into_inner().and_then(|buffer| buffer.into_inner().map_err(io::Error::from));
    flushed.and_then(File::sync_data).at("write", archive)?;
    fail_point::before(format_args!("write {}", archive.display()));
    draft.persist(archive).at("write", archive).map(drop)
}

/// The regular file at `path` in the archive, if both exist and it holds at most `limit` bytes.
pub fn read(archive: &Path, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let find = |file: File| {
        for entry in tar::Archive::new(file).entries_with_seek()? {
            let mut entry = entry?;
            if entry.path()? == path && entry.header().entry_type().is_file() {
                let mut bytes = Vec::new();
                files::within_limit(entry.size(), limit)?;
                return io::Read::read_to_end(&mut entry, &mut bytes).map(|_| Some(bytes));
            }
        }
        Ok(None)
    };
    files::if_present(files::open(archive).and_then(find)).map(Option::flatten).at("read", archive)
}

pub fn unpack(archive: &Path, workspace: &Path) -> Result<()> {
    let mut reader = tar::Archive::new(io::BufReader::new(files::open(archive).at("read", archive)?));
    reader.set_preserve_permissions(true);
    fail_point::before(format_args!("unpack {}", archive.display()));
    reader.unpack(workspace).at("unpack", archive)
}
