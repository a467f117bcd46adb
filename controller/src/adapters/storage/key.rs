//! What a key is, for every provider.

use crate::error::{Error, Result};

/// Blob stores allow 1,024 bytes, and their prefix takes some.
const LONGEST: usize = 900;
/// What file systems allow.
const LONGEST_NAME: usize = 255;

/// `key` without empty parts and `.`. The root is then the empty key.
pub fn checked(key: &str) -> Result<String> {
    let names: Vec<_> = key.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let fault = if names.contains(&"..") || (key.starts_with('/') && !names.is_empty()) {
        "leads outside the store"
    } else if key.contains(|letter: char| letter.is_control() || letter == '\\') {
        // Azure reads a backslash as a slash.
        "has a backslash or a control character"
    } else if key.len() > LONGEST || names.iter().any(|name| name.len() > LONGEST_NAME) {
        "is too long"
    } else {
        return Ok(names.join("/"));
    };
    Err(Error::invalid(format!("the key {key:?} {fault}")).with_hint("write a relative path without '..'"))
}

/// The same, for an operation that cannot be done to the root.
pub fn below_root(key: &str) -> Result<String> {
    Some(checked(key)?)
        .filter(|key| !key.is_empty())
        .ok_or_else(|| Error::refused("the store's root is no file, and cannot be moved or deleted"))
}

/// Both keys of a move.
pub fn of_move(from: &str, to: &str) -> Result<(String, String)> {
    let (from, to) = (below_root(from)?, below_root(to)?);
    if to.starts_with(&prefix(&from)) {
        return Err(Error::refused(format!("{from} cannot be moved into itself")));
    }
    Ok((from, to))
}

/// What the keys in `folder` start with.
pub fn prefix(folder: &str) -> String {
    if folder.is_empty() { String::new() } else { format!("{folder}/") }
}

pub fn missing(key: &str) -> Error {
    Error::not_found(format!("the store has no file {key}"))
}

pub fn occupied(key: &str) -> Error {
    Error::refused(format!("the store has a folder {key} already"))
}

pub fn text_of(key: &str, bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| Error::invalid(format!("{key} is not UTF-8 text")))
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_key_is_refused_or_stays_below_the_root(key in r"(\.|\.\.|/|/|\\|a|é|%2e| |\n){0,8}") {
            let path = Path::new(&key);
            let climbs = path.components().any(|part| part == Component::ParentDir)
                || (path.has_root() && path.file_name().is_some());
            prop_assert_eq!(checked(&key).is_err(), climbs || key.contains(['\\', '\n']));
            if let Ok(plain) = checked(&key) {
                prop_assert!(Path::new(&plain).components().all(|part| matches!(part, Component::Normal(_))));
                prop_assert_eq!(checked(&plain).unwrap(), plain);
            }
        }
    }
}
