//! Posting a notification.

use std::time::Duration;

use reqwest::blocking::Client;

use crate::error::{Context, Error, Result};
use crate::formats::notification::{Notification, signature};

const PATIENCE: Duration = Duration::from_secs(10);

/// A webhook's URL is often its secret, so no error names it.
pub fn post(url: &str, secret: Option<&str>, note: &Notification, body: String) -> Result<()> {
    let client = Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none()).build();
    let sent_at = jiff::Timestamp::now().as_second();
    let mut request = (client.doing("set up a webhook")?.post(url))
        .header("Content-Type", "application/json")
        .header("X-Metasquad-Event", note.event.name())
        .header("X-Metasquad-Delivery", &note.id)
        .header("X-Metasquad-Timestamp", sent_at);
    if let Some(secret) = secret {
        request = request.header("X-Metasquad-Signature", signature(secret, sent_at, &body));
    }
    let response = request.body(body).send().map_err(|failure| {
        let failure = failure.without_url();
        let cause = std::iter::successors(Some(&failure as &dyn std::error::Error), |error| error.source()).last();
        Error::failed(format!("cannot reach the webhook: {}", cause.unwrap_or(&failure)))
    })?;
    let status = response.status();
    if status.is_success() { Ok(()) } else { Err(Error::failed(format!("the webhook answered {status}"))) }
}
