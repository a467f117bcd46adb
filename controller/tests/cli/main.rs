//! The real program, on real repositories, with shell scripts as agents.
//!
//! A test whose name starts with `case_N` covers that case of `docs/failure-cases.md`.

mod bad_files;
mod conflicts;
mod hooks;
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
mod worktrees;
