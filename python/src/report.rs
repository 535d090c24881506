//! A finished report, and its renderings.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use stdiff::{Format, Sort, Style};

/// By the names that `--format` has.
const FORMATS: [(&str, Format); 5] = [
    ("text", Format::Text),
    ("json", Format::Json),
    ("markdown", Format::Markdown),
    ("junit", Format::Junit),
    ("html", Format::Html),
];

/// By the names that `--sort` has.
const SORTS: [(&str, Sort); 4] = [
    ("drift", Sort::Drift),
    ("max-abs", Sort::MaxAbs),
    ("size", Sort::Size),
    ("name", Sort::Name),
];

/// A comparison and its verdict.
#[pyclass(frozen, module = "stdiff._native")]
pub struct Report {
    pub report: stdiff::Report,
    /// For the page. It is empty unless both sides are paths.
    pub show_command: Vec<String>,
}

#[pymethods]
impl Report {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let report = serde_json::from_str(json);
        let report = report.map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self {
            report,
            show_command: Vec::new(),
        })
    }

    #[getter]
    fn passed(&self) -> bool {
        self.report.gate.passed
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.report.gate.warnings.clone()
    }

    #[pyo3(signature = (format, *, all=false, top=None, sort="drift", color=false))]
    fn render(
        &self,
        py: Python<'_>,
        format: &str,
        all: bool,
        top: Option<usize>,
        sort: &str,
        color: bool,
    ) -> PyResult<String> {
        let format = named("format", format, &FORMATS)?;
        let mut style = Style::default();
        style.all = all;
        style.top = top;
        style.sort = named("sort", sort, &SORTS)?;
        style.color = color;
        if format == Format::Html {
            style.show_command = self.show_command.clone();
        }
        let mut text = Vec::new();
        py.detach(|| self.report.write(format, &style, &mut text))?;
        Ok(String::from_utf8(text)?)
    }
}

/// The format that a file's extension stands for.
#[pyfunction]
pub fn format_of(path: PathBuf) -> Option<&'static str> {
    let wanted = Format::of_path(path)?;
    let (name, _) = FORMATS.iter().find(|(_, format)| *format == wanted)?;
    Some(name)
}

fn named<T: Copy>(keyword: &str, wanted: &str, choices: &[(&str, T)]) -> PyResult<T> {
    if let Some((_, choice)) = choices.iter().find(|(name, _)| *name == wanted) {
        return Ok(*choice);
    }
    let names = Vec::from_iter(choices.iter().map(|(name, _)| name));
    let message = format!("{keyword} is one of {names:?}, and not {wanted:?}");
    Err(PyValueError::new_err(message))
}
