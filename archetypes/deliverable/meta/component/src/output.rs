//! The file that `metasquad aggregate` will collect.

use crate::Settings;
use metasquad_archetype_sdk::prelude::*;
use serde::{Deserialize, Serialize, de::IgnoredAny};

#[derive(Serialize, Deserialize)]
pub struct Output {
    path: String,
    /// `None` while the file is missing.
    bytes: Option<u64>,
}

impl Output {
    pub fn read(team: &Team) -> Result<Self> {
        let path = team.deliverable_path();
        let bytes = team.stat(&path)?.map(|file| file.size);
        Ok(Self { path, bytes })
    }

    pub fn issue(&self, team: &Team, settings: &Settings) -> Option<Issue> {
        let (path, limit) = (&self.path, settings.max_deliverable_kilobytes);
        let issue = match self.bytes.map(|bytes| bytes.div_ceil(1024)) {
            None if team.read_status().is("aggregating") => return None,
            None => Issue::high("deliverable-missing", format!("{path} was never written")),
            Some(size) if size > limit => {
                let title = format!("{path} is {size} KB, over the limit of {limit} KB");
                Issue::medium("deliverable-too-large", title)
            }
            Some(_) if path.ends_with(".json") => self.content_issue(team)?,
            Some(_) => return None,
        };
        Some(issue.in_category("deliverable"))
    }

    fn content_issue(&self, team: &Team) -> Option<Issue> {
        let invalid = |flaw| Issue::high("deliverable-invalid", format!("{} {flaw}", self.path));
        let document = match self.document(team) {
            Ok(document) => document,
            Err(error) => return Some(invalid("is not JSON").with_evidence([error.to_string()])),
        };
        let schema = team.deliverable_schema().transpose()?;
        match schema.and_then(|schema| team.validate_json(&document, &schema)) {
            Ok(violations) if violations.is_empty() => None,
            Ok(violations) => {
                let lines = violations.iter().map(|found| format!("{}: {}", found.path, found.message));
                Some(invalid("fails its schema").with_evidence(lines))
            }
            Err(error) => {
                let issue = Issue::medium("schema-unusable", "The deliverable's schema is unusable");
                Some(issue.with_evidence([error.to_string()]))
            }
        }
    }

    /// Parsed here, so that an error from the validator can only be the schema's fault.
    fn document(&self, team: &Team) -> Result<String> {
        let text = team.read_text(&self.path)?.unwrap_or_default();
        serde_json::from_str::<IgnoredAny>(&text)?;
        Ok(text)
    }
}
