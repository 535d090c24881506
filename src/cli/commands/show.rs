//! `stdiff show`: looks inside one tensor.

use stdiff::{Format, Options, Result, ShowOptions, Style};

use super::diff::open_both;
use crate::cli::args::ShowArgs;
use crate::cli::exit::Exit;
use crate::cli::outputs::Outputs;
use crate::cli::{progress, terminal};

const FORMATS: [Format; 2] = [Format::Text, Format::Json];

pub fn run(args: &ShowArgs) -> Result<Exit> {
    terminal::set_color(args.output.color);
    let mut inputs = vec![args.before.as_path(), args.after.as_path()];
    inputs.extend(args.policy.as_deref());
    inputs.extend(args.flags.paths());
    let outputs = Outputs::prepare(&args.output, &FORMATS, &inputs)?;

    let mut settings = args.flags.settings()?;
    if let Some(path) = &args.policy {
        settings.set("policy", path)?;
    }
    let common = settings.options()?;
    let sides = open_both(&args.before, &args.after, &settings.open)?;

    let closeup = progress::with_bar(args.output.verbosity(), common, |common| {
        stdiff::show(
            &sides.before,
            &sides.after,
            &args.tensor,
            &options(args, common),
        )
    })?;
    outputs.emit(&Style::default(), |format, style, out| {
        closeup.write(format, style, out)
    })?;
    Ok(Exit::Success)
}

fn options(args: &ShowArgs, common: Options) -> ShowOptions {
    let mut options = ShowOptions::default();
    options.common = common;
    options.top = args.top.unwrap_or(options.top);
    options.axis = args.axis;
    options.groups = args.groups;
    options
}
