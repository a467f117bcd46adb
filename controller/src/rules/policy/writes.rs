//! Which paths may be written.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::error::{Error, Result};

/// Globs in which only `*`, `**` and `?` are special. An absolute one matches paths outside the workspace.
pub struct AllowedPaths {
    inside: GlobSet,
    outside: GlobSet,
}

impl AllowedPaths {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let glob = |pattern: &String| {
            let pattern = pattern.replace('\\', "/");
            let whole_folder = if pattern.ends_with('/') { "**" } else { "" };
            let escape =
                |letter: char| matches!(letter, '[' | ']' | '{' | '}').then_some('\\').into_iter().chain([letter]);
            let escaped: String = pattern.trim_start_matches("./").chars().flat_map(escape).collect();
            GlobBuilder::new(&(escaped + whole_folder)).literal_separator(true).backslash_escape(true).build()
        };
        let set = |absolute: bool| {
            let globs = patterns.iter().filter(|pattern| pattern.starts_with('/') == absolute).map(glob);
            globs
                .collect::<Result<Vec<_>, _>>()
                .and_then(GlobSet::new)
                .map_err(|cause| Error::invalid(cause).about("policy.allowedWritePaths"))
        };
        Ok(Self { inside: set(false)?, outside: set(true)? })
    }

    /// `path` is normalised: relative if it is in the workspace, and otherwise absolute.
    pub fn allows(&self, path: &Path) -> bool {
        if path.is_absolute() { &self.outside } else { &self.inside }.is_match(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stars_and_question_marks_are_special() {
        for (pattern, path, allowed) in [
            ("src/**/*.ts", "src/a.ts", true),
            ("c++/**", "c++/a", true),
            ("app/[id]/*", "app/[id]/a", true),
            ("app/[id]/*", "app/i/a", false),
            ("{a,b}", "a", false),
            ("./docs/", "docs/a/b", true),
            ("**", "/elsewhere/a", false),
            ("/scratch/**", "/scratch/a", true),
        ] {
            assert_eq!(
                AllowedPaths::new(&[pattern.into()]).unwrap().allows(path.as_ref()),
                allowed,
                "{pattern} {path}"
            );
        }
    }
}
