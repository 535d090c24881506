//! The library's table of settings, and those that a call gives.

use std::ffi::OsString;

use pyo3::prelude::*;
use stdiff::{OpenOptions, Options, Result, Settings};

use crate::error::to_python;
use crate::job::{self, Caller};

/// A `stdiff._keywords.Given`.
#[derive(FromPyObject)]
pub struct Given {
    name: String,
    value: OsString,
}

/// A row of the table, which Python gets as a dict.
#[derive(IntoPyObject)]
pub struct Row {
    name: &'static str,
    kind: String,
    value_name: &'static str,
    help: &'static str,
}

/// Every setting.
#[pyfunction]
pub fn all_settings() -> Vec<Row> {
    let rows = Settings::all().map(|setting| Row {
        name: setting.name,
        kind: format!("{:?}", setting.kind),
        value_name: setting.value_name,
        help: setting.help,
    });
    rows.collect()
}

/// Call it with the GIL, which keeps other Python threads from changing the environment meanwhile.
pub fn parse(given: &[Given]) -> PyResult<Settings> {
    let mut settings = Settings::default();
    settings.open = OpenOptions::from_env();
    for Given { name, value } in given {
        settings.set(name, value).map_err(to_python)?;
    }
    Ok(settings)
}

/// The options of a job that ends when its caller leaves.
pub fn options_for(settings: &Settings, caller: &Caller) -> Result<Options> {
    let mut options = settings.options()?;
    options.cancel = Some(caller.cancel_flag());
    Ok(options)
}

/// Those of `names` of which the settings say whether they are frozen or expected to change.
#[pyfunction]
pub fn with_stated_movement(
    py: Python<'_>,
    given: Vec<Given>,
    mut names: Vec<String>,
) -> PyResult<Vec<String>> {
    let settings = parse(&given)?;
    job::run(py, move |_| {
        let policy = settings.options()?.policy;
        let mut patterns = [policy.frozen, policy.expect_changed].concat();
        for rule in policy.rules {
            if rule.frozen.is_some() || rule.expect_changed.is_some() {
                patterns.extend(rule.patterns);
            }
        }
        names.retain(|name| patterns.iter().any(|pattern| pattern.matches(name)));
        Ok(names)
    })
}
