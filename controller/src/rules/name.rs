//! Names of teams and archetypes, which become paths and branch names.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_LENGTH: usize = 64;
pub(crate) const ARCHETYPE_PREFIX: &str = "squad-archetype-";

/// A team's name, known to be safe as a folder, a branch and a command-line argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TeamName(String);

impl TeamName {
    /// Checks `name`.
    pub fn new(name: impl Into<String>) -> Result<Self> {
        let name = name.into();
        check_name("team", &name)?;
        Ok(Self(name))
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for TeamName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::new(name)
    }
}

impl std::fmt::Display for TeamName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Refuses a name that could not serve as one path segment and one part of a git ref.
pub(crate) fn check_name(of: &str, name: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.');
    let safe = name.len() <= MAX_LENGTH
        && name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.chars().all(allowed)
        && !name.contains("..")
        && !name.ends_with('.')
        && !name.ends_with(".lock");
    if safe {
        return Ok(());
    }
    Err(Error::refused(format!("{name:?} is not a usable {of} name")).with_hint(format!(
        "use up to {MAX_LENGTH} ASCII letters, digits, '-', '_' and single dots; start with a letter or digit, \
         and do not end in '.' or '.lock'"
    )))
}

/// `coding` for both `coding` and `squad-archetype-coding`.
pub(crate) fn short_archetype_name(name: &str) -> &str {
    name.strip_prefix(ARCHETYPE_PREFIX).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn refuses_names_that_are_unsafe_as_a_path_or_branch() {
        let long = "a".repeat(65);
        for name in
            ["", ".", "..", "../x", "a/b", "a b", "-rf", ".git", "a..b", "a.", "a.lock", "a@{1}", "é", "a\n", &long]
        {
            assert!(TeamName::new(name).is_err(), "{name:?}");
        }
        for name in ["a", "Auth-expert", "team_2", "v1.2"] {
            assert!(TeamName::new(name).is_ok(), "{name:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_accepted_name_is_a_valid_branch(name in "[a-c.\\-_/@{~ ]{0,6}(\\.lock)?") {
            if TeamName::new(name.as_str()).is_ok() {
                let branch = format!("refs/heads/squad/{name}");
                prop_assert!(git2::Reference::is_valid_name(&branch));
                prop_assert_eq!(std::path::Path::new(&name).components().count(), 1);
            }
        }
    }
}
