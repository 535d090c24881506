//! Repeats a request after a transient fault, with exponential backoff.

use std::thread;
use std::time::Duration;

use super::fault::Fault;
use crate::error::{Error, Result};

/// What a request may spend on faults: six of a low cost, or three of a high cost.
const BUDGET: u32 = 6;

/// The pause doubles with each unit of the budget that is spent, so it runs from 0.25 s to 4 s.
const BACKOFF_UNIT: Duration = Duration::from_millis(125);

/// Whether a request has failed before.
#[derive(Clone, Copy)]
pub(super) enum Attempt {
    First,
    Retry,
}

/// Calls `request` until it succeeds, fails for good or has spent the [`BUDGET`].
pub(super) fn retry<T>(mut request: impl FnMut(Attempt) -> Result<T, Fault>) -> Result<T> {
    let mut attempt = Attempt::First;
    let mut failures = 0;
    let mut spent = 0;
    loop {
        match request(attempt) {
            Ok(value) => return Ok(value),
            Err(Fault::Permanent(error)) => return Err(error),
            Err(Fault::Transient {
                cause,
                cost,
                retry_after,
            }) => {
                failures += 1;
                spent += cost as u32;
                if spent >= BUDGET {
                    return Err(Error::remote(
                        format!("{cause} (tried {failures} times)"),
                        "check the network and the server, and try again",
                    ));
                }
                let backoff = BACKOFF_UNIT * 2u32.pow(spent);
                thread::sleep(retry_after.unwrap_or(backoff));
                attempt = Attempt::Retry;
            }
        }
    }
}
