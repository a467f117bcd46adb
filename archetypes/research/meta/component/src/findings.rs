//! The team's sources, and the claims that it draws from them.

use serde::{Deserialize, Serialize};

pub const PATH: &str = "research/findings.json";
const LONGEST_EXCERPT: usize = 120;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Findings {
    sources: Vec<Source>,
    claims: Vec<Claim>,
}

#[derive(Deserialize)]
struct Source {
    id: String,
}

#[derive(Deserialize)]
struct Claim {
    text: String,
    #[serde(default)]
    sources: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub sources: usize,
    pub claims: usize,
    /// The start of each claim that cites no recorded source.
    pub unsourced: Vec<String>,
}

impl Findings {
    pub fn tally(&self) -> Tally {
        let recorded = |id: &String| self.sources.iter().any(|source| source.id.eq_ignore_ascii_case(id));
        let unsourced = self.claims.iter().filter(|claim| !claim.sources.iter().any(recorded));
        Tally {
            sources: self.sources.len(),
            claims: self.claims.len(),
            unsourced: unsourced.map(|claim| claim.text.chars().take(LONGEST_EXCERPT).collect()).collect(),
        }
    }
}
