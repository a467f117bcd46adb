//! Write a metasquad archetype's component in plain Rust.
//!
//! A check of one team has three steps, each a trait: [`MonitorCollector`] gathers facts,
//! [`TriageAnalyzer`] turns them into issues, and [`RecoveryEngine`] proposes actions. Every
//! method has a default, and the [`shared`] rules apply unless you replace them.
//!
//! ```
//! use metasquad_archetype_sdk::prelude::*;
//!
//! struct Docs;
//!
//! impl MonitorCollector for Docs {
//!     type Custom = ();
//! }
//!
//! impl TriageAnalyzer for Docs {
//!     fn diagnose(team: &Team, data: &StatusData<()>) -> Result<Vec<Issue>> {
//!         let mut issues = Vec::new();
//!         if data.status.is("reviewing") && team.stat("GUIDE.md")?.is_none() {
//!             issues.push(Issue::high("no-guide", "There is no GUIDE.md to review"));
//!         }
//!         Ok(issues)
//!     }
//! }
//!
//! impl RecoveryEngine for Docs {
//!     fn remedy(team: &Team, issue: &Issue) -> Result<Vec<Action>> {
//!         Ok(match issue.code.as_str() {
//!             "no-guide" => shared::instruct(team, issue, "Write GUIDE.md first."),
//!             _ => shared::remedy(team, issue),
//!         })
//!     }
//! }
//!
//! export_archetype!(Docs);
//!
//! // The same code runs natively, against a fake team.
//! use metasquad_archetype_sdk::testing::FakeTeam;
//! let outcome = FakeTeam::new().state("reviewing").check::<Docs>()?;
//! assert_eq!(outcome.codes(), ["no-guide"]);
//! assert_eq!(outcome.action_kinds(), ["send-directive", "relaunch"]);
//! # Ok::<(), Error>(())
//! ```
//!
//! A component has no clock, network, environment or write access. [`Team`] is all that it sees.

#![deny(missing_docs)]

mod action;
mod broken_files;
mod change;
mod check;
mod error;
mod facts;
#[cfg(target_arch = "wasm32")]
mod guest;
mod issue;
pub mod log;
mod names;
pub mod shared;
mod status_data;
mod team;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod time;
mod traits;

pub use action::{Action, ActionKind};
pub use broken_files::BrokenFiles;
pub use change::{
    ChangedFile, Claim, CommandResult, Commit, FileChange, FileDiff, LandingState, PullRequest, Task, Verification,
};
pub use error::{Error, Result};
pub use facts::{Conflict, FileInfo, GitFacts, Learning, Mailbox, Phase, Run, RunState, Signal, Status, Violation};
pub use issue::{Issue, Severity};
pub use names::same_name;
pub use status_data::StatusData;
pub use team::Team;
pub use time::{Minutes, Timestamp, describe_duration};
pub use traits::{MonitorCollector, RecoveryEngine, TriageAnalyzer};

/// It starts with the heap that `metasquad archetype build` reserves. The standard allocator grows the memory instead,
/// which the host must then map and unmap for every check.
#[cfg(all(target_arch = "wasm32", feature = "allocator"))]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

// Both sides have the same methods. Choosing at compile time, not through a trait object, lets
// the linker drop every host call that an archetype never makes.
#[cfg(target_arch = "wasm32")]
use guest::host;
#[cfg(not(target_arch = "wasm32"))]
use testing::host;

/// What nearly every archetype needs, for one glob import.
pub mod prelude {
    pub use crate::{
        Action, BrokenFiles, Error, Issue, Minutes, MonitorCollector, Phase, RecoveryEngine, Result, Severity,
        StatusData, Team, TriageAnalyzer, describe_duration, export_archetype, log, same_name, shared,
    };
}

/// Makes a type that implements the three traits the crate's component.
///
/// Call it once, in a crate of type `cdylib`. A native build exports nothing.
///
/// ```
/// use metasquad_archetype_sdk::prelude::*;
///
/// struct SharedRulesOnly;
///
/// impl MonitorCollector for SharedRulesOnly {
///     type Custom = ();
/// }
/// impl TriageAnalyzer for SharedRulesOnly {}
/// impl RecoveryEngine for SharedRulesOnly {}
///
/// export_archetype!(SharedRulesOnly);
/// ```
#[macro_export]
macro_rules! export_archetype {
    ($archetype:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type ExportedArchetype = $crate::__private::Exports<$archetype>;
            $crate::__private::bindings::export_bindings!(
                ExportedArchetype with_types_in $crate::__private::bindings
            );
        };

        // Natively, this is what checks the traits and keeps the author's code in use.
        const _: fn() = $crate::__private::require_traits::<$archetype>;
    };
}

#[doc(hidden)]
pub mod __private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::guest::{Exports, bindings};

    pub fn require_traits<A: crate::TriageAnalyzer + crate::RecoveryEngine>() {}
}
