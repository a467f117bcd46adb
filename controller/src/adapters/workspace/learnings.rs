//! The end of the learnings log.

use std::io;
use std::os::unix::fs::FileExt;

use super::{SMALL_FILE, Workspace, paths};
use crate::error::{Context, Result};
use crate::formats::learning::Learning;

const FIRST_WINDOW: u64 = 4096;

impl Workspace {
    /// Adds `line` in one write. It starts a line of its own, even after a torn one.
    pub fn append_learning(&self, line: &str) -> Result<()> {
        let mut last = [b'\n'];
        if let Some(file) = self.open_file(paths::LEARNINGS.as_ref())? {
            let end = file.metadata().at("read", paths::LEARNINGS)?.len().saturating_sub(1);
            file.read_at(&mut last, end).at("read", paths::LEARNINGS)?;
        }
        self.append(paths::LEARNINGS.as_ref(), format!("{}{line}", if last == *b"\n" { "" } else { "\n" }).as_bytes())
    }

    /// The last `limit` lines, oldest first, each read on its own. The cost does not grow with the log.
    pub fn latest_learnings(&self, limit: usize) -> Result<Vec<Result<Learning>>> {
        let Some(file) = self.open_file(paths::LEARNINGS.as_ref())? else { return Ok(Vec::new()) };
        let tail = tail(&file, limit).at("read", paths::LEARNINGS)?;
        let read = |line: &[u8]| {
            let learning =
                Learning::parse(line).map_err(|error| error.about(format!("{}, near its end", paths::LEARNINGS)));
            // A broken last line with no newline may still be being written.
            (learning.is_ok() || matches!(line.last(), Some(b'\n' | b'\r'))).then_some(learning)
        };
        let mut learnings: Vec<_> = lines(&tail).rev().filter_map(read).take(limit).collect();
        learnings.reverse();
        Ok(learnings)
    }
}

fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii().is_empty())
}

/// Whole lines from the end of `file`: more than `wanted`, if its last megabyte has them.
fn tail(file: &std::fs::File, wanted: usize) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut window = FIRST_WINDOW;
    loop {
        let start = length.saturating_sub(window);
        let mut bytes = vec![0; (length - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        if start > 0 {
            let partial =
                bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')).map_or(bytes.len(), |end| end + 1);
            bytes.drain(..partial);
        }
        if start == 0 || window >= SMALL_FILE || lines(&bytes).count() > wanted {
            return Ok(bytes);
        }
        window *= 4;
    }
}
