//! `stdiff schema`: prints the JSON Schema of the JSON report, or of a fingerprint.

use stdiff::{Fingerprint, Report, Result};

use crate::cli::args::SchemaArg;
use crate::cli::exit::Exit;
use crate::cli::terminal;

pub fn run(of: SchemaArg) -> Result<Exit> {
    let schema = match of {
        SchemaArg::Report => Report::json_schema(),
        SchemaArg::Fingerprint => Fingerprint::json_schema(),
    };
    terminal::print(|out| writeln!(out, "{schema}"))?;
    Ok(Exit::Success)
}
