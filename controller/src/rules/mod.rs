//! Decisions that need no I/O.

pub mod diagram;
pub mod finding;
pub mod lifecycle;
pub mod name;
pub(crate) mod prompt;
pub mod states;
