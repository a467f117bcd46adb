//! The supervising process of one run: it holds the lock, owns the processes, keeps the output and records the end.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::AGENT_VARIABLE;
use super::activity::Activity;
use crate::adapters::files;
use crate::adapters::journal::{Actor, EventKind, NewRun, Run, RunState};
use crate::adapters::lock::{Lock, RunLock};
use crate::adapters::process::{self, Family};
use crate::error::{Context, Error, Result};
use crate::formats::registry::Team;
use crate::ops::Federation;

/// The hidden subcommand that calls [`Federation::supervise`].
pub(crate) const SUPERVISE_COMMAND: &str = "supervise-run";
const SLOT_POLL: Duration = Duration::from_millis(50);

/// What the launcher tells the supervising process, on its stdin.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub team: Team,
    pub command: String,
    pub prompt: String,
    pub run_type: String,
    pub step: Option<String>,
    pub agent: Option<String>,
    pub max_concurrent: usize,
    pub actor: Actor,
}

/// Its one line of answer: the run's id once it is started or queued, or why not.
type Answer = Result<i64, String>;

fn answer(answer: &Answer) {
    // The launcher may have been killed, which is no reason to end the run.
    let _ = writeln!(std::io::stdout(), "{}", serde_json::json!(answer));
}

impl Federation {
    fn executable(&self) -> Result<PathBuf> {
        self.executable.clone().map_or_else(|| std::env::current_exe().doing("find the metasquad program"), Ok)
    }

    pub(super) fn start_supervisor(&self, order: &Order) -> Result<Run> {
        let mut command = Command::new(self.executable()?);
        command.arg(SUPERVISE_COMMAND).current_dir(self.root()).env_remove(process::MARKER_VARIABLE);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().doing("start a run")?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        // A long-lived caller would otherwise collect zombies.
        std::thread::Builder::new().stack_size(64 << 10).spawn(move || child.wait()).doing("start a thread")?;
        stdin
            .map(|mut stdin| stdin.write_all(serde_json::json!(order).to_string().as_bytes()))
            .transpose()
            .doing("start a run")?;
        let line = stdout.and_then(|stdout| BufReader::new(stdout).lines().next()).transpose().doing("start a run")?;
        let answer = line.and_then(|line| serde_json::from_str::<Answer>(&line).ok());
        let id = answer.unwrap_or_else(|| Err("its supervising process ended at once".into())).doing("start a run")?;
        self.refresh(&order.team, id)
    }

    /// The whole life of a supervising process whose working directory is the federation's root.
    pub(crate) fn supervise(root: &Path) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start a runtime")?;
        let supervised = runtime.block_on(async {
            // A session of its own: closing the operator's terminal must not end the run.
            rustix::process::setsid().doing("start a session")?;
            let order = serde_json::from_reader(std::io::stdin().lock()).doing("read the order for this run")?;
            Self::discover(root)?.carry_out(&order).await
        });
        runtime.shutdown_background();
        supervised.inspect_err(|error| answer(&Err(error.to_string())))
    }

    async fn carry_out(&self, order: &Order) -> Result<()> {
        let mut stop = signal(SignalKind::terminate()).doing("listen for signals")?;
        let team = &order.team;
        let held = RunLock::attempt(&self.layout.run_lock(team.name.as_str()))?;
        let _lock = held.ok_or_else(|| Error::refused(format!("team {} is already running", team.name)))?;
        let run = self.enrol(order)?;
        let mut slot = None;
        let ending = self.conduct(order, &run, &mut stop, &mut slot).await;
        self.observe_if_possible(team);
        let (state, exit_code, detail) = match &ending {
            Ok((state, None)) => (*state, None, state.name().to_owned()),
            Ok((state, Some(code))) => (*state, Some(*code), format!("{} with code {code}", state.name())),
            Err(error) => (RunState::Lost, None, format!("failed: {error}")),
        };
        self.journal.write(|tables| {
            tables.end_run(run.id, state, exit_code)?;
            tables.record(team, EventKind::RunEnded, Actor::Controller, &format!("run {} {detail}", run.id))
        })?;
        files::touch(&self.layout.run_bell())?;
        ending.map(drop)
    }

    fn enrol(&self, order: &Order) -> Result<Run> {
        self.journal.write(|tables| {
            let team = &order.team;
            let id = tables.add_run(
                team,
                &NewRun { run_type: &order.run_type, command: &order.command, agent: order.agent.as_deref() },
            )?;
            if let Some(mut record) = tables.team(team)? {
                record.last_run = Some(id);
                tables.save_team(team, &record)?;
            }
            tables.record(team, EventKind::Launched, order.actor, &format!("run {id}, {}", order.run_type))?;
            tables.run(id)?.ok_or_else(|| Error::failed("the journal lost a run"))
        })
    }

    /// Waits for a slot, runs the agent, and leaves none of its processes behind.
    async fn conduct(
        &self,
        order: &Order,
        run: &Run,
        stop: &mut Signal,
        slot: &mut Option<Lock>,
    ) -> Result<(RunState, Option<i32>)> {
        files::write(&self.layout.run(run.id).prompt(), &order.prompt)?;
        *slot = self.free_slot(order.max_concurrent)?;
        let queued = slot.is_none();
        if queued {
            answer(&Ok(run.id));
            let (federation, cap) = (self.clone(), order.max_concurrent);
            tokio::select! {
                biased;
                _ = stop.recv() => return Ok((RunState::Stopped, None)),
                found = tokio::task::spawn_blocking(move || federation.wait_for_slot(cap)) => *slot = Some(found.doing("wait for a slot")??),
            }
            self.verify_branch(&order.team)?;
        }
        let mut child_ended = signal(SignalKind::child()).doing("listen for signals")?;
        let mut family = Family::marked(&run.marker).with_own_descendants()?;
        self.journal.write(|tables| tables.start_run(run.id))?;
        let mut command = self.agent_process(order, run)?;
        files::touch(&self.layout.run_bell())?;
        let agent = Pid::from_child(&family.spawn(&mut command)?);
        if !queued {
            answer(&Ok(run.id));
        }
        let mut activity =
            Activity::new(self.layout.run(run.id), order.team.location.clone(), self.config.snapshots.caches.clone());
        let mut next_look = tokio::time::Instant::now() + activity.pause();
        let (state, exit_code) = loop {
            tokio::select! {
                _ = child_ended.recv() => if let Some(code) = reap(agent) { break (RunState::Exited, Some(code)) },
                _ = stop.recv() => break (RunState::Stopped, None),
                () = tokio::time::sleep_until(next_look) => {
                    activity.look(&family);
                    next_look = tokio::time::Instant::now() + activity.pause();
                }
            }
        };
        family.end(self.config.stop_grace())?;
        Ok((state, reap(agent).or(exit_code)))
    }

    fn agent_process(&self, order: &Order, run: &Run) -> Result<Command> {
        let own = self.layout.run(run.id);
        fs::create_dir_all(own.bin()).at("create", own.bin())?;
        std::os::unix::fs::symlink(self.executable()?, own.bin().join("metasquad")).at("write in", own.bin())?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([own.bin()].into_iter().chain(std::env::split_paths(&inherited)))
            .doing("set the agent's PATH")?;
        // The agent writes straight to the log, so nothing that we do or suffer can block it or lose its output.
        let log = File::options().create(true).append(true).open(own.output()).at("write", own.output())?;
        let mut command = self.command_in_workspace(&order.team, "sh");
        command
            .args(["-c", &order.command])
            .stdin(File::open(own.prompt()).at("read", own.prompt())?)
            .stdout(log.try_clone().at("write", own.output())?)
            .stderr(log)
            .env("PATH", path)
            .env("METASQUAD_PROMPT_FILE", own.prompt())
            .env("METASQUAD_RUN", run.id.to_string())
            .env("METASQUAD_RUN_TYPE", &order.run_type);
        for (name, value) in [("METASQUAD_STEP", &order.step), (AGENT_VARIABLE, &order.agent)] {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }

    fn free_slot(&self, cap: usize) -> Result<Option<Lock>> {
        (0..cap).find_map(|slot| Lock::attempt(&self.layout.slot_lock(slot)).transpose()).transpose()
    }

    /// Only the run at the head of the queue polls. The others sleep in the kernel.
    fn wait_for_slot(&self, cap: usize) -> Result<Lock> {
        let _head = Lock::wait(&self.layout.queue_lock())?;
        loop {
            if let Some(slot) = self.free_slot(cap)? {
                return Ok(slot);
            }
            std::thread::sleep(SLOT_POLL);
        }
    }
}

/// Collects every child that has ended, adopted orphans too, and returns the exit code of `agent` if it is one.
fn reap(agent: Pid) -> Option<i32> {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok()?);
    ended
        .filter(|(pid, _)| *pid == agent)
        .last()
        .map(|(_, status)| process::exit_code(ExitStatus::from_raw(status.as_raw())))
}
