//! A history or a file of decisions, cut into the entries that a nap may move.

use std::sync::LazyLock;

use jiff::civil::Date;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The top of the file, or a heading of the first or second level, with the prose under it.
    Frame,
    /// A heading of the third level, with all that is under it.
    Entry,
    /// An item of a list that is in no entry.
    Item,
}

/// Joined in order, the blocks are the file.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The index of the second-level heading that it is, or is under.
    pub section: Option<usize>,
}

impl Block<'_> {
    pub fn title(&self) -> &str {
        self.text.trim_start().lines().next().unwrap_or_default().trim_matches(['#', ' ', '\t'])
    }

    /// The date in its first line.
    pub fn date(&self) -> Option<Date> {
        let found = DATE.captures(self.title())?;
        Date::new(found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?).ok()
    }

    /// What it says, without when.
    pub fn words(&self) -> String {
        DATE.replace_all(self.text, "").into_owned()
    }
}

static DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(\d{4})[-/.](\d\d?)[-/.](\d\d?)(T[\d:.-]+Z?)?").expect("the pattern is valid"));

/// A heading inside a code fence, a quote or a list starts nothing.
pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut starts, mut depth, mut section) = (vec![(0, Kind::Frame, None)], 0, None);
    let mark = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    for (event, range) in Parser::new(&text[mark..]).into_offset_iter() {
        let current = starts.last().map_or(Kind::Frame, |last| last.1);
        let kind = match (&event, depth) {
            (Event::Start(Tag::Heading { level: HeadingLevel::H3, .. }), 0) => Some(Kind::Entry),
            (Event::Start(Tag::Heading { level: level @ (HeadingLevel::H1 | HeadingLevel::H2), .. }), 0) => {
                section = (*level == HeadingLevel::H2).then_some(starts.len());
                Some(Kind::Frame)
            }
            (Event::Start(Tag::Item), 1) if current != Kind::Entry => Some(Kind::Item),
            _ => None,
        };
        let line_start = || text[..mark + range.start].rfind(['\n', '\r']).map_or(mark, |end| end + 1);
        starts.extend(kind.map(|kind| (line_start(), kind, section)));
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    let ends = starts.iter().skip(1).map(|start| start.0).chain([text.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(&(start, kind, section), end)| Block { kind, text: &text[start..end], section })
        .collect()
}
