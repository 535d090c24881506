//! The job that makes a fingerprint.

use pyo3::prelude::*;
use stdiff::FingerprintOptions;

use crate::job;
use crate::settings::{self, Given};
use crate::side::Side;

/// Python gets it as a dict.
#[derive(IntoPyObject)]
pub struct Fingerprint {
    text: String,
    notes: Vec<String>,
}

/// Makes a side's fingerprint.
#[pyfunction]
pub fn fingerprint(py: Python<'_>, side: Side, given: Vec<Given>) -> PyResult<Fingerprint> {
    let settings = settings::parse(&given)?;
    job::run(py, move |caller| {
        let mut options = FingerprintOptions::default();
        options.common = settings::options_for(&settings, caller)?;
        let checkpoint = side.open(&settings.open, caller)?;
        let fingerprint = stdiff::fingerprint(&checkpoint, &options)?;
        Ok(Fingerprint {
            text: fingerprint.to_string(),
            notes: fingerprint.notes().to_vec(),
        })
    })
}
