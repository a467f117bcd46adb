//! The worker's end: it takes runs from its queues, and sends heartbeats while it has them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use temporalio_client::{Client, WorkflowStartOptions};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::{ApplicationFailure, Worker, WorkerOptions};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::client::{self, root_cause};
use super::workflows::{CALL_TIMEOUT, Exchange, Ticket};
use super::{Line, Parting, Pool, Rank, Server, Work};
use crate::error::{Context, Result};

/// A run that comes from a second queue while the worker is full waits this long for room.
const ROOM_PATIENCE: Duration = Duration::from_secs(2);
/// How many heartbeats fit in the timeout.
const BEATS: u32 = 5;

#[derive(Clone)]
pub struct Hands {
    client: Client,
    room: Arc<Semaphore>,
    work: Work,
}

#[activities]
impl Hands {
    #[activity]
    pub async fn work(self: Arc<Self>, context: ActivityContext, ticket: Ticket) -> Result<(), ActivityError> {
        let Ok(_room) = timeout(ROOM_PATIENCE, self.room.acquire()).await else {
            return Err(ApplicationFailure::new("the worker is full").into());
        };
        let pause = ticket.heartbeat_timeout / BEATS;
        let line =
            Connected { client: self.client.clone(), context: context.clone(), runtime: Handle::current(), ticket };
        let work = Arc::clone(&self.work);
        let beat = async {
            loop {
                // Temporal answers lost heartbeats by giving the run to another worker.
                let _ = context.record_heartbeat(()).await;
                sleep(pause).await;
            }
        };
        let parting = tokio::select! { parting = tokio::task::spawn_blocking(move || work(&line)) => parting?, never = beat => never };
        match parting {
            Parting::Finished => Ok(()),
            Parting::HandedOver(why) => Err(ApplicationFailure::new(why).into()),
            Parting::Abandoned(why) => Err(ApplicationFailure::non_retryable(why).into()),
        }
    }
}

struct Connected {
    client: Client,
    context: ActivityContext,
    runtime: Handle,
    ticket: Ticket,
}

impl Line for Connected {
    fn team(&self) -> &str {
        &self.ticket.team
    }

    fn rank(&self) -> Rank {
        (self.ticket.round, self.context.info().attempt)
    }

    fn call(&self, message: &str) -> Result<String> {
        let id = format!("{}-call-{}", self.ticket.team, uuid::Uuid::new_v4());
        let options = WorkflowStartOptions::new(self.ticket.home.clone(), id).execution_timeout(CALL_TIMEOUT).build();
        let exchange = async {
            let started = self.client.start_workflow(Exchange::run, message.to_owned(), options).await;
            let workflow = started.map_err(|cause| root_cause(&cause))?;
            workflow.get_result(Default::default()).await.map_err(|cause| root_cause(&cause))
        };
        let replied = self.runtime.block_on(async {
            tokio::select! {
                replied = exchange => replied,
                () = sleep(CALL_TIMEOUT) => Err("no answer came".into()),
                () = self.context.cancelled() => Err("Temporal has taken the run from this worker".into()),
            }
        });
        replied.doing("reach the controller")
    }

    fn is_cut(&self) -> bool {
        self.context.is_cancelled()
    }
}

/// Takes runs until `drain` comes, and returns once those that it has are over.
pub async fn serve(
    server: &Server,
    pool: Pool,
    on_joined: impl FnOnce(),
    drain: impl Future<Output = ()>,
) -> Result<()> {
    let (client, runtime) = (client::connect(server, &pool.name).await?, client::runtime()?);
    let hands = Hands { client: client.clone(), room: Arc::new(Semaphore::new(pool.capacity)), work: pool.work };
    let join = |queue: &String| {
        let options = WorkerOptions::new(queue.clone())
            .register_activities(hands.clone())
            .tuner(client::slots(pool.capacity))
            // The SDK would hold a heartbeat back for four fifths of the timeout, and one late one would cost the run.
            .max_heartbeat_throttle_interval(Duration::from_millis(500))
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1));
        Worker::new(&runtime, client.clone(), options.build()).doing("set up Temporal")
    };
    let mut workers = pool.queues.iter().map(join).collect::<Result<Vec<_>>>()?;
    let shutdowns: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
    on_joined();
    let stop_polling = async {
        drain.await;
        shutdowns.iter().for_each(|shut_down| shut_down());
        std::future::pending().await
    };
    tokio::select! {
        ended = try_join_all(workers.iter_mut().map(Worker::run)) => ended.map(drop).map_err(|cause| root_cause(&cause)).doing("take runs from Temporal"),
        never = stop_polling => never,
    }
}
