//! `stdiff schema`: prints the JSON Schema of the JSON report.

use stdiff::{Report, Result};

use crate::cli::exit::Exit;
use crate::cli::terminal;

pub fn run() -> Result<Exit> {
    terminal::print(|out| writeln!(out, "{}", Report::json_schema()))?;
    Ok(Exit::Success)
}
