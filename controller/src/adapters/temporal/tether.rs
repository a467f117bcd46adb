//! The supervising process's end: it keeps the run's workflow going, and takes its worker's calls.

use std::sync::Arc;
use std::time::Duration;

use temporalio_client::{Client, WorkflowIdConflictPolicy, WorkflowStartOptions};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::{Worker, WorkerOptions};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::client::{self, root_cause};
use super::workflows::{Exchange, TeamRun, Ticket};
use super::{Incoming, Posting, Server};
use crate::error::{Context, Error, Result};

const IDENTITY: &str = "metasquad controller";
const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// For each step of tidying up in Temporal. The run's own record does not depend on it.
const CLOSING_PATIENCE: Duration = Duration::from_secs(5);
const START_PATIENCE: Duration = Duration::from_secs(30);

pub struct Desk {
    calls: mpsc::UnboundedSender<Result<Incoming>>,
    farewell: String,
}

#[activities]
impl Desk {
    #[activity]
    pub async fn answer(self: Arc<Self>, _context: ActivityContext, message: String) -> Result<String, ActivityError> {
        let (reply, replied) = oneshot::channel();
        // Once the run has ended, the call is dropped.
        let _ = self.calls.send(Ok(Incoming { message, reply }));
        Ok(replied.await.unwrap_or_else(|_| self.farewell.clone()))
    }
}

/// It has a thread of its own, so that the caller may block.
pub struct Tether {
    calls: mpsc::UnboundedReceiver<Result<Incoming>>,
    closing: oneshot::Sender<bool>,
    thread: std::thread::JoinHandle<()>,
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start a runtime")?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

impl Tether {
    /// Returns once Temporal has queued the run.
    pub fn open(server: Server, posting: Posting) -> Result<Self> {
        let ((sender, calls), (closing, closed)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (opened, opening) = std::sync::mpsc::channel();
        let life = move || {
            let desk = Desk { calls: sender.clone(), farewell: posting.farewell.clone() };
            let on_queued = || drop(opened.send(Ok(())));
            if let Err(error) = block_on(host(&server, posting, desk, on_queued, closed)) {
                // One of the two is still listened to.
                let _ = (opened.send(Err(error.clone())), sender.send(Err(error)));
            }
        };
        let thread = std::thread::Builder::new().spawn(life).doing("start a thread")?;
        opening.recv().doing("queue the run")?.map(|()| Self { calls, closing, thread })
    }

    pub async fn next(&mut self) -> Result<Incoming> {
        self.calls.recv().await.unwrap_or_else(|| Err(Error::failed("the connection to Temporal has ended")))
    }

    /// Ends the workflow, after a moment for it to end by itself if a worker is `finishing`.
    pub fn close(self, finishing: bool) {
        drop(self.calls);
        if self.closing.send(finishing).is_ok() {
            let _ = self.thread.join();
        }
    }
}

async fn host(
    server: &Server,
    posting: Posting,
    desk: Desk,
    on_queued: impl FnOnce(),
    closed: oneshot::Receiver<bool>,
) -> Result<()> {
    let (client, runtime) = (client::connect(server, IDENTITY).await?, client::runtime()?);
    let Posting { id, team, queue, heartbeat_timeout, .. } = posting;
    let home = format!("metasquad-run-{}", uuid::Uuid::new_v4());
    let mut ticket = Ticket { team, queue, home, round: 0, heartbeat_timeout };
    let options = WorkerOptions::new(ticket.home.clone())
        .register_activities(desk)
        .register_workflow::<TeamRun>()
        .and_then(|options| options.register_workflow::<Exchange>())
        .doing("register the workflows")?
        .tuner(client::slots(8))
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(2))
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1));
    let mut worker = Worker::new(&runtime, client.clone(), options.build()).doing("set up Temporal")?;
    let first = start(&client, &id, &ticket, WorkflowIdConflictPolicy::TerminateExisting);
    timeout(START_PATIENCE, first).await.doing("queue the run in Temporal")??;
    on_queued();
    let workflow = client.get_workflow_handle::<TeamRun>(id.clone());
    let keep_going = async {
        loop {
            // However it ends, and even if the server has forgotten it, only this process says when the run is over.
            let _ = workflow.get_result(Default::default()).await;
            sleep(RESTART_PAUSE).await;
            ticket.round += 1;
            let _ = start(&client, &id, &ticket, WorkflowIdConflictPolicy::UseExisting).await;
        }
    };
    let until_closed = async {
        let finishing =
            tokio::select! { finishing = closed => finishing.unwrap_or(false), never = keep_going => never };
        if !finishing || timeout(CLOSING_PATIENCE, workflow.get_result(Default::default())).await.is_err() {
            // A workflow that is left behind ends when a worker's greeting goes unanswered.
            let _ = terminate(&client, &id).await;
        }
    };
    tokio::select! {
        ended = worker.run() => ended.map_err(|cause| root_cause(&cause)).doing("take calls from Temporal"),
        () = until_closed => Ok(()),
    }
}

async fn start(client: &Client, id: &str, ticket: &Ticket, policy: WorkflowIdConflictPolicy) -> Result<()> {
    let options = WorkflowStartOptions::new(ticket.home.clone(), id).id_conflict_policy(policy).build();
    let started = client.start_workflow(TeamRun::run, ticket.clone(), options).await;
    started.map(drop).map_err(|cause| root_cause(&cause)).doing("queue the run in Temporal")
}

async fn terminate(client: &Client, id: &str) -> Result<()> {
    let workflow = client.get_workflow_handle::<TeamRun>(id.to_owned());
    let ended = timeout(CLOSING_PATIENCE, workflow.terminate(Default::default())).await;
    ended.doing("end the workflow")?.doing("end the workflow")
}

/// Ends the workflow of a run whose supervising process has died.
pub fn withdraw(server: &Server, id: &str) -> Result<()> {
    on_own_thread(async || terminate(&client::connect(server, IDENTITY).await?, id).await)
}

/// Fails if the server cannot be reached.
pub fn check(server: &Server) -> Result<()> {
    on_own_thread(async || client::connect(server, IDENTITY).await.map(drop))
}

/// The caller may be inside a runtime already.
fn on_own_thread(work: impl AsyncFnOnce() -> Result<()> + Send) -> Result<()> {
    let ended = std::thread::scope(|scope| scope.spawn(|| block_on(work())).join());
    ended.map_err(|_| Error::failed("the call to Temporal has failed"))?
}
