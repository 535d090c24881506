//! `stdiff series`: follows drift along a training run.

use std::path::{Path, PathBuf};

use stdiff::{Format, OpenOptions, Options, Result, SeriesOptions, Style};

use crate::cli::args::{Against, SeriesArgs};
use crate::cli::exit::Exit;
use crate::cli::outputs::Outputs;
use crate::cli::{diagnostics, progress, terminal};

const FORMATS: [Format; 3] = [Format::Text, Format::Json, Format::Html];

pub fn run(args: &SeriesArgs) -> Result<Exit> {
    terminal::set_color(args.output.color);
    let verbosity = args.output.verbosity();

    let mut inputs: Vec<&Path> = args.checkpoints.iter().map(PathBuf::as_path).collect();
    inputs.extend(args.flags.paths());
    let outputs = Outputs::prepare(&args.output, &FORMATS, &inputs)?;

    let settings = args.flags.settings()?;
    let common = settings.options()?;

    let series = progress::with_bar(verbosity, common, |common| {
        stdiff::series(&args.checkpoints, &options(args, common, settings.open))
    })?;
    diagnostics::warnings(verbosity, &series.warnings);
    outputs.emit(&style(args), |format, style, out| {
        series.write(format, style, out)
    })?;

    if series.first_failure.is_none() || args.exit_zero {
        Ok(Exit::Success)
    } else {
        Ok(Exit::GateFailed)
    }
}

fn options(args: &SeriesArgs, common: Options, open: OpenOptions) -> SeriesOptions {
    let mut options = SeriesOptions::default();
    options.common = common;
    options.open = open;
    options.against_first = args.against == Against::First;
    options.always_gate = args.flags.has("policy");
    options
}

fn style(args: &SeriesArgs) -> Style {
    let mut style = Style::default();
    style.all = args.all;
    style.top = args.top;
    style
}
