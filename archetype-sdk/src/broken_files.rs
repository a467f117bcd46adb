use crate::{Issue, Result, Team};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Files that an agent wrote and that could not be read.
///
/// Using `?` on such a file would end the check and hide the team's other issues. Keep one of
/// these in your custom data instead. The shared remedy tells the team to repair the file.
///
/// ```
/// use metasquad_archetype_sdk::{BrokenFiles, testing::FakeTeam};
///
/// let fake = FakeTeam::new().file("scores.json", "[1, 2");
/// let mut broken = BrokenFiles::default();
/// let scores: Option<Vec<u32>> = broken.read_json(&fake.team(), "scores.json");
/// assert_eq!(scores, None);
/// assert_eq!(broken.issues()[0].title, "scores.json cannot be read");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BrokenFiles(Vec<BrokenFile>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct BrokenFile {
    path: String,
    problem: String,
}

impl BrokenFiles {
    pub(crate) const CODE: &str = "broken-file";

    /// Like [`Team::read_json`], but a broken file is noted here and read as missing.
    pub fn read_json<T: DeserializeOwned>(&mut self, team: &Team, path: &str) -> Option<T> {
        self.note(path, team.read_json(path)).flatten()
    }

    /// Gives the value of any attempt to read `path`, or notes its error.
    pub fn note<T>(&mut self, path: &str, attempt: Result<T>) -> Option<T> {
        let note = |error: crate::Error| {
            self.0.push(BrokenFile { path: path.to_owned(), problem: error.to_string() });
        };
        attempt.map_err(note).ok()
    }

    /// Whether every file could be read.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One `broken-file` issue for each file.
    pub fn issues(&self) -> Vec<Issue> {
        let issue = |file: &BrokenFile| {
            Issue::medium(Self::CODE, format!("{} cannot be read", file.path))
                .in_category("files")
                .with_evidence([&file.problem])
        };
        self.0.iter().map(issue).collect()
    }
}
