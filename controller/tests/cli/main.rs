//! The real program, on real repositories, with shell scripts as agents.
//!
//! A test whose name starts with `case_N` covers the guarantee of that number in `docs/safety.md`.

mod aggregation;
mod authoring;
mod bad_files;
mod compatibility;
mod conflicts;
mod hooks;
mod installing;
mod launching;
mod migration;
mod monitoring;
mod onboarding;
mod plugins;
mod processes;
mod recovery;
mod signals;
mod snapshots;
mod states;
mod support;
mod upgrading;
mod worktrees;
