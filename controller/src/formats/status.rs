//! `status.json`: what a team says of itself.

use serde_json::Value;

use super::schema::{Schema, schema};
use crate::error::Result;
use crate::value::text_of;

static SCHEMA: Schema = schema!("status");

/// A team's own account of where it stands. The lifecycle has not checked it yet.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The state, in the writer's spelling.
    pub state: String,
    /// What the team is doing.
    pub step: Option<String>,
    /// From 0 to 100.
    pub progress_pct: Option<u8>,
    /// What went wrong.
    pub error: Option<String>,
    /// The agent at work.
    pub agent_active: Option<String>,
    /// The whole file, so that a rewrite keeps the keys that we do not know.
    pub(crate) document: Value,
}

impl Status {
    /// Reads a status file's bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let document = SCHEMA.parse(bytes)?;
        let percent = |text: String| text.trim_matches([' ', '%']).parse::<f64>().ok();
        Ok(Self {
            state: text_of(&document, &["state"]).unwrap_or_default(),
            step: text_of(&document, &["step"]),
            progress_pct: text_of(&document, &["progress_pct"]).and_then(percent).map(|percent| percent.round() as u8),
            error: text_of(&document, &["error"]),
            agent_active: text_of(&document, &["agent_active"]),
            document,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_a_status_as_agents_save_it() {
        let status = Status::parse(
            "\u{feff}\r\n{\"State\": \"Testing\", \"step\": 3,\r\n\"progressPct\": \"39.6%\", \"x\": 1}".as_bytes(),
        )
        .unwrap();
        assert_eq!(
            (status.state.as_str(), status.step.as_deref(), status.progress_pct),
            ("Testing", Some("3"), Some(40))
        );
    }

    #[test]
    fn an_error_gives_the_path_and_the_fix() {
        let error = Status::parse(br#"{"state": "a", "progress_pct": 140}"#).unwrap_err();
        assert!(error.to_string().starts_with("$.progress_pct: 140 "), "{error}");
        assert_eq!(error.hint(), Some("write a number from 0 to 100"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_survives_and_no_torn_file_parses(step in "\\PC*[a-z]", percent in 0..=100u8, cut in 0.0..1.0) {
            let text = serde_json::json!({"state": "a", "step": step, "progress_pct": percent}).to_string();
            let status = Status::parse(text.as_bytes()).unwrap();
            prop_assert_eq!((status.step, status.progress_pct), (Some(step), Some(percent)));
            prop_assert!(Status::parse(&text.as_bytes()[..(text.len() as f64 * cut) as usize]).is_err());
        }
    }
}
