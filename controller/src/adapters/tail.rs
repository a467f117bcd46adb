//! Following a file that another process writes, in which some lines are JSON objects.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::Value;

use super::files::{self, MEGABYTE, if_present};
use crate::error::{Context, Result};
use crate::formats::schema::parse_json;

const CHUNK: u64 = MEGABYTE;
/// A longer line is passed on as text.
const LINE_LIMIT: usize = 64 << 20;

pub enum Piece {
    /// A whole line that is a JSON object, and its text.
    Object(Value, String),
    /// Anything else, as soon as it is written. It need not end at a line's end.
    Text(String),
}

/// It keeps no file open, so one reader can follow any number.
pub struct Tail {
    path: PathBuf,
    offset: u64,
    length: u64,
    pending: Vec<u8>,
    /// Whether the start of the current line has been passed on as text.
    mid_text: bool,
}

impl Tail {
    pub fn from_start(path: PathBuf) -> Self {
        Self { path, offset: 0, length: 0, pending: Vec::new(), mid_text: false }
    }

    /// Passes over what the file holds now.
    pub fn from_end(path: PathBuf) -> Self {
        let offset = fs::metadata(&path).map_or(0, |metadata| metadata.len());
        Self { offset, ..Self::from_start(path) }
    }

    /// Passes over all but the last `bytes`. The first piece may then be the end of a line.
    pub fn near_end(path: PathBuf, bytes: u64) -> Self {
        let tail = Self::from_end(path);
        Self { offset: tail.offset.saturating_sub(bytes), ..tail }
    }

    /// How many bytes the last read left unread.
    pub fn backlog(&self) -> u64 {
        self.length.saturating_sub(self.offset)
    }

    /// Leaves only the last chunk to read.
    pub fn skip_backlog(&mut self) {
        self.offset = self.offset.max(self.length.saturating_sub(CHUNK));
        (self.pending, self.mid_text) = (Vec::new(), true);
    }

    /// Reads one more chunk. If the writer has `ended`, a last line needs no newline.
    pub fn read(&mut self, ended: bool) -> Result<Vec<Piece>> {
        self.length = if_present(fs::metadata(&self.path)).at("read", &self.path)?.map_or(0, |metadata| metadata.len());
        let mut chunk = vec![0; self.backlog().min(CHUNK) as usize];
        if !chunk.is_empty() {
            let count = files::open(&self.path)
                .and_then(|file| file.read_at(&mut chunk, self.offset))
                .at("read", &self.path)?;
            chunk.truncate(count);
            self.offset += count as u64;
        }
        let mut pieces = Vec::new();
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend_from_slice(part);
            self.pass_on(part.ends_with(b"\n"), &mut pieces);
        }
        if ended && self.backlog() == 0 && !self.pending.is_empty() {
            self.pass_on(true, &mut pieces);
        }
        Ok(pieces)
    }

    fn pass_on(&mut self, whole: bool, pieces: &mut Vec<Piece>) {
        let may_be_object = !self.mid_text && self.pending.starts_with(b"{") && self.pending.len() <= LINE_LIMIT;
        if may_be_object && !whole {
            return;
        }
        // The chunk may end in the middle of a character.
        let torn = if whole { 0 } else { self.pending.utf8_chunks().last().map_or(0, |last| last.invalid().len()) };
        let rest = self.pending.split_off(self.pending.len() - torn);
        let text = String::from_utf8_lossy(&std::mem::replace(&mut self.pending, rest)).into_owned();
        self.mid_text = !whole;
        match (may_be_object.then(|| parse_json(text.as_bytes()).ok()).flatten(), pieces.last_mut()) {
            (Some(object), _) => pieces.push(Piece::Object(object, text)),
            (None, Some(Piece::Text(earlier))) => earlier.push_str(&text),
            (None, _) => pieces.extend((!text.is_empty()).then_some(Piece::Text(text))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn nothing_is_lost_however_the_writes_are_cut(text in r#"(\{"é":1\}|\{|a|é|\r|\n){0,12}"#, size in 1..9usize) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let (mut tail, mut pieces) = (Tail::from_start(file.path().to_owned()), Vec::new());
            for part in text.as_bytes().chunks(size) {
                file.write_all(part).unwrap();
                pieces.extend(tail.read(false).unwrap());
            }
            pieces.extend(tail.read(true).unwrap());
            let objects = text.split('\n').filter(|line| line.trim_end() == r#"{"é":1}"#).count();
            prop_assert_eq!(pieces.iter().filter(|piece| matches!(piece, Piece::Object(..))).count(), objects);
            let joined: String = pieces.into_iter().map(|(Piece::Object(_, text) | Piece::Text(text))| text).collect();
            prop_assert_eq!(joined, text);
        }
    }
}
