//! What waits for the operator's word: a state that needs approval, or a recovery that may not run unasked.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::observe::Observed;
use super::report::enter;
use super::{Federation, MonitorOptions, RecoveryStep, StatusReport};
use crate::adapters::journal::{Actor, EventKind, Tables, TeamRecord};
use crate::error::{Error, Result};
use crate::formats::registry::{Team, TeamStatus};
use crate::rules::finding::{Action, ActionKind};
use crate::rules::lifecycle::Arrival;
use crate::rules::recovery::{Case, kinds};
use crate::rules::states::same_state;
use crate::value::Time;

/// One question for the operator.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// The team.
    pub team: String,
    /// Tells this question from the team's later ones.
    pub id: String,
    /// The state that it asks to enter, unless this is a recovery.
    pub state: Option<String>,
    /// The steps of the recovery.
    pub actions: Vec<Action>,
    /// The question, in one line.
    pub title: String,
    /// When a recovery was put to the operator.
    #[schemars(with = "Option<Time>")]
    pub asked_at: Option<Timestamp>,
}

/// A question that has its answer.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Answered {
    /// The question.
    pub approval: Approval,
    /// What became of each step of an approved recovery.
    pub steps: Vec<RecoveryStep>,
}

impl Approval {
    pub(super) fn of(team: &Team, record: &TeamRecord) -> Option<Self> {
        let team = team.name.to_string();
        if let Some(state) = record.requested.clone() {
            let title = format!("It asks for approval to enter {state}");
            return Some(Self {
                team,
                id: state.clone(),
                state: Some(state),
                actions: Vec::new(),
                title,
                asked_at: None,
            });
        }
        let request = record.case.asked.clone().filter(|_| record.case.run == record.last_run)?;
        Some(Self {
            team,
            id: request.at.as_microsecond().to_string(),
            state: None,
            title: format!("Its recovery needs approval ({}): {}", kinds(&request.actions).join(", "), request.cause),
            actions: request.actions,
            asked_at: Some(request.at),
        })
    }
}

/// Notes that the team waits to enter `state`.
pub(super) fn request(tables: &Tables<'_>, team: &Team, record: &mut TeamRecord, state: &str) -> Result<()> {
    if record.requested.replace(state.to_owned()).as_deref() == Some(state) {
        return Ok(());
    }
    announce(tables, team, record)
}

pub(super) fn announce(tables: &Tables<'_>, team: &Team, record: &TeamRecord) -> Result<()> {
    let actor = if record.requested.is_some() { Actor::Agent } else { Actor::Recovery };
    Approval::of(team, record)
        .map_or(Ok(()), |asked| tables.record(team, EventKind::NeedsApproval, actor, &asked.title))
}

impl Federation {
    /// Every open question, by team.
    pub fn approvals(&self) -> Result<Vec<Approval>> {
        let fleet = self.monitor(&MonitorOptions::default())?;
        Ok(fleet.teams.into_iter().filter_map(|team| team.supervision.approval).collect())
    }

    /// Lets the team enter, once, a state that needs approval. One that has asked for it enters at once.
    pub fn approve(&self, name: &str, state: &str) -> Result<()> {
        let _lock = self.lock_team(name)?;
        self.approve_state(&self.live_team(name)?, state)
    }

    /// Says yes to the team's open question. With an `id`, it refuses if the question is another one by now.
    pub fn approve_request(&self, name: &str, id: Option<&str>) -> Result<Answered> {
        let _lock = self.lock_team(name)?;
        let team = self.live_team(name)?;
        let approval = self.open_question(&team, id)?;
        if let Some(state) = &approval.state {
            return self.approve_state(&team, state).map(|()| Answered { approval, steps: Vec::new() });
        }
        // The team may have moved on while no supervisor was there to withdraw the question.
        let request = self.journal.read(|tables| tables.team(&team))?.and_then(|record| record.case.asked);
        let report = self.check_afresh(&team, request.and_then(|request| request.stall_after))?;
        if !self.still_asks(&team, &report)? {
            self.change_case(&team, |case, _| case.asked = None)?;
            return Err(Error::refused(format!("team {name} no longer needs that recovery")));
        }
        let mut case = report.case.approved(approval.actions.clone());
        for action in &approval.actions {
            if let ActionKind::SendDirective { text } = &action.kind {
                case.tell(text);
            }
        }
        self.change_case(&team, |saved, _| saved.clone_from(&case))?;
        self.journal.write(|tables| tables.record(&team, EventKind::Approved, Actor::Operator, &approval.title))?;
        let steps = self.carry_out_plan(&team, &mut case)?;
        // The approval was for one try.
        self.change_case(&team, |case, _| case.plan.clear())?;
        Ok(Answered { approval, steps })
    }

    /// Says no to the team's open question. A team that asked for a state gets `reason` as a directive.
    pub fn reject(&self, name: &str, id: Option<&str>, reason: Option<&str>) -> Result<Answered> {
        let _lock = self.lock_team(name)?;
        let team = self.live_team(name)?;
        let approval = self.open_question(&team, id)?;
        let reason = reason.map(str::trim).filter(|text| !text.is_empty());
        let because = reason.map(|text| format!(": {text}")).unwrap_or_default();
        if let Some(state) = &approval.state {
            self.send_as(&team, &format!("The operator has not approved entering {state}{because}"), Actor::Operator)?;
        }
        let workspace = self.open_workspace(&team)?;
        self.journal.write(|tables| {
            let mut observed = self.observe_in(tables, &team, &workspace)?;
            let subject = approval.state.clone().unwrap_or_else(|| kinds(&approval.actions).join(", "));
            let detail = crate::value::shorten(&format!("{subject}{because}"), 500);
            tables.record(&team, EventKind::Rejected, Actor::Operator, &detail)?;
            let record = &mut observed.record;
            if record.requested.take().is_none() {
                (record.case.asked, record.case.declined) = (None, kinds(&approval.actions));
                return tables.save_team(&team, record);
            }
            record.case.answered(record.last_run);
            // Its status file may show the state that it asked for.
            let position = record.position.clone();
            enter(tables, &team, &workspace, &mut observed, position, &StatusReport::default(), Actor::Operator)
        })?;
        Ok(Answered { approval, steps: Vec::new() })
    }

    /// Sends `text` as a directive and marks the team's signal `id` as dealt with. A supervisor then wakes the team.
    pub fn answer(&self, name: &str, id: &str, text: &str) -> Result<crate::formats::signal::Signal> {
        let _lock = self.lock_team(name)?;
        let team = self.live_team(name)?;
        if !self.signals(name, false)?.outbox.iter().any(|signal| signal.id == id) {
            return Err(Error::not_found(format!("team {name} has sent no signal {id:?}"))
                .with_hint(format!("`metasquad signals {name}` lists them")));
        }
        let sent = self.send_as(&team, text, Actor::Operator)?;
        self.acknowledge(name, id)?;
        self.change_case(&team, Case::answered).map(|()| sent)
    }

    fn open_question(&self, team: &Team, id: Option<&str>) -> Result<Approval> {
        let record = self.observe(team, &self.open_workspace(team)?, None)?.record;
        let open = Approval::of(team, &record).ok_or_else(|| {
            Error::refused(format!("team {} waits for no approval", team.name))
                .with_hint("`metasquad approvals` lists those that do")
        })?;
        if id.is_some_and(|id| !same_state(id, &open.id)) {
            return Err(Error::refused(format!("team {} has another question by now. {}", team.name, open.title)));
        }
        Ok(open)
    }

    fn approve_state(&self, team: &Team, state: &str) -> Result<()> {
        let workspace = self.open_workspace(team)?;
        let asked = self.journal.write(|tables| {
            let Observed { mut record, lifecycle, .. } = self.observe_in(tables, team, &workspace)?;
            let gated = lifecycle.state(state).filter(|state| state.needs_approval);
            let gated = gated.ok_or_else(|| {
                Error::refused(format!("team {} has no state '{state}' that needs approval", team.name))
                    .with_hint("`metasquad approvals` lists what waits for you")
            })?;
            record.position.approved.push(gated.name.clone());
            let asked = record.requested.take_if(|requested| *requested == gated.name);
            if asked.is_some() {
                record.case.answered(record.last_run);
            }
            tables.save_team(team, &record)?;
            tables.record(team, EventKind::Approved, Actor::Operator, &gated.name)?;
            let mut observed = self.observe_in(tables, team, &workspace)?;
            if asked.is_some()
                && team.status == TeamStatus::Active
                && observed.record.position == record.position
                && let Ok(position) = lifecycle.advance(&record.position, state, Arrival::Reported)
            {
                let report = StatusReport { step: Some("approved".into()), ..StatusReport::default() };
                enter(tables, team, &workspace, &mut observed, position, &report, Actor::Operator)?;
            }
            Ok(asked.filter(|_| !observed.phase().is_terminal()))
        })?;
        let tell = |state| {
            self.send_as(
                team,
                &format!(
                    "The operator has approved entering {state}. Report it if you are not in it yet, and carry on."
                ),
                Actor::Operator,
            )
        };
        asked.map(tell).transpose().map(drop)
    }
}
