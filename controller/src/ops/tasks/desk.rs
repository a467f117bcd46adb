//! Changing tasks, and queueing the turns that follow, all inside one transaction.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Caller;
use super::directory::Casts;
use crate::adapters::journal::{EventKind, Tables};
use crate::error::{Error, Result};
use crate::formats::value::{shorten, squeezed, word};
use crate::rules::casting::role_id;
use crate::rules::tasks::{Party, Priority, Settings, Task, TaskStatus, Turn};

const LONGEST_TITLE: usize = 500;
const TEXT_LIMIT: usize = 64 << 10;
const DEEPEST_FOLLOW_UP: usize = 8;

pub(super) struct Desk<'a> {
    pub tables: &'a Tables<'a>,
    pub casts: &'a Casts<'a>,
    pub settings: &'a Settings,
    pub caller: &'a Caller,
}

/// A task to add.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NewTask {
    /// What is to be done, in one line.
    pub title: String,
    /// More about it.
    #[serde(default)]
    pub description: String,
    /// An agent, a role, a person, a squad or a team.
    pub assignee: Option<String>,
    /// The role that it takes. With no assignee, any agent of that role gets it.
    pub role: Option<String>,
    /// Normal by default.
    pub priority: Option<Priority>,
    /// To do by default.
    pub status: Option<TaskStatus>,
    /// The tasks that must end first.
    #[serde(default)]
    pub depends_on: Vec<i64>,
}

/// What became of one trigger.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Trigger {
    /// Whom it was for.
    pub target: String,
    /// `queued`, `coalesced`, `deferred`, `notified` or `blocked`.
    pub outcome: &'static str,
    /// Why, if it starts nothing now.
    pub reason: Option<String>,
}

impl Trigger {
    pub(super) fn new(target: impl ToString, outcome: &'static str, reason: Option<String>) -> Self {
        Self { target: target.to_string(), outcome, reason }
    }

    pub(super) fn leads_to_a_run(&self) -> bool {
        matches!(self.outcome, "queued" | "coalesced" | "deferred")
    }
}

impl NewTask {
    /// With this title alone.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }
}

pub(super) fn within_limit(text: &str) -> Result<&str> {
    match text.trim() {
        text if text.len() > TEXT_LIMIT => Err(Error::refused("a text is limited to 64 KB")),
        text if text.contains('\0') => Err(Error::usage("a text may hold no NUL")),
        text => Ok(text),
    }
}

pub(super) fn given(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

impl Desk<'_> {
    pub fn note(&self, task: &Task, kind: &str, text: &str) -> Result<i64> {
        self.tables.add_entry(task.id, kind, (Some(&self.caller.who), self.caller.run), text)
    }

    /// The same, in the controller's name.
    pub fn remark(&self, task: &Task, kind: &str, text: &str) -> Result<i64> {
        self.tables.add_entry(task.id, kind, (None, self.caller.run), text)
    }

    /// The turn that the caller is taking.
    pub fn own_turn(&self) -> Result<Option<Turn>> {
        self.caller.run.map_or(Ok(None), |run| self.tables.turn_of_run(run))
    }

    /// Changes a task and saves it. A person's hand gives its agents their hops back.
    pub fn change<T>(&self, id: i64, work: impl FnOnce(&mut Task) -> Result<T>) -> Result<T> {
        let mut task = self.tables.task(id)?;
        let had_ended = task.status.has_ended();
        if !self.caller.is_agent() {
            task.hops = 0;
        }
        let result = work(&mut task)?;
        self.save(&task)?;
        if had_ended != task.status.has_ended() {
            self.tables.lift_lockouts(id)?;
            self.tables.dependents(id)?.into_iter().try_for_each(|other| self.save(&self.tables.task(other)?))?;
        }
        Ok(result)
    }

    fn save(&self, task: &Task) -> Result<()> {
        self.tables.save_task(task)?;
        self.tables.set_readiness(task.id, self.hold_on(task)?.is_none(), task.priority)
    }

    /// Why none of its turns may start.
    pub fn hold_on(&self, task: &Task) -> Result<Option<String>> {
        let open = self.tables.open_dependencies(task.id, 1)?.pop().map(|other| format!("it waits for task {other}"));
        Ok((task.status == TaskStatus::Backlog).then(|| "it is in the backlog".to_owned()).or(open))
    }

    /// Adds it to the one that is queued for the same agent, if there is one. Returns whether there was, and the id.
    pub fn enqueue(&self, mut turn: Turn) -> Result<(bool, i64)> {
        let same = self
            .tables
            .turns_of(turn.task)?
            .into_iter()
            .find(|other| other.run.is_none() && other.target == turn.target);
        let merges = same.is_some();
        if let Some(mut queued) = same {
            queued.absorb(turn);
            turn = queued;
        }
        self.tables.save_turn(&mut turn).map(|()| (merges, turn.id))
    }

    /// Calls on `party` to answer the entry `trigger`, or if `assigned` to do the task's work.
    pub fn wake(
        &self,
        task: &mut Task,
        party: &Party,
        assigned: bool,
        trigger: Option<(i64, &str)>,
    ) -> Result<Trigger> {
        let blocked = |why: &str| Ok(Trigger::new(party, "blocked", Some(why.into())));
        let (target, leads) = match (party, self.squad(party)?) {
            (Party::Person(name), _) if *party != self.caller.who => {
                let said = trigger.map_or_else(
                    || "It is assigned to you".to_owned(),
                    |(_, text)| format!("{}: {text}", self.caller.who),
                );
                self.tell(task, EventKind::Mentioned, Some(name), &said)?;
                return Ok(Trigger::new(party, "notified", None));
            }
            // A lead with no teammates has nobody to route to.
            (Party::Team(_), Some(team)) if team.members.len() == 1 => (team.leader, None),
            (_, Some(squad)) => (squad.leader, Some(squad.id)),
            (gone, None) if gone.is_squad() => return blocked("it is archived or retired"),
            _ => (party.clone(), None),
        };
        if target == self.caller.who {
            return blocked("nobody wakes themselves");
        }
        task.hops += u32::from(self.caller.is_agent());
        if task.hops > self.settings.max_hops {
            let why = format!(
                "Its agents have woken each other {} times, with no word from a person",
                self.settings.max_hops
            );
            if task.hops == self.settings.max_hops + 1 {
                self.escalate(task, &why)?;
            }
            return blocked(&why);
        }
        let own = self.own_turn()?.filter(|own| own.task == task.id);
        let reports_to = own.and_then(|own| own.leads.or(own.reports_to)).filter(|squad| Some(squad) != leads.as_ref());
        let triggers = Vec::from_iter(trigger.map(|(entry, _)| entry));
        let (merges, _) =
            self.enqueue(Turn { leads, reports_to, assigned, triggers, ..Turn::new(task.id, target.clone()) })?;
        let hold = self.hold_on(task)?;
        Ok(Trigger::new(
            target,
            if hold.is_some() {
                "deferred"
            } else if merges {
                "coalesced"
            } else {
                "queued"
            },
            hold,
        ))
    }

    /// Whoever has the task: its assignee, or else its role.
    pub fn keeper(task: &Task) -> Option<Party> {
        task.assignee().cloned().or(task.role.clone().map(Party::Role))
    }

    pub fn wake_keeper(&self, task: &mut Task) -> Result<Vec<Trigger>> {
        let keeper = Self::keeper(task).filter(|_| task.status != TaskStatus::Backlog && !task.status.has_ended());
        keeper.iter().map(|party| self.wake(task, party, true, None)).collect()
    }

    /// The task's own work is no longer asked of anyone. What comments have asked for still is.
    pub fn withdraw(&self, task: &Task) -> Result<()> {
        for mut turn in self.tables.turns_of(task.id)? {
            turn.assigned = false;
            if turn.run.is_none() && !turn.has_cause() {
                self.tables.drop_turn(turn.id)?;
            } else {
                self.tables.save_turn(&mut turn)?;
            }
        }
        Ok(())
    }

    /// `by_caller` says in whose name. It wakes nobody. Cancelling also calls off what comments have asked for so far.
    pub fn set_status(&self, task: &mut Task, status: TaskStatus, by_caller: bool) -> Result<()> {
        if std::mem::replace(&mut task.status, status) != status {
            if by_caller {
                self.note(task, "moved", &word(status))
            } else {
                self.remark(task, "moved", &word(status))
            }?;
            if status == TaskStatus::Cancelled {
                for turn in self.tables.turns_of(task.id)? {
                    self.tables.save_turn(&mut Turn { triggers: Vec::new(), ..turn })?;
                }
            }
        }
        if status.calls_for_work() { Ok(()) } else { self.withdraw(task) }
    }

    pub fn escalate(&self, task: &mut Task, why: &str) -> Result<()> {
        self.remark(task, "escalated", why)?;
        if !task.status.has_ended() && task.status != TaskStatus::Backlog {
            self.set_status(task, TaskStatus::Blocked, false)?;
        }
        self.tell(task, EventKind::Escalated, None, why)
    }

    fn tell(&self, task: &Task, kind: EventKind, person: Option<&str>, text: &str) -> Result<()> {
        self.tables.record_news(kind, person, &shorten(&format!("Task {}, {}. {text}", task.id, task.title), 2000))
    }

    /// Whom `text` names, if the task may go to them.
    fn assignee_for(&self, task: &Task, text: &str) -> Result<Party> {
        let mut party = self.resolve(text)?;
        // An agent's role may be its own, and its teammates have its files.
        if let (Party::Role(role), Some(home)) = (&party, self.caller.who.team()) {
            let mut others = [home]
                .into_iter()
                .chain(self.casts.teams())
                .flat_map(|team| self.casts.agents(team, |member| member.covers(role)));
            party = others
                .find(|agent| *agent != self.caller.who)
                .ok_or_else(|| Error::not_found(format!("no other agent has the role {role}")))?;
        }
        let lacks = |role: &&String| match &party {
            Party::Agent { .. } => self.casts.member(&party).is_some_and(|member| !member.covers(role)),
            other => matches!(other, Party::Role(own) if own != *role),
        };
        if let Some(role) = task.role.as_ref().filter(lacks) {
            return Err(Error::refused(format!("the task takes the role {role}, which {party} does not have")));
        }
        let woken = self.squad(&party)?.map_or(party.clone(), |squad| squad.leader);
        if self.caller.is_agent() && woken == self.caller.who {
            return Err(Error::refused("nobody wakes themselves").with_hint("name another agent, or do it in this run"));
        }
        Ok(party)
    }

    /// Adds it with the dependencies that it names, which need not exist yet. An agent's is a follow-up.
    pub fn insert(&self, new: &NewTask) -> Result<(i64, Vec<Trigger>)> {
        let mut task = Task::default();
        (task.id, task.title, task.description) =
            (self.tables.next_task_id()?, squeezed(within_limit(&new.title)?), within_limit(&new.description)?.into());
        (task.status, task.priority) = (new.status.unwrap_or_default(), new.priority.unwrap_or_default());
        task.role = given(new.role.as_deref()).map(role_id);
        if task.title.is_empty() || task.title.chars().count() > LONGEST_TITLE {
            return Err(Error::usage(format!("a task needs a title, of up to {LONGEST_TITLE} characters")));
        }
        let own_role = task.role.as_ref().filter(|_| self.caller.is_agent()).map(|role| format!("role:{role}"));
        let assignee =
            given(new.assignee.as_deref()).or(own_role.as_deref()).map(|text| self.assignee_for(&task, text));
        task.set_assignee(assignee.transpose()?);
        if let Some(turn) = self.own_turn()? {
            self.follow_up(&turn, &mut task)?;
        }
        new.depends_on.iter().try_for_each(|other| self.tables.set_dependency(task.id, *other, true))?;
        self.note(&task, "created", &task.assignee().map(|party| format!("for {party}")).unwrap_or_default())?;
        let triggers = if task.status.calls_for_work() { self.wake_keeper(&mut task)? } else { Vec::new() };
        self.save(&task).map(|()| (task.id, triggers))
    }

    fn follow_up(&self, turn: &Turn, task: &mut Task) -> Result<()> {
        let parent = self.tables.task(turn.task)?;
        task.lineage = [&parent.lineage[..], &[parent.id]].concat();
        let mut first = self.tables.task(task.lineage[0])?;
        first.follow_ups += 1;
        if task.lineage.len() > DEEPEST_FOLLOW_UP || first.follow_ups > self.settings.max_follow_ups {
            return Err(Error::refused(format!("task {} has had all the follow-ups that it may", first.id))
                .with_hint("say in a comment what is left, and move your task to blocked"));
        }
        self.tables.save_task(&first)?;
        self.note(&parent, "routed", &format!("task {}: {}", task.id, task.title)).map(drop)
    }

    /// An agent changes only the task that it was woken for, and a guest leader not even that.
    fn refuse_unless_own(&self, task: &Task) -> Result<()> {
        let is_own =
            |turn: Turn| turn.task == task.id && turn.leads.is_none_or(|squad| task.assignee() == Some(&squad));
        if self.caller.is_agent() && !self.own_turn()?.is_some_and(is_own) {
            return Err(
                Error::refused(format!("task {} is not yours to change", task.id)).with_hint("comment on it instead")
            );
        }
        Ok(())
    }

    /// With None, to nobody.
    pub fn assign(&self, task: &mut Task, to: Option<&str>) -> Result<Vec<Trigger>> {
        self.refuse_unless_own(task)?;
        let party = given(to).map(|text| self.assignee_for(task, text)).transpose()?;
        if party.as_ref() == task.assignee() {
            return Ok(Vec::new());
        }
        self.note(task, "assigned", &party.as_ref().map_or_else(|| "to nobody".into(), |party| format!("to {party}")))?;
        task.set_assignee(party);
        self.withdraw(task)?;
        self.wake_keeper(task)
    }

    pub fn move_to(&self, task: &mut Task, status: TaskStatus) -> Result<Vec<Trigger>> {
        self.refuse_unless_own(task)?;
        let earlier = task.status;
        self.set_status(task, status, true)?;
        let is_taken = self.tables.turns_of(task.id)?.iter().any(|turn| turn.assigned);
        let resumes =
            status == TaskStatus::Todo || (earlier == TaskStatus::Backlog && status == TaskStatus::InProgress);
        match self.own_turn()? {
            Some(turn) if turn.leads.is_none() && status == TaskStatus::InReview && earlier != status => {
                self.ask_for_review(task)
            }
            None if resumes && !is_taken => self.wake_keeper(task),
            _ => Ok(Vec::new()),
        }
    }

    pub fn depend(&self, task: &Task, other: i64, in_force: bool) -> Result<()> {
        self.refuse_unless_own(task)?;
        self.tables.task(other)?;
        if in_force && self.tables.leads_to(other, task.id)? {
            return Err(Error::refused(format!(
                "task {} cannot wait for task {other}: that would be a cycle",
                task.id
            )));
        }
        self.tables.set_dependency(task.id, other, in_force)?;
        self.note(task, "depends", &format!("{}on task {other}", if in_force { "" } else { "no longer " })).map(drop)
    }
}
