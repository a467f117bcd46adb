//! The two workflows. A run's supervising process hosts both, so workers need only run activities.
//!
//! Each call is a short workflow of its own, so that a run's history stays the same size however long it lasts.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use super::pool::Hands;
use super::tether::Desk;

/// Temporal demands a limit. It is the heartbeat that ends a dead worker's turn.
const LONGEST_RUN: Duration = Duration::from_secs(365 * 24 * 3600);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(5);
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub team: String,
    /// Where workers find it.
    pub queue: String,
    /// Where its supervising process takes calls.
    pub home: String,
    /// Rises if the workflow has to be started again.
    pub round: u32,
    pub heartbeat_timeout: Duration,
}

#[workflow]
#[derive(Default)]
pub struct TeamRun;

#[workflow_methods]
impl TeamRun {
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<()> {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_RUN)
            .heartbeat_timeout(ticket.heartbeat_timeout)
            .task_queue(ticket.queue.clone())
            .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_PAUSE).build());
        Ok(context.execute_activity(Hands::work, ticket, options.build()).await?)
    }
}

#[workflow]
#[derive(Default)]
pub struct Exchange;

#[workflow_methods]
impl Exchange {
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, message: String) -> WorkflowResult<String> {
        let once = RetryPolicy::builder().maximum_attempts(1).build();
        let options = ActivityOptions::with_start_to_close_timeout(CALL_TIMEOUT).retry_policy(once);
        Ok(context.execute_activity(Desk::answer, message, options.build()).await?)
    }
}
