//! The library's errors as Python's.

use pyo3::prelude::*;
use pyo3::types::PyString;
use stdiff::{Error, ErrorKind};

mod python {
    pyo3::import_exception!(stdiff._errors, Error);
}

/// As `stdiff.Error`.
pub fn to_python(error: Error) -> PyErr {
    python::Error::new_err(error.to_string())
}

/// What no input should be able to cause.
pub fn bug(cause: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("stdiff has a bug, and there is no verdict: {cause}"),
        "report this message, with `stdiff.__version__`",
    )
}

/// For the messages that the package words itself.
#[pyfunction]
pub fn without_secrets(message: &Bound<'_, PyString>) -> String {
    stdiff::without_secrets(&message.to_string_lossy())
}
