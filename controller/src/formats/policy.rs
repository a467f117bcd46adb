//! The setting `policy`.

use serde::{Deserialize, Serialize};

/// What agents may do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicySettings {
    /// Globs. None allows every path, and an empty list none.
    pub allowed_write_paths: Option<Vec<String>>,
    /// Each a program with the subcommand and flags that make it forbidden.
    pub blocked_commands: Vec<String>,
    /// How many questions one conversation may put to the operator.
    pub max_ask_user_per_session: Option<u64>,
    /// Whether recorded lockouts apply.
    pub reviewer_lockout: bool,
    /// Whether personal data and secrets are taken out of tools' results.
    pub scrub_pii: bool,
    /// The operator's own, which run after the built-in ones.
    pub hooks: Vec<CommandHook>,
}

/// A hook made of shell commands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandHook {
    /// What a block by it is credited to.
    pub name: String,
    /// Gets each call on stdin, and blocks it by failing.
    pub before: Option<String>,
    /// Gets each call with its result, and may print `{"result": ...}` to replace that.
    pub after: Option<String>,
}

impl Default for PolicySettings {
    fn default() -> Self {
        Self {
            allowed_write_paths: None,
            blocked_commands: ["rm -rf", "git push --force", "git rebase", "git reset --hard"]
                .map(str::to_owned)
                .into(),
            max_ask_user_per_session: None,
            reviewer_lockout: false,
            scrub_pii: false,
            hooks: Vec::new(),
        }
    }
}
