//! The findings that a team writes to `raw/` as it scans.

use crate::Settings;
use metasquad_archetype_sdk::{FileInfo, Timestamp, prelude::*};
use serde::{Deserialize, Serialize, de::IgnoredAny};

pub const FOLDER: &str = "raw";

// A check has a time limit, so only this much is parsed.
const MOST_PARSED: usize = 50;
const LARGEST_PARSED: u64 = 128 * 1024;

#[derive(Serialize, Deserialize)]
pub struct Fragments {
    count: usize,
    newest_at: Option<Timestamp>,
    incomplete: Vec<String>,
}

impl Fragments {
    pub fn read(team: &Team) -> Result<Self> {
        let mut files = team.list_files(FOLDER)?;
        files.retain(|file| !file.name.starts_with('.'));
        // While scanning, a fragment may be half-written with good reason.
        let to_check = if team.read_status().is("distilling") { MOST_PARSED } else { 0 };
        Ok(Self {
            count: files.len(),
            newest_at: files.iter().map(|file| file.modified_at).max(),
            incomplete: files.iter().take(to_check).filter_map(|file| flaw(team, file)).collect(),
        })
    }

    pub fn issue(&self, team: &Team, settings: &Settings) -> Option<Issue> {
        if !self.incomplete.is_empty() {
            let issue = Issue::medium("fragments-incomplete", "Some fragments are incomplete");
            return Some(issue.in_category("fragments").with_evidence(&self.incomplete));
        }
        let Some(newest_at) = self.newest_at else {
            let stay = describe_duration(team.overstay(settings.first_fragment_minutes)?);
            let title = format!("No fragment in {FOLDER}/ after {stay}");
            return Some(Issue::high("no-fragments", title).stalled());
        };
        // Fragments from an earlier visit to this state do not start the clock.
        let gap = team.overstay(settings.next_fragment_minutes)?.min(team.age(newest_at));
        (team.read_status().is("scanning") && gap > settings.next_fragment_minutes).then(|| {
            let title = format!("No new fragment for {}", describe_duration(gap));
            Issue::medium("fragments-stopped", title).stalled()
        })
    }
}

fn flaw(team: &Team, file: &FileInfo) -> Option<String> {
    let path = format!("{FOLDER}/{}", file.name);
    match file.size {
        _ if file.is_dir => None,
        0 => Some(format!("{path}: empty")),
        ..=LARGEST_PARSED if path.ends_with(".json") => {
            team.read_json::<IgnoredAny>(&path).err().map(|error| error.to_string())
        }
        _ => None,
    }
}
