//! `stdiff diff`, the default command: compares two checkpoints, and gates.

use std::path::Path;
use std::{mem, thread};

use stdiff::{Checkpoint, Format, OpenOptions, Result};

use crate::cli::args::DiffArgs;
use crate::cli::exit::Exit;
use crate::cli::outputs::Outputs;
use crate::cli::{diagnostics, progress, terminal};

const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Json,
    Format::Markdown,
    Format::Junit,
    Format::Html,
];

pub(super) struct Sides {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

pub fn run(args: &DiffArgs) -> Result<Exit> {
    terminal::set_color(args.output.color);
    let verbosity = args.output.verbosity();
    let before = args.before.as_deref().expect("clap requires BEFORE");
    let after = args.after.as_deref().expect("clap requires AFTER");

    let mut inputs = vec![before, after];
    inputs.extend(args.flags.paths());
    let outputs = Outputs::prepare(&args.output, &FORMATS, &inputs)?;

    let settings = args.flags.settings()?;
    let mut options = settings.options()?;
    options.pictures = outputs.includes(Format::Html);
    let sides = open_both(before, after, &settings.open)?;

    let report = progress::with_bar(verbosity, options, |options| {
        stdiff::compare(&sides.before, &sides.after, &options)
    })?;
    diagnostics::warnings(verbosity, &report.gate.warnings);
    let mut style = args.rows.style();
    style.show_command = settings.show_command(before, after);
    outputs.emit(&style, |format, style, out| {
        report.write(format, style, out)
    })?;

    let passed = report.gate.passed;
    // The process is about to end, and freeing 100,000 rows one by one takes a while.
    mem::forget(report);
    mem::forget(sides);
    if passed || args.exit_zero {
        Ok(Exit::Success)
    } else {
        Ok(Exit::GateFailed)
    }
}

/// Opens both sides at once: each may wait for a server, or parse a large header.
pub(super) fn open_both(before: &Path, after: &Path, options: &OpenOptions) -> Result<Sides> {
    thread::scope(|scope| {
        let opening_after = scope.spawn(|| Checkpoint::open_with(after, options));
        let before = Checkpoint::open_with(before, options)?;
        let after = opening_after.join().expect("a panic ends the process")?;
        Ok(Sides { before, after })
    })
}
