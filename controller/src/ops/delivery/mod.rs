//! What teams have produced: their changes, conflicts and deliverables, and verifying and landing their work.

mod aggregate;
mod branch;
mod branch_comparer;
mod branch_moves;
mod change;
mod change_facts;
mod change_index;
mod changes;
mod checkout;
mod claims;
mod conflicts;
mod deliverable;
mod diff;
mod folders;
mod forge;
mod land;
mod moved_branches;
mod review;
mod rewritten;
mod seen;
mod sync;
mod unlanded;
mod verify;

use std::path::Path;
use std::sync::Arc;

pub use self::aggregate::{AggregateOptions, Aggregation, Gathered};
pub(crate) use self::branch_comparer::BranchComparer;
pub use self::branch_comparer::Conflict;
pub(crate) use self::branch_moves::KnownBranches;
pub(crate) use self::change::Change;
pub use self::changes::{ChangedFile, ChangedFiles};
pub use self::conflicts::Conflicts;
pub use self::deliverable::GatheredFrom;
pub use self::diff::{ChangeDiff, DiffCommit, DiffOptions};
pub(crate) use self::forge::LandingStep;
pub use self::forge::OpenPullRequest;
pub use self::land::LandOptions;
pub(crate) use self::review::Brought;
use self::review::ReviewCache;
pub use self::review::{DiffPage, FileLines, VerificationLog};
pub(crate) use self::sync::{BaseMerge, BaseTip};
pub use self::verify::VerifiedChange;
use crate::adapters::cancellation::Cancellation;
use crate::adapters::disk_cache::DiskCache;
use crate::adapters::files::MEGABYTE;
use crate::adapters::git::Repository;
use crate::adapters::git::edits::Edits;
use crate::adapters::git::history::Tip;
use crate::adapters::journal::Journal;
use crate::formats::config::Config;
use crate::ops::archetypes::{ArchetypeOps, Catalog};
use crate::ops::common::{ForgeLink, Layout, Progress, Recent, Resources};
use crate::ops::storage::Store;
use crate::ops::team::TeamOps;

/// Enough for about 15,000 small edits.
const CHANGED_LINES_BYTES: u64 = MEGABYTE;
/// Enough for about 100,000 clean merges.
const TRIAL_MERGES_BYTES: u64 = 4 * MEGABYTE;
/// Teams that are onboarded together share their fork.
const KEPT_BASE_CHANGES: usize = 16;

/// Looks at what teams have produced: lists their changed files, predicts merge conflicts between their branches,
/// verifies and lands their commits, and gathers their deliverables into the store.
#[derive(Clone)]
pub(crate) struct DeliveryOps {
    repository: Arc<Repository>,
    config: Arc<Config>,
    layout: Arc<Layout>,
    journal: Arc<Journal>,
    progress: Progress,
    cancellation: Cancellation,
    forge_link: ForgeLink,
    store: Arc<Store>,
    catalog: Arc<Catalog>,
    teams: Arc<TeamOps>,
    reviews: Arc<ReviewCache>,
    /// What a base has changed since a fork, by those two commits.
    base_changes: Arc<Recent<(Tip, Tip), Arc<Edits>>>,
    changed_lines: Arc<DiskCache>,
    trial_merges: Arc<DiskCache>,
}

impl DeliveryOps {
    pub fn new(
        resources: &Resources,
        store: &Arc<Store>,
        archetypes: &Arc<ArchetypeOps>,
        teams: &Arc<TeamOps>,
    ) -> Self {
        Self {
            repository: Arc::clone(&resources.repository),
            config: Arc::clone(&resources.config),
            layout: Arc::clone(&resources.layout),
            journal: Arc::clone(&resources.journal),
            progress: resources.progress.clone(),
            cancellation: resources.cancellation.clone(),
            forge_link: resources.forge_link.clone(),
            store: Arc::clone(store),
            catalog: Arc::clone(&archetypes.catalog),
            teams: Arc::clone(teams),
            reviews: Arc::default(),
            base_changes: Arc::new(Recent::new(KEPT_BASE_CHANGES)),
            changed_lines: Arc::new(DiskCache::new(resources.layout.changed_lines(), CHANGED_LINES_BYTES)),
            trial_merges: Arc::new(DiskCache::new(resources.layout.trial_merges(), TRIAL_MERGES_BYTES)),
        }
    }

    /// The main checkout.
    fn root(&self) -> &Path {
        &self.repository.root
    }
}
