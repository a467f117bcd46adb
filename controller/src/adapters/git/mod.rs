//! Git. It is changed through the `git` program, so that filters, LFS and hooks behave, and read through git2,
//! which takes no locks.

pub mod base;
pub mod branch_log;
pub mod branches;
#[cfg(any(test, feature = "temporal"))]
pub mod by_products;
pub mod carry;
pub mod changes;
mod checkouts;
pub mod combining;
mod command;
mod commit_graph;
pub mod edits;
pub mod entry;
pub mod exclude;
mod failed_hook;
pub mod fetch;
mod fifos;
mod file_diffs;
pub mod filtering;
pub mod git_crypt;
mod head;
pub mod history;
pub mod hooks;
pub mod included_config;
pub mod leftovers;
mod main_checkout;
pub mod merging;
pub mod patch;
pub mod pointer;
pub mod private;
mod provenance;
mod recent_answers;
pub mod repository;
mod safeguards;
pub mod scratch;
pub mod snapshot;
pub mod stashes;
pub mod status;
pub mod switching;
pub mod team_branch;
pub mod transfer;
mod version;
pub mod worktree;

pub use command::{Git, forget_repository};
pub use repository::Repository;
pub use version::check_version;
