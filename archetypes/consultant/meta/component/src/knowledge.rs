//! How fresh and how complete the consultant's notes are.

use crate::Settings;
use metasquad_archetype_sdk::{Timestamp, prelude::*};
use serde::{Deserialize, Serialize};

const NOTES: &str = "knowledge";
const GAPS: &str = ".squad/state/knowledge-gaps.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Knowledge {
    updated_at: Option<Timestamp>,
    gaps: Vec<String>,
    broken_files: BrokenFiles,
}

#[derive(Deserialize)]
struct GapsFile {
    gaps: Vec<String>,
}

impl Knowledge {
    pub fn read(team: &Team) -> Self {
        let status = team.read_status();
        let mut knowledge = Self::default();
        if status.is_any(&["indexing", "ready"]) {
            let notes = knowledge.broken_files.note(NOTES, team.list_files(NOTES));
            let newest_note = notes.iter().flatten().map(|note| note.modified_at).max();
            // Teams from the TypeScript federation keep what they know as learnings.
            knowledge.updated_at = newest_note.or_else(|| team.learnings(1).pop()?.recorded_at);
        }
        if status.is("ready") {
            let file: Option<GapsFile> = knowledge.broken_files.read_json(team, GAPS);
            knowledge.gaps = file.map(|file| file.gaps).unwrap_or_default();
        }
        knowledge
    }

    pub fn issues(&self, team: &Team, settings: &Settings) -> Vec<Issue> {
        let status = team.read_status();
        let age = self.updated_at.map(|moment| team.age(moment));
        let mut issues = self.broken_files.issues();
        if status.is("indexing")
            && let Some(stay) = team.overstay(settings.indexing_minutes)
            && age.is_none_or(|age| age > settings.indexing_minutes)
        {
            let quiet = describe_duration(age.map_or(stay, |age| age.min(stay)));
            let title = format!("Indexing has added nothing to {NOTES}/ for {quiet}");
            issues.push(Issue::high("indexing-stalled", title).stalled());
        }
        if status.is("ready")
            && let Some(age) = age.filter(|age| *age > settings.stale_knowledge_minutes)
        {
            let title = format!("The notes were last updated {} ago", describe_duration(age));
            issues.push(Issue::low("stale-knowledge", title).in_category("knowledge"));
        }
        if self.gaps.len() > settings.max_open_gaps {
            let issue = Issue::medium("knowledge-gaps", format!("Open gaps in its knowledge: {}", self.gaps.len()));
            issues.push(issue.in_category("knowledge").with_evidence(&self.gaps));
        }
        issues
    }
}
