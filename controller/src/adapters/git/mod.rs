//! Git. It is changed through the `git` program, so that filters, LFS and hooks behave, and read through git2,
//! which takes no locks.

pub mod carry;
mod command;
pub mod entry;
pub mod exclude;
pub mod fetch;
pub mod history;
pub mod leftovers;
pub mod repository;
pub mod snapshot;
pub mod transfer;
pub mod worktree;

pub use command::{Git, forget_repository};
pub use repository::Repository;
