//! `stdiff._native`: the library's jobs, for the Python package in ../stdiff.
//!
//! It is private. The package checks what users give it, and stdiff/_native.pyi has the types.

mod compare;
mod dlpack;
mod error;
mod fingerprint;
mod job;
mod memory;
mod outputs;
mod report;
mod settings;
mod side;
mod staging;
mod weights;

// The command's rules for which files a report may replace. They use nothing of the library.
#[path = "../../src/cli/existing.rs"]
mod existing;
#[path = "../../src/cli/inputs.rs"]
#[allow(dead_code, reason = "the command uses more of it")]
mod inputs;

use pyo3::prelude::*;

/// The native half of stdiff.
#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::compare::{Worker, compare};
    #[pymodule_export]
    use crate::dlpack::Dlpack;
    #[pymodule_export]
    use crate::error::without_secrets;
    #[pymodule_export]
    use crate::fingerprint::fingerprint;
    #[pymodule_export]
    use crate::outputs::{fingerprint_would_destroy, holds_verdict, is_input};
    #[pymodule_export]
    use crate::report::{Report, format_of};
    #[pymodule_export]
    use crate::settings::{all_settings, with_stated_movement};
    #[pymodule_export]
    use crate::side::metadata_of;
    #[pymodule_export]
    use crate::weights::{Values, Weights, read_row_major};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
