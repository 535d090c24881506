//! `stdiff inspect`: lists one checkpoint.

use stdiff::{Checkpoint, Format, InspectOptions, Options, Result, Style};

use crate::cli::args::InspectArgs;
use crate::cli::exit::Exit;
use crate::cli::outputs::Outputs;
use crate::cli::{progress, terminal};

const FORMATS: [Format; 2] = [Format::Text, Format::Json];

pub fn run(args: &InspectArgs) -> Result<Exit> {
    terminal::set_color(args.output.color);
    let outputs = Outputs::prepare(&args.output, &FORMATS, &[&args.checkpoint])?;

    let settings = args.flags.settings()?;
    let common = settings.options()?;
    let checkpoint = Checkpoint::open_with(&args.checkpoint, &settings.open)?;

    let inspection = progress::with_bar(args.output.verbosity(), common, |common| {
        stdiff::inspect(&checkpoint, &options(args, common))
    })?;
    outputs.emit(&style(args), |format, style, out| {
        inspection.write(format, style, out)
    })?;
    Ok(Exit::Success)
}

fn options(args: &InspectArgs, common: Options) -> InspectOptions {
    let mut options = InspectOptions::default();
    options.common = common;
    options.stats = args.stats;
    options.file_order = args.no_sort;
    options
}

fn style(args: &InspectArgs) -> Style {
    let mut style = Style::default();
    style.tree = args.tree || args.no_aggregate;
    style.all = args.no_aggregate;
    style.metadata = args.metadata;
    style
}
