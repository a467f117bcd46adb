//! Temporal: it queues each remote run, gives it to a worker, notices when that worker dies, and carries the calls
//! between the worker and the run's supervising process.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod client;
#[cfg(feature = "temporal")]
mod pool;
#[cfg(feature = "temporal")]
mod tether;
#[cfg(feature = "temporal")]
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

#[cfg(not(feature = "temporal"))]
pub use self::absent::{Tether, check, require, serve, withdraw};
#[cfg(feature = "temporal")]
pub use self::{
    client::require,
    pool::serve,
    tether::{Tether, check, withdraw},
};
use crate::error::Result;

/// What is left out comes from Temporal's own variables and profile, as TLS and API keys always do.
#[derive(Clone)]
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub struct Server {
    pub address: Option<String>,
    pub namespace: Option<String>,
}

/// A run that needs a worker.
#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub struct Posting {
    pub id: String,
    pub team: String,
    pub queue: String,
    pub heartbeat_timeout: Duration,
    /// The reply to calls that come after the run's end.
    pub farewell: String,
}

/// A worker's message, which waits for its reply.
pub struct Incoming {
    pub message: String,
    pub reply: oneshot::Sender<String>,
}

/// Rises each time that Temporal gives a run to a worker.
pub type Rank = (u32, u32);

/// A worker's connection to one run.
pub trait Line {
    fn team(&self) -> &str;

    fn rank(&self) -> Rank;

    /// One try at reaching the run's supervising process. The message may have arrived even if this fails.
    fn call(&self, message: &str) -> Result<String>;

    /// Whether Temporal has ended the run, or given up on this worker.
    fn is_cut(&self) -> bool;
}

/// How a worker leaves a run.
pub enum Parting {
    Finished,
    /// Another worker is to go on.
    HandedOver(String),
    /// Nobody is there to work for.
    Abandoned(String),
}

/// Does one run's work, on a thread of its own.
pub type Work = Arc<dyn Fn(&dyn Line) -> Parting + Send + Sync>;

#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub struct Pool {
    pub name: String,
    pub queues: Vec<String>,
    pub capacity: usize,
    pub work: Work,
}
