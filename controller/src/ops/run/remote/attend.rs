//! Home's part in one remote start of an agent: it takes the calls of whichever worker has the run.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use super::messages::{self, Assignment, Call, Chunk, Leaving, Noted, Offer, Progress, Reply, Report, Said, Start};
use super::mirror::Mirror;
use crate::adapters::files::{self, MEGABYTE, Stamp};
use crate::adapters::git::exclude;
use crate::adapters::journal::{Actor, EventKind};
use crate::adapters::runner::Job;
use crate::adapters::temporal::{Posting, Rank, Tether};
use crate::error::{Context, Error, Result};
use crate::formats::config;
use crate::ops::policy::PackedGuard;
use crate::ops::run::attempt::{Attempt, Cause};
use crate::ops::run::conduct::Conductor;
use crate::ops::{Federation, tasks};
use crate::rules::outcome::{Fault, Trouble};

const BUDGET_LOOK: Duration = Duration::from_millis(500);
const TAKEOVER_NOTE: &str = "Another machine began this run and could not finish it. The workspace holds its last \
    checkpoint. Read the team's status, `git log` and `git status`, and go on from there.";

/// The worker that has the run.
struct Holder {
    stint: String,
    worker: String,
    guard: PackedGuard,
    /// How much of each log has come.
    received: [u64; 3],
    /// The start of an event whose end has not come yet.
    torn_event: Vec<u8>,
    offer: Option<Offer>,
    /// Of the mirror, when it was last looked through for changes.
    stamp: Option<Vec<(PathBuf, Stamp)>>,
}

struct Attendant<'a, 'b> {
    conductor: &'a mut Conductor<'b>,
    job: &'a Job<'a>,
    mirror: Mirror<'b>,
    /// With the latest good settings, for the policy.
    current: Federation,
    holder: Option<Holder>,
    highest: Option<Rank>,
    /// The stint, number and reply of the last call that changed anything.
    replied: Option<(String, u64, String)>,
    was_taken: bool,
    lost_workers: u32,
    /// Why the agent is to end, and until when its worker may take.
    stopping: Option<(Cause, Instant)>,
    /// The last trouble with the mirror, so that it is told once.
    complaint: Option<String>,
    result: Option<Attempt>,
}

fn ended_by(cause: Cause, exit_code: Option<i32>) -> Attempt {
    Attempt { cause, exit_code, reported: None, suspected: None }
}

impl Conductor<'_> {
    pub(in crate::ops::run) async fn attempt_remotely(&mut self, job: &Job<'_>) -> Result<Attempt> {
        let (federation, team) = (self.federation, &self.order.team);
        let mirror = federation.mirror(team);
        // It shows at once whether the git remote takes our pushes, and no worker has to wait for the upload.
        mirror.hand_to(None)?;
        let posting = Posting {
            id: super::workflow_id(self.run),
            team: team.name.to_string(),
            queue: federation.queue_of(team)?,
            heartbeat_timeout: federation.config.remote.heartbeat_timeout(),
            farewell: serde_json::json!(Reply::Dismissed).to_string(),
        };
        self.events.notice(format!("waiting for a worker on the queue {}", posting.queue))?;
        let mut tether = Tether::open(federation.temporal(), posting)?;
        self.announce();
        let mut attendant = Attendant {
            conductor: self,
            job,
            mirror,
            current: federation.clone(),
            holder: None,
            highest: None,
            replied: None,
            was_taken: false,
            lost_workers: 0,
            stopping: None,
            complaint: None,
            result: None,
        };
        let attempt = attendant.attend(&mut tether).await;
        tether.close(attendant.result.is_some());
        let taken_back = federation.take_back(team);
        attempt.and_then(|attempt| taken_back.map(|_| attempt))
    }
}

impl Attendant<'_, '_> {
    async fn attend(&mut self, tether: &mut Tether) -> Result<Attempt> {
        loop {
            tokio::select! {
                biased;
                _ = self.conductor.stop.recv() => self.stop(Cause::Stopped),
                incoming = tether.next() => {
                    let incoming = incoming?;
                    // A caller that has given up calls again.
                    let _ = incoming.reply.send(self.reply_once(&incoming.message)?);
                }
                () = tokio::time::sleep(BUDGET_LOOK) => {}
            }
            if let Some(budget) = self.conductor.meter.exhausted(&mut self.conductor.events)? {
                self.stop(Cause::Budget(budget));
            }
            match (self.result.clone(), self.stopping.clone()) {
                (Some(attempt), Some((cause, _))) if attempt.cause == Cause::Stopped => {
                    return Ok(Attempt { cause, ..attempt });
                }
                (Some(attempt), _) => return Ok(attempt),
                (None, Some((cause, deadline))) if self.holder.is_none() || Instant::now() > deadline => {
                    if let Some(Holder { worker, .. }) = self.holder.take() {
                        self.tell(format!("worker {worker} did not stop in time, so its last checkpoint stands"))?;
                    }
                    return Ok(ended_by(cause, None));
                }
                (None, _) => {}
            }
        }
    }

    fn stop(&mut self, cause: Cause) {
        let config = &self.conductor.federation.config;
        self.stopping.get_or_insert((cause, Instant::now() + config.stop_grace() + config.remote.stop_delay()));
    }

    /// Puts it in the run's log and the team's history.
    fn tell(&mut self, news: String) -> Result<()> {
        let (journal, team) = (&self.conductor.federation.journal, self.mirror.team);
        journal.write(|tables| tables.record(team, EventKind::Worker, Actor::Controller, &news))?;
        self.conductor.events.notice(news)
    }

    fn reply_once(&mut self, message: &str) -> Result<String> {
        let unreadable = |cause| Error::failed(format!("a worker sent what this version cannot read: {cause}"));
        let Call { stint, number, said } = serde_json::from_str(message).map_err(unreadable)?;
        if let Some((_, _, reply)) = self.replied.as_ref().filter(|(known, last, _)| *known == stint && *last >= number)
        {
            return Ok(reply.clone());
        }
        let holds = self.holder.as_ref().is_some_and(|holder| holder.stint == stint);
        let reply = match said {
            Said::Hello { worker, rank, protocol } if self.highest < Some(rank) => {
                self.highest = Some(rank);
                self.greet(&stint, worker, protocol)?
            }
            Said::Report(report) if holds => self.hear(*report)?,
            _ => return Ok(serde_json::json!(Reply::Dismissed).to_string()),
        };
        let reply = serde_json::json!(reply).to_string();
        if reply.len() > messages::MESSAGE_LIMIT {
            return Err(Error::refused(format!(
                "{} KB of prompt and settings is more than can reach a worker",
                reply.len() >> 10
            )));
        }
        self.replied = Some((stint, number, reply.clone()));
        Ok(reply)
    }

    fn greet(&mut self, stint: &str, worker: String, protocol: u32) -> Result<Reply> {
        let silent = self.holder.take();
        // The workflow ends with the dismissal and is started again, so another greeting comes.
        let Some(()) = self.mend(|attendant| attendant.mirror.catch_up().map(drop))? else {
            self.holder = silent;
            return Ok(Reply::Dismissed);
        };
        if self.conclude()? || self.stopping.is_some() {
            return Ok(Reply::Dismissed);
        }
        if let Some(Holder { worker, .. }) = silent {
            self.lose(format!("worker {worker} stopped answering"))?;
        }
        if protocol != messages::PROTOCOL && self.result.is_none() {
            self.lose(format!("worker {worker} runs another version of metasquad"))?;
            return Ok(Reply::Dismissed);
        }
        if self.result.is_some() {
            return Ok(Reply::Dismissed);
        }
        let Some(checkpoint) = self.mend(|attendant| attendant.mirror.hand_to(Some(stint)))? else {
            return Ok(Reply::Dismissed);
        };
        if self.conclude()? {
            return Ok(Reply::Dismissed);
        }
        let (federation, team, run) = (self.conductor.federation, self.mirror.team, self.conductor.run.id);
        let is_takeover = std::mem::replace(&mut self.was_taken, true);
        federation.journal.write(|tables| tables.start_run(run))?;
        self.conductor.meter.restart();
        self.tell(format!("worker {worker} {} run {run}", if is_takeover { "takes over" } else { "takes" }))?;
        let guard = self.guard()?;
        let assignment = Assignment {
            url: self.mirror.remote().public_url()?,
            branch: self.mirror.branch.clone(),
            base_branch: team
                .base_branch()
                .filter(|base| Some(*base) != checkpoint.note.base.as_deref())
                .map(str::to_owned),
            checkpoint: checkpoint.commit,
            cargo: self.mirror.cargo.clone(),
            excluded: exclude::patterns(&federation.repository)?,
            settings: federation.config.remote.clone(),
            guard: guard.clone(),
            start: self.start(is_takeover),
        };
        let stint = stint.to_owned();
        self.holder =
            Some(Holder { stint, worker, guard, received: [0; 3], torn_event: Vec::new(), offer: None, stamp: None });
        Ok(Reply::Assigned(Box::new(assignment)))
    }

    fn start(&self, is_takeover: bool) -> Start {
        let (job, mut command) = (self.job, Command::new(""));
        self.conductor.identify(&mut command, job.model);
        let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        // The run's token stays here, where its commands run.
        let variables = command.get_envs().filter(|(name, _)| *name != tasks::TOKEN_VARIABLE);
        Start {
            choice: self.conductor.order.choice.clone(),
            prompt: if is_takeover { format!("{}\n\n{TAKEOVER_NOTE}\n", job.prompt) } else { job.prompt.into() },
            model: job.model.map(str::to_owned),
            // The conversation is on the other worker's disk.
            resume: job.resume.filter(|_| !is_takeover).map(str::to_owned),
            earlier: if is_takeover { Default::default() } else { job.earlier.clone() },
            budget_left: self.conductor.meter.left(),
            variables: variables.map(|(name, value)| (text(name), value.map(text))).collect(),
            grace: self.conductor.federation.config.stop_grace(),
        }
    }

    fn guard(&mut self) -> Result<PackedGuard> {
        if self.current.config_stamp != files::stamp(&self.current.root().join(config::FILE))
            // A config that is half saved leaves the last good one in force.
            && let Ok(fresh) = self.current.reload()
        {
            self.current = fresh;
        }
        self.current.guard(Some(self.mirror.team))?.pack()
    }

    /// Settles the result if the agent has ended, or if the team has finished and so must not be started again.
    fn conclude(&mut self) -> Result<bool> {
        if let Some((attempt, progress)) = self.mirror.last()?.and_then(|last| last.note.ending) {
            self.note(&progress)?;
            self.result = Some(attempt);
        } else if self.was_taken && matches!(self.conductor.standing()?, (phase, true) if phase.is_terminal()) {
            self.result = Some(ended_by(Cause::Exited, Some(0)));
        }
        Ok(self.result.is_some())
    }

    fn lose(&mut self, how: String) -> Result<()> {
        self.lost_workers += 1;
        if self.lost_workers > self.conductor.federation.config.remote.max_takeovers {
            let message = format!("gave up after {} workers; the last: {how}", self.lost_workers);
            self.result = Some(Attempt {
                reported: Some(Trouble { fault: Fault::Other, message }),
                ..ended_by(Cause::Exited, Some(1))
            });
        }
        self.tell(how)
    }

    fn note(&mut self, progress: &Progress) -> Result<()> {
        self.conductor.note_session(progress.session.as_deref())?;
        self.conductor.meter.record(&progress.usage, &mut self.conductor.events)
    }

    /// Trouble with the mirror is told, and the step is tried again at the next call. Logs and `stop` go on working.
    fn mend<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let done = step(self);
        let complaint =
            done.as_ref().err().map(|error| format!("the team's files are out of step: {}", error.with_its_hint()));
        if let Some(news) = complaint.clone().filter(|_| self.complaint.is_none()) {
            self.tell(news)?;
        }
        self.complaint = complaint;
        Ok(done.ok())
    }

    fn hear(&mut self, report: Report) -> Result<Reply> {
        self.append(report.logs)?;
        self.note(&report.progress)?;
        if report.active {
            files::touch(&self.conductor.federation.layout.run(self.conductor.run.id).activity())?;
        }
        let is_behind = report.checkpoint.is_some() && report.checkpoint != self.mirror.last()?.map(|last| last.commit);
        let in_step = !is_behind || self.mend(|attendant| attendant.mirror.catch_up())?.is_some();
        if let Some(leaving) = report.leaving.filter(|_| in_step) {
            return self.see_off(leaving).map(|()| Reply::Dismissed);
        }
        let guard = self.guard()?;
        let answer = report.request.map(|request| match &self.complaint {
            Some(complaint) if !in_step && matches!(request, super::Request::Command { .. }) => Err(complaint.clone()),
            _ => self.conductor.answer(&self.current, request, self.job.model).map_err(|error| error.with_its_hint()),
        });
        if in_step {
            self.mend(|attendant| attendant.renew_offer(is_behind))?;
        }
        if let Some(budget) = self.conductor.meter.exhausted(&mut self.conductor.events)? {
            self.stop(Cause::Budget(budget));
        }
        let mut noted = Noted { stop: self.stopping.is_some(), answer, ..Noted::default() };
        if let Some(holder) = &mut self.holder {
            noted.offer = holder.offer.clone();
            noted.guard = (std::mem::replace(&mut holder.guard, guard.clone()) != guard).then_some(guard);
        }
        Ok(Reply::Noted(Box::new(noted)))
    }

    fn renew_offer(&mut self, after_checkpoint: bool) -> Result<()> {
        let stamp = Some(self.mirror.side().stamp());
        if let Some(holder) = self.holder.as_mut().filter(|holder| after_checkpoint || holder.stamp != stamp) {
            holder.stamp = None;
            (holder.offer, holder.stamp) = (self.mirror.offer(holder.offer.as_ref())?, stamp);
        }
        Ok(())
    }

    fn see_off(&mut self, leaving: Leaving) -> Result<()> {
        let worker = self.holder.take().map(|holder| holder.worker).unwrap_or_default();
        match leaving {
            _ if self.conclude()? => Ok(()),
            Leaving::Drained => self.tell(format!("worker {worker} hands the run back")),
            Leaving::Failed(why) => self.lose(format!("worker {worker} failed: {why}")),
            Leaving::Done => self.lose(format!("worker {worker} left without saying how its agent ended")),
        }
    }

    fn append(&mut self, mut logs: [Chunk; 3]) -> Result<()> {
        let Some(holder) = &mut self.holder else { return Ok(()) };
        let mut is_cut = false;
        for (Chunk(bytes), received) in logs.iter().zip(&mut holder.received) {
            *received += bytes.len() as u64;
            is_cut |= !bytes.is_empty() && *received >= messages::LOG_LIMIT;
        }
        // We write events of our own to the same file, so only whole lines go in.
        holder.torn_event.append(&mut logs[0].0);
        let whole = holder.torn_event.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        logs[0].0 = holder.torn_event.drain(..whole).collect();
        let own = self.conductor.federation.layout.run(self.conductor.run.id);
        for (Chunk(bytes), path) in logs.iter().zip(messages::logs_of(&own)).filter(|(chunk, _)| !chunk.0.is_empty()) {
            File::options()
                .create(true)
                .append(true)
                .open(&path)
                .and_then(|mut log| log.write_all(bytes))
                .at("write", &path)?;
        }
        if is_cut {
            let (limit, worker) = (messages::LOG_LIMIT / MEGABYTE, &holder.worker);
            self.conductor
                .events
                .notice(format!("the output is past {limit} MB, and the rest stays on worker {worker}"))?;
        }
        Ok(())
    }
}
