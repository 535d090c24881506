//! A comparison, in this process or on an executor's workers.

use std::sync::Arc;
use std::{panic, thread};

use pyo3::prelude::*;
use pyo3::types::PyIterator;
use stdiff::{Checkpoint, Executor, OpenOptions, Options, Result};

use crate::job::{self, Caller};
use crate::report::Report;
use crate::settings::{self, Given};
use crate::side::Side;

struct Sides {
    before: Checkpoint,
    after: Checkpoint,
}

impl Sides {
    /// Opens both at once: each may wait for a server.
    fn open(before: Side, after: Side, options: &OpenOptions, caller: &Caller) -> Result<Self> {
        thread::scope(|scope| {
            let builder = thread::Builder::new();
            let opening_after = builder.spawn_scoped(scope, || after.open(options, caller))?;
            let before = before.open(options, caller)?;
            let after = opening_after.join();
            let after = after.unwrap_or_else(|panic| panic::resume_unwind(panic))?;
            Ok(Self { before, after })
        })
    }
}

/// Compares two sides. `run_parts` takes a list of parts, and yields their answers in order.
#[pyfunction]
#[pyo3(signature = (before, after, given, *, pictures, run_parts))]
pub fn compare(
    py: Python<'_>,
    before: Side,
    after: Side,
    given: Vec<Given>,
    pictures: bool,
    run_parts: Option<Py<PyAny>>,
) -> PyResult<Report> {
    let settings = settings::parse(&given)?;
    let show_command = match (&before, &after) {
        (Side::Stored { source: before }, Side::Stored { source: after }) => {
            settings.show_command(before, after)
        }
        _ => Vec::new(),
    };
    let report = job::run(py, move |caller| {
        let mut options = settings::options_for(&settings, caller)?;
        options.pictures = pictures;
        let Sides { before, after } = Sides::open(before, after, &settings.open, caller)?;
        let Some(run_parts) = run_parts else {
            return stdiff::compare(&before, &after, &options);
        };
        let run_parts = Arc::new(run_parts);
        let executor = PythonExecutor { run_parts, caller };
        stdiff::compare_in_parts(&before, &after, &options, &executor)
    })?;
    Ok(Report {
        report,
        show_command,
    })
}

struct PythonExecutor<'a> {
    run_parts: Arc<Py<PyAny>>,
    caller: &'a Caller,
}

impl Executor for PythonExecutor<'_> {
    fn run(&self, parts: &[Vec<u8>], accept: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let run_parts = self.run_parts.clone();
        let parts = parts.to_vec();
        let answers = self.caller.call(move |py| {
            let answers = run_parts.bind(py).call1((parts,))?.try_iter()?;
            Ok(Arc::new(answers.unbind()))
        })?;
        loop {
            let answers = answers.clone();
            match self.caller.call(move |py| next_answer(answers.bind(py)))? {
                Some(answer) => accept(&answer)?,
                None => return Ok(()),
            }
        }
    }
}

fn next_answer(answers: &Bound<'_, PyIterator>) -> PyResult<Option<Vec<u8>>> {
    match answers.clone().next() {
        Some(answer) => Ok(Some(answer?.extract()?)),
        None => Ok(None),
    }
}

/// A comparison's inputs, as one of an executor's processes has opened them.
#[pyclass(frozen, module = "stdiff._native")]
pub struct Worker {
    sides: Arc<Sides>,
    options: Options,
}

#[pymethods]
impl Worker {
    #[new]
    #[pyo3(signature = (before, after, given, *, pictures))]
    fn new(
        py: Python<'_>,
        before: Side,
        after: Side,
        given: Vec<Given>,
        pictures: bool,
    ) -> PyResult<Self> {
        let settings = settings::parse(&given)?;
        job::run(py, move |caller| {
            let mut options = settings.options()?;
            options.pictures = pictures;
            let sides = Arc::new(Sides::open(before, after, &settings.open, caller)?);
            Ok(Self { sides, options })
        })
    }

    /// The answer to one part.
    fn measure(&self, py: Python<'_>, part: Vec<u8>) -> PyResult<Vec<u8>> {
        let sides = self.sides.clone();
        let mut options = self.options.clone();
        job::run(py, move |caller| {
            options.cancel = Some(caller.cancel_flag());
            stdiff::measure_part(&sides.before, &sides.after, &options, &part)
        })
    }
}
