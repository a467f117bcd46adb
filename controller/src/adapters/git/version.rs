//! Which git works.

use crate::error::{Error, Result};

/// `git worktree list -z` came with it.
const OLDEST: (u32, u32) = (2, 36);

/// Refuses a version such as `2.34.1`. One that cannot be read may well be new enough.
pub fn check_version(version: &str) -> Result<()> {
    let mut numbers = version.split(['.', ' ']).map_while(|part| part.parse::<u32>().ok());
    if numbers.next().zip(numbers.next()).is_some_and(|found| found < OLDEST) {
        let too_old = Error::refused(format!("git {version} is too old to retire or restore a team"));
        return Err(too_old.with_hint(format!("install git {}.{} or later", OLDEST.0, OLDEST.1)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_as_numbers_in_every_vendors_spelling() {
        let versions = ["1.99.0", "2.9.5", "2.35.8", "2.36.0", "2.39.5 (Apple Git-154)", "2.100.0.windows.1", "3.0"];
        let works = versions.map(|version| super::check_version(version).is_ok());
        assert_eq!(works, [false, false, false, true, true, true, true]);
    }
}
