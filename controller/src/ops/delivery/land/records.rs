//! Keeping the journal's record of the queue in step with git.
//!
//! A landing's commit is journalled before the base moves to it. After a kill, the base then tells whether it landed.

use jiff::Timestamp;

use super::{Entry, Request};
use crate::adapters::git::history::History;
use crate::adapters::git::transfer::Remote;
use crate::adapters::journal::{Actor, EventKind, Tables};
use crate::adapters::lock::Lock;
use crate::error::{Error, Result};
use crate::formats::registry::Team;
use crate::ops::delivery::change::is_part_of;
use crate::ops::delivery::{Change, DeliveryOps};
use crate::rules::forge::pull_request::TrackedPullRequest;
use crate::rules::ids::TaskId;
use crate::rules::landing::{Landing, LandingResult};
use crate::value::{short_commit, shorten, single_line};

const MAX_REASON_CHARS: usize = 1500;

impl Entry {
    pub(super) fn new(change: Change, undo: Option<Landing>) -> Self {
        let landing = Landing { reverts: undo.as_ref().map(|landed| landed.id), ..change.queued_landing() };
        Self { change, undo, landing }
    }
}

/// Gives `landing` its result. Only a landed one keeps its commit.
pub(super) fn conclude(landing: &mut Landing, result: LandingResult, reason: Option<&str>) {
    landing.result = result;
    landing.reason = reason.map(|reason| shorten(&single_line(reason), MAX_REASON_CHARS));
    landing.at = Timestamp::now();
    if result != LandingResult::Landed {
        landing.commit = None;
    }
}

impl DeliveryOps {
    /// Journals that the forge has merged a pull request as `commit`. It is followed up like any other landing.
    pub(in crate::ops::delivery) fn record_merge(
        &self,
        tables: &Tables<'_>,
        team: &Team,
        tracked: &TrackedPullRequest,
        commit: &str,
    ) -> Result<()> {
        let (title, base) = (tracked.title.clone(), tracked.facts.base.clone());
        let change = Change::new(team.clone(), tracked.task.map(TaskId), title, base, tracked.tip.clone());
        let mut landing = Landing {
            result: LandingResult::Landed,
            commit: Some(commit.to_owned()),
            pull_request: Some(tracked.facts.url.clone()),
            ..change.queued_landing()
        };
        tables.add_landing(team, &mut landing)?;
        record_result(tables, team, &landing, Actor::Controller)
    }

    /// Journals that a person has sent a change back. The caller tells its author.
    pub fn record_send_back(&self, tables: &Tables<'_>, team: &Team, landing: &mut Landing) -> Result<()> {
        landing.at = Timestamp::now();
        tables.add_landing(team, landing)?;
        tables.mark_followed_up(landing)?;
        record_result(tables, team, landing, Actor::Operator)
    }

    /// Up to `limit` of the landings that have a result, after the newest `skipped`. Newest first.
    pub fn landing_history(&self, skipped: usize, limit: usize) -> Result<Vec<Landing>> {
        self.journal.read(|tables| tables.settled_landings(skipped, limit))
    }

    /// The changes that are being merged and verified now, in their order.
    pub fn queued_landings(&self) -> Result<Vec<Landing>> {
        self.settle_interrupted_if_idle()?;
        self.landings_without_result()
    }

    fn landings_without_result(&self) -> Result<Vec<Landing>> {
        let mut open = self.journal.read(|tables| tables.open_landings())?;
        open.retain(|landing| landing.result == LandingResult::Queued);
        Ok(open)
    }

    /// The queue and its history, newest first.
    pub fn landings(&self, limit: u32) -> Result<Vec<Landing>> {
        self.settle_interrupted_if_idle()?;
        self.journal.read(|tables| tables.latest_landings(limit))
    }

    /// The landings that have a result of which their team or task has not been told. Oldest first.
    pub fn landings_to_follow_up(&self) -> Result<Vec<Landing>> {
        self.settle_interrupted_if_idle()?;
        let mut open = self.journal.read(|tables| tables.open_landings())?;
        open.retain(|landing| landing.result != LandingResult::Queued);
        Ok(open)
    }

    /// Gives the landings of a killed process their result. Does nothing while a landing is under way.
    pub(in crate::ops::delivery) fn settle_interrupted_if_idle(&self) -> Result<()> {
        let Some(_lock) = Lock::attempt(&self.layout.landing_lock())? else { return Ok(()) };
        self.settle_interrupted_landings()
    }

    /// The caller holds the landing lock, so whatever is still queued was left by a process that was killed.
    pub(super) fn settle_interrupted_landings(&self) -> Result<()> {
        let mut interrupted = self.landings_without_result()?;
        if interrupted.is_empty() {
            return Ok(());
        }
        for landing in &mut interrupted {
            self.conclude_by_base(landing, "the landing was interrupted, and can be tried again")?;
        }
        let registry = self.teams.registry()?;
        self.journal.write(|tables| {
            for landing in &interrupted {
                match registry.find(&landing.name) {
                    Some(team) => record_result(tables, team, landing, Actor::Controller)?,
                    None => tables.save_landing(landing)?,
                }
            }
            Ok(())
        })
    }

    /// Concludes that `landing` has landed if its base has its commit, here or on the remote, and else that it is held.
    fn conclude_by_base(&self, landing: &mut Landing, reason_if_held: &str) -> Result<()> {
        let history = History::open(&self.repository)?;
        let mut bases = vec![format!("refs/heads/{}", landing.base)];
        if let Some(name) = &self.config.land_settings().remote {
            bases.push(Remote::new(&self.repository, name).tracking_ref(&landing.base));
        }
        for base in &bases {
            if history.find(base)?.is_some() && is_part_of(&history, base, landing)? {
                conclude(landing, LandingResult::Landed, None);
                return Ok(());
            }
        }
        conclude(landing, LandingResult::Held, Some(reason_if_held));
        Ok(())
    }

    pub(super) fn enqueue(&self, entries: &mut [Entry], request: &Request<'_>) -> Result<()> {
        if request.options.dry_run {
            return Ok(());
        }
        self.journal.write(|tables| {
            for entry in entries {
                tables.add_landing(&entry.change.team, &mut entry.landing)?;
            }
            Ok(())
        })
    }

    pub(super) fn settle_after_error(&self, entry: &mut Entry, error: &Error, request: &Request<'_>) -> Result<()> {
        self.conclude_by_base(&mut entry.landing, &error.message_with_hint())?;
        self.save_result(entry, request)
    }

    pub(super) fn save_result(&self, entry: &Entry, request: &Request<'_>) -> Result<()> {
        if request.options.dry_run {
            return Ok(());
        }
        self.journal.write(|tables| {
            // Automatic landing tries a held change again and again, and only its latest try is worth keeping.
            if request.actor == Actor::Controller
                && let Some(earlier) = earlier_identical_hold(tables, entry)?
            {
                tables.delete_landing(&earlier)?;
                return tables.save_landing(&entry.landing);
            }
            record_result(tables, &entry.change.team, &entry.landing, request.actor)
        })
    }
}

/// The change's previous landing, if both that and this one left the same commit waiting for the same reason.
fn earlier_identical_hold(tables: &Tables<'_>, entry: &Entry) -> Result<Option<Landing>> {
    let landing = &entry.landing;
    if !matches!(landing.result, LandingResult::Held | LandingResult::Proposed) {
        return Ok(None);
    }
    let landings = tables.landings_of(&entry.change.team, entry.change.task)?;
    let previous = landings.into_iter().rfind(|earlier| earlier.id < landing.id);
    Ok(previous.filter(|earlier| {
        earlier.result == landing.result && earlier.tip == landing.tip && earlier.reason == landing.reason
    }))
}

/// Saves a landing that has its result, and puts it in the team's history.
fn record_result(tables: &Tables<'_>, team: &Team, landing: &Landing, actor: Actor) -> Result<()> {
    tables.save_landing(landing)?;
    let Landing { title, base, .. } = landing;
    let subject = match landing.task {
        Some(task) => format!("task {task} ({title})"),
        None => format!("\"{title}\""),
    };
    let commit = short_commit(landing.commit.as_deref().unwrap_or_default());
    let reason = landing.reason_with_command();
    if landing.flaky {
        let detail = format!("{subject} failed verify once, and passed when that was repeated");
        tables.record(team, EventKind::Flaky, actor, &detail)?;
    }
    let (kind, detail) = match (landing.result, landing.reverts) {
        (LandingResult::Queued | LandingResult::Unchanged | LandingResult::Proposed, _) => return Ok(()),
        (LandingResult::Held, _) if landing.is_transient => return Ok(()),
        (LandingResult::Landed, None) => (EventKind::Landed, format!("{subject} is on {base} as {commit}")),
        (LandingResult::Landed, Some(_)) => (EventKind::Reverted, format!("{subject} is taken off {base} by {commit}")),
        (LandingResult::SentBack, _) => (EventKind::SentBack, format!("{subject}: {reason}")),
        (_, Some(_)) => (EventKind::LandingHeld, format!("{subject} was not taken back: {reason}")),
        (LandingResult::Held, None) => (EventKind::LandingHeld, format!("{subject}: {reason}")),
        (LandingResult::Conflict | LandingResult::Failed, None) => {
            (EventKind::LandingRefused, format!("{subject}: {reason}"))
        }
    };
    tables.record(team, kind, actor, &detail)
}
