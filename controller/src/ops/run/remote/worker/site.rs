//! A team's worktree on a worker: setting it up from a checkpoint, pushing the next ones, and putting it away.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Machine, side_work};
use crate::adapters::files::{self, MEGABYTE};
use crate::adapters::git::carry;
use crate::adapters::git::transfer::Remote;
use crate::adapters::git::worktree::{self, Worktree};
use crate::adapters::git::{Repository, exclude};
use crate::adapters::lock::Lock;
use crate::adapters::process::Family;
use crate::adapters::workspace::paths;
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::ops::layout::RunFiles;
use crate::ops::run::attempt::Attempt;
use crate::ops::run::remote::checkpoint::{Cargo, Checkpoint, Note, Refs, Side, is_secret};
use crate::ops::run::remote::messages::{self, Assignment, Offer, Progress};
use crate::rules::name::TeamName;

const SITES: &str = "teams";
const RECORD: &str = "site.json";
const REMOTE: &str = "origin";

/// Saved once the worktree is whole, so that the next worker in this folder can put it away.
#[derive(Serialize, Deserialize)]
struct Record {
    team: TeamName,
    stint: String,
    branch: String,
    repository: Repository,
    cargo: Cargo,
}

pub struct Site {
    /// The same for each of a team's stints, since agents find their conversations by their folder.
    folder: PathBuf,
    workspace: PathBuf,
    record: Record,
    /// The last that was pushed.
    pub checkpoint: Checkpoint,
    /// For the next one.
    note: Note,
    /// The tree or commit that home's next offer is a change to.
    shared: String,
    published: Option<String>,
}

fn repository_name(url: &str) -> String {
    digest::of([url])[..12].to_owned()
}

/// Waits until any earlier stint of the team has left.
pub fn claim(machine: &Machine, team: &TeamName, url: &str) -> Result<(PathBuf, Lock)> {
    let name = format!("{team}-{}", repository_name(url));
    Ok((machine.folder.join(SITES).join(&name), Lock::wait(&machine.folder.join("locks").join(name))?))
}

/// Puts away what the last worker in this folder left behind. What cannot be is tried again with the team's next run.
pub fn sweep(machine: &Machine) -> Result<()> {
    let sites = machine.folder.join(SITES);
    for entry in files::if_present(sites.read_dir()).at("read", &sites)?.into_iter().flatten().flatten() {
        if let Err(error) = clear(machine, &entry.path()) {
            tracing::warn!("{} stays for now: {error}", entry.path().display());
        }
    }
    Ok(())
}

fn clear(machine: &Machine, folder: &Path) -> Result<()> {
    let Some(saved) = files::read(&folder.join(RECORD), MEGABYTE)? else { return files::remove_folder(folder) };
    let record: Record = serde_json::from_slice(&saved).at("read", folder.join(RECORD))?;
    let checkpoint = Checkpoint::find(&record.repository, &Refs(record.team.as_str()).work())?;
    Site::at(folder, record, checkpoint.ok_or_else(|| Error::failed("its last checkpoint is gone"))?).put_away(machine)
}

impl Site {
    fn at(folder: &Path, record: Record, checkpoint: Checkpoint) -> Self {
        let (note, shared) = (checkpoint.note.clone(), checkpoint.tree.clone());
        Self {
            folder: folder.to_owned(),
            workspace: folder.join("workspace"),
            record,
            checkpoint,
            note,
            shared,
            published: None,
        }
    }

    pub fn open(
        machine: &Machine,
        (folder, claim): (&Path, &Lock),
        team: TeamName,
        stint: &str,
        assignment: &Assignment,
    ) -> Result<Self> {
        clear(machine, folder).map_err(|error| error.about(format!("an earlier run left {}", folder.display())))?;
        let bare = machine.folder.join(format!("repositories/{}.git", repository_name(&assignment.url)));
        let (lock, refs) = (Lock::wait(&bare.with_extension("lock"))?, Refs(team.as_str()));
        let shared = Repository::bare(&bare)?;
        let remote = Remote { repository: &shared, name: REMOTE };
        remote.point_to(&assignment.url)?;
        remote.fetch(&refs.prefix(), &refs.fetched())?;
        let checkpoint =
            Checkpoint::find(&shared, &refs.fetched_work())?.filter(|found| found.commit == assignment.checkpoint);
        let checkpoint =
            checkpoint.ok_or_else(|| Error::failed("the git remote does not have the checkpoint to start from"))?;
        drop(lock);
        let repository = shared.borrower(&folder.join("repository.git"))?;
        Remote { repository: &repository, name: REMOTE }.point_to(&assignment.url)?;
        repository.set_ref(&refs.work(), &checkpoint.commit)?;
        exclude::ensure(&repository, &assignment.excluded)?;
        let (branch, cargo) = (assignment.branch.clone(), assignment.cargo.clone());
        let site = Self::at(folder, Record { team, stint: stint.to_owned(), branch, repository, cargo }, checkpoint);
        let Record { repository, branch, .. } = &site.record;
        if let Some((name, tip)) = assignment.base_branch.as_ref().zip(site.note.base.as_ref()) {
            repository.offer_branch(name, tip)?;
        }
        repository.set_ref(&format!("refs/heads/{branch}"), &site.note.head)?;
        worktree::register(repository, &site.workspace, branch, None, claim.share()?)?;
        site.fill().map(|()| site)
    }

    fn fill(&self) -> Result<()> {
        let git = || crate::adapters::git::Git::at(&self.workspace);
        git().args(["read-tree", "--reset", "-u", "--no-recurse-submodules", &self.checkpoint.tree]).run()?;
        self.side().stage(&self.note.staged)?;
        exclude::overlook_tracked(&self.workspace, &paths::personal())?;
        self.side().restore_mailboxes()?;
        let spool = self.files().spool().0;
        std::fs::create_dir_all(&spool).at("create", &spool)?;
        files::write(&self.folder.join(RECORD), serde_json::json!(self.record).to_string())
    }

    pub fn side(&self) -> Side<'_> {
        let Record { repository, branch, cargo, .. } = &self.record;
        Side { repository, folder: &self.workspace, branch, cargo }
    }

    pub fn files(&self) -> RunFiles {
        RunFiles(self.folder.join("run"))
    }

    fn refs(&self) -> Refs<'_> {
        Refs(self.record.team.as_str())
    }

    fn remote(&self) -> Remote<'_> {
        Remote { repository: &self.record.repository, name: REMOTE }
    }

    pub fn worktree(&self) -> Result<Worktree> {
        Worktree::inspect(&self.record.repository, &self.workspace)
    }

    /// Pushes the files if they have changed. Returns false if the run is no longer this stint's.
    pub fn push(&mut self, ending: Option<(Attempt, Progress)>) -> Result<bool> {
        let (worktree, repository) = (self.worktree()?, &self.record.repository);
        let taken = self.side().take(&worktree, &[&self.shared])?;
        if ending.is_none() && taken.is_as_in(&self.checkpoint) && self.note.seen == self.checkpoint.note.seen {
            return Ok(true);
        }
        let next =
            Checkpoint::write(repository, &taken.capture.tree, taken.describe(Note { ending, ..self.note.clone() }))?;
        let mut expected = self.checkpoint.commit.clone();
        while !self.remote().swap(&self.refs().work(), Some(&expected), &next.commit)? {
            // An earlier push of ours may have landed although we heard that it had failed.
            self.remote().fetch(&self.refs().prefix(), &self.refs().fetched())?;
            match Checkpoint::find(repository, &self.refs().fetched_work())? {
                Some(found) if found.note.holder == self.note.holder && found.commit != expected => {
                    expected = found.commit
                }
                _ => return Ok(false),
            }
        }
        repository.set_ref(&self.refs().work(), &next.commit)?;
        (self.shared, self.checkpoint) = (next.tree.clone(), next);
        Ok(true)
    }

    /// Puts the commits where people look for them. The checkpoints have them even if this fails.
    pub fn publish(&mut self) -> Result<()> {
        let head = &self.checkpoint.note.head;
        if self.published.replace(head.clone()).as_ref() == Some(head) {
            return Ok(());
        }
        self.remote().advance(&self.record.branch, head)
    }

    /// Pushes the commits that no checkpoint holds. Returns a sentence that says where they are, if there are any.
    pub fn push_side_work(&self) -> Result<Option<String>> {
        let (refs, stint) = (self.refs(), &self.record.stint);
        let worktree = self.worktree()?;
        let note = Note { head: self.side().head(&worktree)?, ..self.note.clone() };
        let names = side_work::push(&self.remote(), &worktree, &note, &refs.side(stint))?;
        let place = refs.fetched_side(stint);
        Ok((!names.is_empty()).then(|| format!("work off the team's branch is under {place}: {}", names.join(", "))))
    }

    /// Takes in what has changed at home, except where the agent has changed the same file.
    pub fn accept(&mut self, offer: &Offer) -> Result<()> {
        if offer.on != self.checkpoint.commit || self.note.seen.as_ref() == Some(&offer.commit) {
            return Ok(());
        }
        self.remote().fetch(&self.refs().prefix(), &self.refs().fetched())?;
        let (worktree, repository) = (self.worktree()?, &self.record.repository);
        let mut capture = self.side().take(&worktree, &[&self.shared, &offer.commit])?.capture;
        let ours = carry::changes(repository, &self.shared, &capture.tree)?;
        let mut offered = carry::changes(repository, &self.shared, &offer.commit)?;
        let clashes = offered.extract_if(.., |path, change| carry::clashes(path, change, &ours)).count();
        capture.apply(&offered)?;
        self.note.overruled += clashes as u64;
        (self.note.seen, self.shared) = (Some(offer.commit.clone()), offer.commit.clone());
        self.side().restore_mailboxes()
    }

    /// Removes the worktree, once all that is in it is on the git remote or in `kept`.
    pub fn put_away(self, machine: &Machine) -> Result<()> {
        let Record { team, stint, repository, cargo, .. } = &self.record;
        Family::marked(stint).end(Duration::from_secs(5))?;
        let kept = machine.folder.join("kept").join(team.as_str()).join(stint);
        if self.workspace.exists() {
            let worktree = self.worktree()?;
            let taken = self.side().take(&worktree, &[&self.shared])?;
            let is_known = carry::changes(repository, &self.shared, &taken.capture.tree)?.is_empty();
            if !is_known || (&taken.head, &taken.staged) != (&self.checkpoint.note.head, &self.checkpoint.note.staged) {
                let late = Checkpoint::write(repository, &taken.capture.tree, taken.describe(Note::default()))?;
                self.remote().set(&self.refs().late(stint), Some(&late.commit))?;
                tracing::info!("{team}: pushed what came after its last checkpoint, to become a snapshot");
            }
            self.push_side_work()?;
            let stays_behind = |path: &&PathBuf| {
                !cargo.carried.iter().any(|root| path.starts_with(root))
                    && !cargo.caches.iter().any(|cache| path.ends_with(cache))
            };
            let left = |root: &String| carry::left_under(&self.workspace, root, is_secret);
            let left: Vec<_> = cargo.carried.iter().flat_map(left).collect();
            for path in taken.capture.ignored.iter().chain(&taken.capture.unseen).filter(stays_behind).chain(&left) {
                keep(&self.workspace.join(path), &kept.join("workspace").join(path))?;
            }
        }
        let is_cut = |log: &PathBuf| log.metadata().is_ok_and(|found| found.len() > messages::LOG_LIMIT);
        for log in messages::logs_of(&self.files()).into_iter().filter(is_cut) {
            keep(&log, &kept.join(log.file_name().unwrap_or_default()))?;
        }
        if kept.exists() {
            tracing::info!("{team}: what does not travel is kept in {}", kept.display());
        }
        std::fs::remove_file(self.folder.join(RECORD)).at("remove", self.folder.join(RECORD))?;
        files::remove_folder(&self.folder)
    }
}

/// Git lists a folder of ignored files and those files too, so `from` may have moved already.
fn keep(from: &Path, to: &Path) -> Result<()> {
    if from.symlink_metadata().is_ok() { files::move_folder(from, to) } else { Ok(()) }
}
