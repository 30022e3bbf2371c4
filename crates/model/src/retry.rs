//! Sends a request until a whole reply has come, telling the caller of each failure.

use std::time::Duration;

use reqwest::RequestBuilder;

use crate::client::Client;
use crate::failure::Failure;
use crate::stream::{self, Patience};
use crate::{Delta, Error, OnDelta, Reply};

/// With the waits below, this outlasts half a minute of trouble.
const MAX_RETRIES: u32 = 8;
/// Each takes twice as long as the last to notice.
const MAX_STALLS: u32 = 3;
/// A server on this machine that is not listening will not start by itself.
const MAX_LOCAL_RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_OWN_WAIT: Duration = Duration::from_secs(8);
/// A server that asks for more than this is out of quota, not busy.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(120);

pub(crate) async fn until_whole(
    client: &Client,
    http: RequestBuilder,
    on_delta: OnDelta<'_>,
) -> Result<Reply, Error> {
    let mut patience = Patience::of(&client.entry.provider);
    let (mut attempt, mut stalls) = (0, 0);
    loop {
        let failure = match stream::attempt(client, &http, patience, on_delta).await {
            Ok(reply) => return Ok(reply),
            Err(failure) => failure,
        };
        attempt += 1;
        let (reason, asked) = match failure {
            Failure::Transient { reason, after } => (reason, after),
            Failure::Stalled(waited) => {
                // The model may only be slow.
                (stalls, patience) = (stalls + 1, patience.doubled());
                (format!("the model sent nothing for {}", in_words(waited)), None)
            }
            Failure::Unreachable(cause) => {
                let reason = format!("cannot connect to {}: {cause}", client.endpoint.address());
                let (retries, advice) = match client.endpoint.is_loopback() {
                    true => (MAX_LOCAL_RETRIES, "Start the server, or correct --base-url"),
                    false => (MAX_RETRIES, "Check the network, and the base URL"),
                };
                if attempt > retries {
                    return Err(Error::unavailable(format!("{reason}. {advice}.")));
                }
                (reason, None)
            }
            Failure::Final(error) => return Err(error),
        };
        let wait = asked.unwrap_or_else(|| backoff(attempt));
        if wait > LONGEST_ASKED_WAIT {
            return Err(Error::unavailable(format!(
                "{reason}. The quota is spent for {}. Try again then, or choose another model with --model.",
                in_words(wait)
            )));
        }
        if attempt > MAX_RETRIES || stalls > MAX_STALLS {
            return Err(Error::fatal(format!(
                "{reason}. Gave up after {attempt} attempts. Try again, or choose another model with --model."
            )));
        }
        on_delta(Delta::Retry { attempt, wait, reason });
        tokio::time::sleep(wait).await;
    }
}

/// Doubles, less a random quarter so that clients do not all come back at once.
fn backoff(attempt: u32) -> Duration {
    (FIRST_WAIT * 2u32.pow(attempt - 1)).min(LONGEST_OWN_WAIT).mul_f64(1.0 - fastrand::f64() / 4.0)
}

fn in_words(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds => format!("{} hours", seconds / 3600),
    }
}
