//! What the start and the end of a run mean for its task. The caller is that run.

use std::time::Duration;

use jiff::Timestamp;

use super::desk::Desk;
use crate::error::{Error, Result};
use crate::formats::value::shorten;
use crate::rules::tasks::{Party, Task, TaskStatus, Turn};

/// Limits are no fault of a task's, but a task that meets nothing else must end too.
const MOST_WAITS: u32 = 13;
const MOST_FILES: usize = 1000;
pub(super) const TAKEN: &str = "the turn has changed, or another run has taken it";

/// How a turn's run ended.
#[derive(Clone, Debug)]
pub(super) enum TurnEnd {
    /// With the agent's last words.
    Finished(String),
    Crashed(String),
    /// By a usage limit, a budget, a missing sign-in or a pause.
    Interrupted(String),
    /// By the operator.
    Stopped,
    /// It changed these files against the policy.
    Forbidden(Vec<String>),
}

impl Desk<'_> {
    /// Takes `seen` off the queue, unless it has changed since its prompt was written.
    pub fn claim(&self, seen: &Turn) -> Result<()> {
        self.change(seen.task, |task| {
            if !self.tables.turns_of(task.id)?.contains(seen) || self.hold_on(task)?.is_some() {
                return Err(Error::refused(TAKEN));
            }
            let agent = self.caller.who.clone();
            self.tables.save_turn(&mut Turn { run: self.caller.run, target: agent.clone(), ..seen.clone() })?;
            self.note(
                task,
                "started",
                &seen.leads.as_ref().map(|squad| format!("as the leader of {squad}")).unwrap_or_default(),
            )?;
            if seen.assigned && seen.leads.is_none() {
                credit(task, agent, &[]);
            }
            if seen.assigned { self.set_status(task, TaskStatus::InProgress, false) } else { Ok(()) }
        })
    }

    pub fn conclude(&self, end: &TurnEnd) -> Result<()> {
        let Some(mut turn) = self.own_turn()? else { return Ok(()) };
        self.change(turn.task, |task| {
            let (changed, is_first) =
                (&turn.progress.changed_files, task.author.is_none() && turn.reports_to.is_some());
            if turn.leads.is_none() && (is_first || !changed.is_empty()) {
                credit(task, turn.target.clone(), changed);
            }
            if let TurnEnd::Finished(words) = end {
                return self.finish(task, &turn, words);
            }
            self.tables.drop_turn(turn.id)?;
            match end {
                TurnEnd::Crashed(why) if turn.crashes + 1 < self.settings.max_attempts => {
                    turn.crashes += 1;
                    let pause = Duration::from_secs_f64(self.settings.retry_seconds) * turn.crashes;
                    self.retry(task, turn, why, pause)
                }
                TurnEnd::Interrupted(why) if turn.waits < MOST_WAITS => {
                    turn.waits += 1;
                    self.retry(task, turn, why, Duration::ZERO)
                }
                TurnEnd::Crashed(why) | TurnEnd::Interrupted(why) => self
                    .escalate(task, &format!("{} has had {} tries: {why}", turn.target, turn.crashes + turn.waits + 1)),
                TurnEnd::Forbidden(files) => self.escalate(
                    task,
                    &format!("{} changed files that it may not: {}", turn.target, shorten(&files.join(", "), 1000)),
                ),
                _ => {
                    self.remark(task, "stopped", &format!("the run of {} was stopped", turn.target))?;
                    if task.status.calls_for_work() {
                        self.set_status(task, TaskStatus::Blocked, false)
                    } else {
                        Ok(())
                    }
                }
            }
        })
    }

    fn retry(&self, task: &mut Task, turn: Turn, why: &str, pause: Duration) -> Result<()> {
        // Its squad may have been archived, or have another leader by now.
        let squad = turn.leads.as_ref().map(|id| self.squad(id)).transpose()?.flatten();
        let (target, leads) = squad.map_or((turn.target.clone(), None), |squad| (squad.leader, Some(squad.id)));
        let again = Turn { id: 0, run: None, target, leads, progress: Default::default(), ..turn };
        if !again.has_cause() {
            return self.remark(task, "finished", why).map(drop);
        }
        self.remark(task, "retry", why)?;
        if again.assigned && task.status == TaskStatus::InProgress {
            self.set_status(task, TaskStatus::Todo, false)?;
        }
        let (_, id) = self.enqueue(again)?;
        self.tables.defer_turn(id, Some(Timestamp::now() + pause))
    }

    fn finish(&self, task: &mut Task, turn: &Turn, words: &str) -> Result<()> {
        if turn.leads.is_none() && !turn.progress.commented {
            let words = if words.trim().is_empty() { "Its run ended without a word." } else { words.trim() };
            let entry = self.note(task, "comment", words)?;
            self.wake_listener(task, Some(turn), (entry, words))?;
        }
        if turn.leads.is_some() && turn.progress.evaluation.is_none() {
            let outcome = if turn.progress.commented { "action" } else { "no_action" };
            self.remark(task, "evaluation", &format!("{outcome}: {} recorded no reason", turn.target))?;
        }
        self.tables.drop_turn(turn.id)?;
        self.note(task, "finished", "")?;
        let is_left = task.status == TaskStatus::InProgress && self.tables.turns_of(task.id)?.is_empty();
        match Self::keeper(task).filter(|_| is_left) {
            // Its squad was archived while it only routed, so the work is now its own.
            Some(keeper) if turn.leads.is_some() && turn.assigned && keeper == turn.target => {
                self.enqueue(Turn { assigned: true, ..Turn::new(task.id, keeper) }).map(drop)
            }
            Some(keeper) if matches!(keeper, Party::Person(_)) || task.author.is_none() => Ok(()),
            Some(keeper)
                if self
                    .squad(&keeper)?
                    .is_some_and(|squad| squad.members.len() > 1 || matches!(keeper, Party::Squad(_))) =>
            {
                Ok(())
            }
            Some(_) if task.reviewer.is_some() => {
                self.set_status(task, TaskStatus::InReview, false)?;
                self.ask_for_review(task).map(drop)
            }
            Some(_) => self.set_status(task, TaskStatus::Done, false),
            None => Ok(()),
        }
    }
}

fn credit(task: &mut Task, agent: Party, files: &[String]) {
    if task.author.replace(agent.clone()) != Some(agent) {
        task.files.clear();
    }
    task.files.extend_from_slice(&files[..files.len().min(MOST_FILES)]);
    task.files.sort();
    task.files.dedup();
}
