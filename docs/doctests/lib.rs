//! Runs the Rust code in the docs, with only the dependencies that an author has.

#[cfg(doctest)]
#[doc = include_str!("../authoring.md")]
struct AuthoringGuide;
