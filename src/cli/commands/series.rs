//! `stdiff series`: follows drift along a training run.

use std::path::{Path, PathBuf};

use stdiff::{Format, Options, Result, SeriesOptions, Style};

use crate::cli::args::{Against, SeriesArgs};
use crate::cli::exit::Exit;
use crate::cli::outputs::Outputs;
use crate::cli::{diagnostics, progress, terminal};

const FORMATS: [Format; 3] = [Format::Text, Format::Json, Format::Html];

pub fn run(args: &SeriesArgs) -> Result<Exit> {
    terminal::set_color(args.output.color);
    let verbosity = args.output.verbosity();

    let mut inputs: Vec<&Path> = args.checkpoints.iter().map(PathBuf::as_path).collect();
    inputs.extend(args.gate.policy.as_deref());
    let outputs = Outputs::prepare(&args.output, &FORMATS, &inputs)?;

    let mut common = args.input.options()?;
    args.gate.apply(&mut common)?;
    common.no_renames = args.no_renames;

    let series = progress::with_bar(verbosity, common, |common| {
        stdiff::series(&args.checkpoints, &options(args, common))
    })?;
    diagnostics::warnings(verbosity, &series.warnings);
    outputs.emit(&style(args), |format, style, out| {
        series.write(format, style, out)
    })?;

    if series.first_failure.is_none() || args.gate.exit_zero {
        Ok(Exit::Success)
    } else {
        Ok(Exit::GateFailed)
    }
}

fn options(args: &SeriesArgs, common: Options) -> SeriesOptions {
    let mut options = SeriesOptions::default();
    options.common = common;
    options.open = args.input.open_options();
    options.against_first = args.against == Against::First;
    options.always_gate = args.gate.policy.is_some();
    options
}

fn style(args: &SeriesArgs) -> Style {
    let mut style = Style::default();
    style.all = args.all;
    style.top = args.top;
    style
}
