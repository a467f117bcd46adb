//! Learnings: one JSON object a line, in either of two shapes.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::schema::{Schema, schema};
use super::value::{text_of, time_of};
use crate::error::Result;

static SCHEMA: Schema = schema!("learning");

/// Something that a team found out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Learning {
    /// In lower case.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its content, or its title and body.
    pub content: String,
    /// In lower case.
    pub confidence: Option<String>,
    /// Its topics.
    pub tags: Vec<String>,
    /// When it was recorded.
    pub timestamp: Option<Timestamp>,
}

impl Learning {
    /// Reads one line of the log.
    pub fn parse(line: &[u8]) -> Result<Self> {
        let document = SCHEMA.parse(line)?;
        let text = |key: &str| text_of(&document, &[key]);
        let titled = || [text("title"), text("body")].into_iter().flatten().collect::<Vec<_>>().join(": ");
        let tags: Vec<&str> = match &document["tags"] {
            Value::Array(tags) => tags.iter().filter_map(Value::as_str).collect(),
            Value::String(tags) => tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).collect(),
            _ => Vec::new(),
        };
        Ok(Self {
            kind: text("type").map_or_else(|| "discovery".into(), |kind| kind.to_lowercase()),
            content: text("content").unwrap_or_else(titled),
            confidence: text("confidence").map(|confidence| confidence.to_lowercase()),
            tags: tags.into_iter().map(str::to_owned).collect(),
            timestamp: time_of(&document),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_shapes_give_the_same_learning() {
        let first =
            br#"{"timestamp": "2026-01-02T03:04:05Z", "type": "gotcha", "content": "A: b", "tags": ["x", "y"]}"#;
        let second = br#"{"ts": "2026-01-02 03:04:05", "type": "Gotcha", "title": "A", "body": "b", "tags": "x, y"}"#;
        assert_eq!(Learning::parse(first).unwrap(), Learning::parse(second).unwrap());
        assert!(Learning::parse(br#"{"type": "gotcha"}"#).is_err());
    }
}
