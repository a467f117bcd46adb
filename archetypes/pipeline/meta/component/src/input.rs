//! The extracted copy of the source data.

use metasquad_archetype_sdk::prelude::*;

const FOLDER: &str = "pipeline-data/input";

pub fn staleness(team: &Team, limit: Minutes) -> Result<Option<Issue>> {
    let mut stale = Vec::new();
    for file in team.list_files(FOLDER)? {
        let age = team.age(file.modified_at);
        if age > limit && !file.name.starts_with('.') {
            stale.push(format!("{FOLDER}/{} is {} old", file.name, describe_duration(age)));
        }
    }
    Ok((!stale.is_empty())
        .then(|| Issue::medium("stale-input", "The input is out of date").in_category("data").with_evidence(stale)))
}
