//! The real program, on real repositories, with shell scripts as agents.
//!
//! A test whose name starts with `case_N` covers the guarantee of that number in `docs/safety.md`.

mod aggregation;
mod approvals;
mod authoring;
mod bad_files;
mod casting;
mod compatibility;
mod conflicts;
mod handovers;
mod hooks;
mod installing;
mod launching;
mod learnings;
mod marketplaces;
mod mcp;
mod migration;
mod monitoring;
mod napping;
mod notifying;
mod onboarding;
mod outcomes;
mod plugins;
mod policy;
mod processes;
mod recovery;
mod remote;
mod routing;
mod runners;
mod serving;
mod signals;
mod skills;
mod snapshots;
mod spending;
mod squads;
mod states;
mod storage;
mod streaming;
mod supervising;
mod support;
mod tasks;
mod upgrading;
mod working;
mod worktrees;
