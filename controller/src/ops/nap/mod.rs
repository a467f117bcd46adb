//! `nap`: making what agents read shorter, by moving the old parts to archives.
//!
//! A nap is planned in full and then carried out, so a dry run is the same plan. Each write replaces a whole file, and an
//! archive is written before the file that it relieves. After a kill, the next nap plans what is left.

mod memory;
mod skills;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::{Failure, Federation, Skills, store, supply};
use crate::adapters::lock::Lock;
use crate::adapters::storage::{FileStorage, StorageProvider};
use crate::adapters::workspace::{Workspace, paths};
use crate::error::{Error, Result};
use crate::formats::registry::Team;

/// The folder in `.squad` for whole files that a nap has put away.
pub(super) const ARCHIVE: &str = "archive";
const TOKENS_A_KILOBYTE: u64 = 250;

/// How to nap.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NapOptions {
    /// Empty means the root and every live team.
    pub teams: Vec<String>,
    /// Keep less of a long history, and fold near-duplicates.
    pub deep: bool,
    /// Only say what would be done.
    pub dry_run: bool,
}

/// One thing that a nap does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NapAction {
    /// None for the root.
    pub team: Option<String>,
    /// `compress`, `merge`, `archive` or `fold`.
    pub kind: String,
    /// The file or folder, from the root or the workspace.
    pub path: String,
    /// Where the text goes.
    pub to: String,
    /// What exactly.
    pub detail: String,
    /// How much shorter it makes what agents read. Merging may make that longer.
    pub bytes_saved: i64,
}

/// What a nap did, or in a dry run would do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Nap {
    /// In order.
    pub actions: Vec<NapAction>,
    /// The size of the histories, decisions, logs and skills that it looked at.
    pub bytes_before: u64,
    /// The same afterwards, without the archives.
    pub bytes_after: u64,
    /// The difference.
    pub bytes_saved: i64,
    /// The same at 250 tokens a kilobyte, which is a rough guide.
    pub tokens_saved: i64,
    /// Teams whose agent is at work, and may be writing to those files.
    pub skipped: Vec<String>,
    /// The files and teams that could not be read or written. They hold up no others.
    pub failures: Vec<Failure>,
}

/// One change to a `.squad` folder, by its keys.
enum Step {
    Write(String, String),
    Delete(String),
    Move(String, String),
    /// From the root of the checkout, for a skill that lies outside the store.
    MoveOutside(PathBuf, String),
}

/// The steps of one place, whose `.squad` is `store`.
struct Plan {
    store: Arc<dyn StorageProvider>,
    team: Option<String>,
    deep: bool,
    /// The files that a team has as its branch got them. Tidying those is the root's business, and would fill its diff.
    inherited: HashSet<PathBuf>,
    steps: Vec<Step>,
    /// The places in the archive that it has given out.
    claimed: HashSet<String>,
    nap: Nap,
}

fn shown(key: &str) -> String {
    format!("{}/{key}", store::FOLDER)
}

impl Plan {
    fn note(&mut self, kind: &str, [path, to]: [String; 2], detail: String, bytes_saved: i64) {
        self.nap.actions.push(NapAction { team: self.team.clone(), kind: kind.into(), path, to, detail, bytes_saved });
    }

    /// Whether the file is the place's own to tidy.
    fn owns(&self, key: &str) -> bool {
        !self.inherited.contains(Path::new(&shown(key)))
    }

    fn fail(&mut self, error: Error) {
        self.nap.failures.push(Failure::new(self.team.as_deref().unwrap_or("the root"), error));
    }

    /// A place in the archive for `key` that nothing has yet.
    fn shelve(&mut self, key: &str) -> Result<String> {
        let (mut place, mut number) = (format!("{ARCHIVE}/{key}"), 1);
        while self.claimed.contains(&place) || store::block_on(self.store.exists(&place))? {
            number += 1;
            place = format!("{ARCHIVE}/{key}.{number}");
        }
        self.claimed.insert(place.clone());
        Ok(place)
    }

    fn carry_out(&self, checkout: &Workspace) -> Result<()> {
        store::block_on(async {
            for step in &self.steps {
                match step {
                    Step::Write(key, text) => self.store.write(key, text).await?,
                    Step::Delete(key) => self.store.delete(key).await?,
                    Step::Move(from, to) => self.store.rename(from, to).await?,
                    Step::MoveOutside(from, to) => checkout.rename(from, shown(to).as_ref())?,
                }
            }
            Ok(())
        })
    }
}

impl Federation {
    /// Compresses histories, merges the decision inbox, and archives stale decisions, old logs and superseded skills.
    pub fn nap(&self, options: &NapOptions) -> Result<Nap> {
        let _lock = Lock::wait(&self.layout.knowledge_lock())?;
        let (root_skills, (teams, failures)) = (self.root_skills()?, self.chosen_teams(&options.teams)?);
        let mut total = Nap { failures, ..Nap::default() };
        // The root comes last: it holds what tells the teams that a skill is superseded.
        let places = teams.iter().map(Some).chain(options.teams.is_empty().then_some(None));
        for team in places {
            match self.nap_at(team, &root_skills, options) {
                Ok(nap) => {
                    total.bytes_before += nap.bytes_before;
                    total.actions.extend(nap.actions);
                    total.skipped.extend(nap.skipped);
                    total.failures.extend(nap.failures);
                }
                Err(error) => {
                    total.failures.push(Failure::new(team.map_or("the root", |team| team.name.as_str()), error))
                }
            }
        }
        total.bytes_saved = total.actions.iter().map(|action| action.bytes_saved).sum();
        total.bytes_after = total.bytes_before.saturating_add_signed(-total.bytes_saved);
        total.tokens_saved = total.bytes_saved * TOKENS_A_KILOBYTE as i64 / 1024;
        Ok(total)
    }

    fn inherited_files(&self, team: &Team) -> Result<HashSet<PathBuf>> {
        let Some(fork) = self.fork_of(team) else { return Ok(HashSet::new()) };
        let listed = |command: &[&str]| {
            crate::adapters::git::Git::at(&team.location).args(command).args([&fork, "--", store::FOLDER]).paths()
        };
        let changed: HashSet<_> = listed(&["diff", "-z", "--name-only", "--no-renames"])?.into_iter().collect();
        Ok(listed(&["ls-tree", "-r", "-z", "--name-only"])?
            .into_iter()
            .filter(|path| !changed.contains(path))
            .collect())
    }

    fn nap_at(&self, team: Option<&Team>, root_skills: &Skills, options: &NapOptions) -> Result<Nap> {
        let lock =
            |team: &Team| Ok([self.lock_team(team.name.as_str())?, Lock::wait(&self.layout.memory_lock(&team.name))?]);
        let _locks = team.map(lock).transpose()?;
        let (base, checkout, store, skills): (_, _, Arc<dyn StorageProvider>, _) = match team {
            Some(team)
                if self.live_run(team)?.is_some_and(|run| Some(run.id) != super::current_run(team.name.as_str())) =>
            {
                return Ok(Nap { skipped: vec![team.name.to_string()], ..Nap::default() });
            }
            Some(team) => {
                let (checkout, store) =
                    (self.verify_workspace(team)?.files, FileStorage::new(team.location.join(store::FOLDER)));
                (&*team.location, checkout, Arc::new(store), &self.team_skills(team, root_skills)?)
            }
            None => (
                self.root(),
                crate::adapters::package::write_files(self.root(), &[])?,
                Arc::clone(&self.storage),
                root_skills,
            ),
        };
        let name = team.map(|team| team.name.to_string());
        let mut plan = Plan {
            store,
            team: name,
            deep: options.deep,
            inherited: team.map(|team| self.inherited_files(team)).transpose()?.unwrap_or_default(),
            steps: Vec::new(),
            claimed: Default::default(),
            nap: Nap::default(),
        };
        plan.histories()?;
        for part in [Plan::decisions, Plan::logs] {
            part(&mut plan).unwrap_or_else(|error| plan.fail(error));
        }
        plan.skills(skills, base)?;
        if !options.dry_run && !plan.steps.is_empty() {
            team.map(|_| hide_new_files(&checkout, &plan)).transpose()?;
            plan.carry_out(&checkout)
                .map_err(|error| error.with_hint("its earlier steps are done, and the next nap does the rest"))?;
        }
        Ok(plan.nap)
    }
}

/// What came from files that git does not see must not turn up in the team's diff.
fn hide_new_files(workspace: &Workspace, plan: &Plan) -> Result<()> {
    if !plan.claimed.is_empty() {
        supply::hide_if_new(workspace, shown(ARCHIVE))?;
    }
    let (rules, inbox_is_hidden) = (shown(".gitignore"), workspace.has(format!("{}/.gitignore", paths::DECISIONS)));
    if inbox_is_hidden && !workspace.has(shown(memory::DECISIONS)) && !workspace.has(&rules) {
        workspace.write(rules, format!("/.gitignore\n/{}\n/{}\n", memory::DECISIONS, memory::OLD_DECISIONS))?;
    }
    Ok(())
}
