//! Runs the library's work without the GIL, so that Ctrl-C can end the wait for it.
//!
//! The work gets a thread of its own, and never enters Python. What it needs from there, it asks of
//! the thread that called. That thread has the user's CUDA stream and gets the signals, and work that
//! was left behind cannot touch an interpreter that is shutting down.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use stdiff::{Error, ErrorKind, Result};

use crate::error::{bug, to_python};

/// How often the caller looks for Ctrl-C. A person does not notice this long.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// As much as the command's main thread has, since readers recurse.
const STACK_BYTES: usize = 8 << 20;

enum Message {
    Call(Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>),
    Finished,
}

/// The Python thread that waits for a job.
#[derive(Clone)]
pub struct Caller {
    messages: Sender<Message>,
    has_left: Arc<AtomicBool>,
}

impl Caller {
    /// Has it run `call`. An exception ends the job, and is raised there as it is.
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replies) = mpsc::channel();
        let message = Message::Call(Box::new(move |py| {
            let _ = reply.send(call(py)?);
            Ok(())
        }));
        self.messages.send(message).map_err(|_| cancelled())?;
        replies.recv().map_err(|_| cancelled())
    }

    /// For [`stdiff::Options::cancel`].
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.has_left.clone()
    }

    /// Fails once it has stopped waiting.
    pub fn check_waiting(&self) -> Result<()> {
        if self.has_left.load(Relaxed) {
            return Err(cancelled());
        }
        Ok(())
    }
}

/// Returns what `work` does. On an exception it returns at once, and the work is told to stop.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (messages, inbox) = mpsc::channel();
    let has_left = Arc::new(AtomicBool::new(false));
    let caller = Caller {
        messages,
        has_left: has_left.clone(),
    };
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    let worker = builder.name("stdiff".to_owned()).spawn(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&caller)));
        let _ = caller.messages.send(Message::Finished);
        outcome
    })?;

    let served = serve(py, inbox);
    has_left.store(true, Relaxed);
    served?;
    match py.detach(|| worker.join()).flatten() {
        Ok(outcome) => outcome.map_err(to_python),
        Err(_) => Err(to_python(bug("a thread panicked"))),
    }
}

fn serve(py: Python<'_>, mut inbox: Receiver<Message>) -> PyResult<()> {
    loop {
        // A `Receiver` is not `Sync`, so only a unique borrow of it can leave the GIL.
        let inbox = &mut inbox;
        match py.detach(move || inbox.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(Message::Call(call)) => call(py)?,
            Ok(Message::Finished) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        py.check_signals()?;
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "it was cancelled", "run it again")
}
