//! The archetypes of a federation: listing, installing, upgrading and removing them.

mod install;
mod list;
mod source;
mod upgrade;

pub(super) use self::install::some_of;
pub use self::install::{Consent, Installation, Removal};
pub use self::list::{ArchetypeInfo, StateInfo};
pub use self::source::ArchetypeSource;
pub use self::upgrade::TeamUpgrade;
use super::Federation;
use crate::adapters::package::Shelf;
use crate::error::Result;
use crate::formats::registry::Team;
use crate::rules::name::short_archetype_name;

impl Federation {
    pub(super) fn shelf(&self) -> Shelf {
        Shelf::at(self.layout.installed_archetypes())
    }

    /// The teams of this archetype that are not retired.
    fn teams_of(&self, archetype: &str) -> Result<Vec<Team>> {
        let short = short_archetype_name(archetype);
        let roster = self.roster()?;
        Ok(roster
            .live()
            .filter(|team| short_archetype_name(&team.archetype).eq_ignore_ascii_case(short))
            .cloned()
            .collect())
    }
}
