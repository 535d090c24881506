//! `stdiff show`: looks inside one tensor.

use stdiff::{Format, OpenOptions, Options, Result, ShowOptions, Style};

use super::diff::open_both;
use crate::cli::args::ShowArgs;
use crate::cli::exit::Exit;
use crate::cli::outputs::Outputs;
use crate::cli::settings::lay_over_file;
use crate::cli::{progress, terminal};

const FORMATS: [Format; 2] = [Format::Text, Format::Json];

pub fn run(args: &ShowArgs) -> Result<Exit> {
    terminal::set_color(args.output.color);
    let mut inputs = vec![args.before.as_path(), args.after.as_path()];
    inputs.extend(args.policy.as_deref());
    inputs.extend(args.training.paths());
    let outputs = Outputs::prepare(&args.output, &FORMATS, &inputs)?;

    let open_options = args.input.open_options();
    let common = common_options(args, &open_options)?;
    let sides = open_both(&args.before, &args.after, &open_options)?;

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

fn common_options(args: &ShowArgs, open_options: &OpenOptions) -> Result<Options> {
    let mut common = args.input.options()?;
    args.alignment.apply(&mut common)?;
    common.no_renames = args.no_renames;
    if let Some(dtype) = &args.cast {
        common.policy.set_cast(dtype)?;
    }
    lay_over_file(&mut common.policy, args.policy.as_deref())?;
    args.training.apply(&mut common, open_options)?;
    Ok(common)
}

fn options(args: &ShowArgs, common: Options) -> ShowOptions {
    let mut options = ShowOptions::default();
    options.common = common;
    options.top = args.top.unwrap_or(options.top);
    options.axis = args.axis;
    options.groups = args.groups;
    options
}
