//! The edge of the program: arguments, environment, terminal and exit status.

mod args;
mod git;
mod outputs;
mod settings;
mod terminal;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};
use stdiff::{
    Adapter, Checkpoint, Format, InspectOptions, OpenOptions, Report, Result, SeriesOptions, Style,
};

use args::{Against, Cli, Command, DiffArgs, InspectArgs, SeriesArgs};
use outputs::Outputs;

/// The exit status.
enum Exit {
    Passed = 0,
    Failed = 1,
    NoVerdict = 2,
}

impl Exit {
    fn of(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            let _ = write!(
                anstream::stderr(),
                "{}",
                terminal::without_secrets(&error.render().ansi().to_string())
            );
            return ExitCode::from(Exit::NoVerdict as u8);
        }
        Err(help) => help.exit(),
    };
    let done = |result: Result<()>| result.map(|()| Exit::Passed);
    let result = match &cli.command {
        None => diff(&cli.diff),
        Some(Command::Diff(args)) => diff(args),
        Some(Command::Inspect(args)) => done(inspect(args)),
        Some(Command::Series(args)) => series(args),
        Some(Command::GitDiff(args)) => done(git::run(args)),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "stdiff", &mut script);
            done(terminal::print(|out| out.write_all(&script)))
        }
        Some(Command::Man) => done(terminal::print(|out| {
            clap_mangen::Man::new(Cli::command()).render(out)
        })),
        Some(Command::Schema) => done(terminal::print(|out| {
            writeln!(out, "{}", Report::json_schema())
        })),
    };
    ExitCode::from(
        result
            .inspect_err(terminal::complain)
            .unwrap_or(Exit::NoVerdict) as u8,
    )
}

/// Opens both sides at once: each may wait for a server, or parse a large header.
fn open_both(
    before: &Path,
    after: &Path,
    options: &OpenOptions,
) -> Result<(Checkpoint, Checkpoint)> {
    std::thread::scope(|scope| {
        let after = scope.spawn(|| Checkpoint::open_with(after, options));
        Ok((
            Checkpoint::open_with(before, options)?,
            after.join().expect("opening does not panic")?,
        ))
    })
}

fn diff(args: &DiffArgs) -> Result<Exit> {
    let (before, after) = args
        .before
        .as_deref()
        .zip(args.after.as_deref())
        .expect("clap requires both");
    let inputs: Vec<&Path> = [
        Some(before),
        Some(after),
        args.gate.policy.as_deref(),
        args.lora.as_deref(),
    ]
    .into_iter()
    .flatten()
    .collect();
    let formats = [
        Format::Text,
        Format::Json,
        Format::Markdown,
        Format::Junit,
        Format::Html,
    ];
    let outputs = Outputs::prepare(&args.output, &formats, &inputs)?;
    let mut options = args.gate.apply(args.compare.options(&args.input)?)?;
    options.pictures = outputs.includes(Format::Html);

    let open = args.input.open_options();
    options.lora = args
        .lora
        .as_ref()
        .map(|path| Adapter::open_with(path, &open))
        .transpose()?
        .map(Arc::new);
    let (before, after) = open_both(before, after, &open)?;
    let report = terminal::with_progress(options, args.output.quiet, |options| {
        stdiff::compare(&before, &after, &options)
    })?;
    report
        .gate
        .warnings
        .iter()
        .filter(|_| !args.output.quiet)
        .for_each(|warning| terminal::warn(warning));
    outputs.emit(&args.rows.style(), |format, style, out| {
        report.write(format, style, out)
    })?;
    let exit = Exit::of(report.gate.passed || args.gate.exit_zero);
    // The process is about to end, and freeing 100,000 rows one by one takes a while.
    std::mem::forget((report, before, after));
    Ok(exit)
}

fn inspect(args: &InspectArgs) -> Result<()> {
    let outputs = Outputs::prepare(
        &args.output,
        &[Format::Text, Format::Json],
        &[&args.checkpoint],
    )?;
    let options = args.input.options()?;
    let checkpoint = Checkpoint::open_with(&args.checkpoint, &args.input.open_options())?;
    let inspection = terminal::with_progress(options, args.output.quiet, |common| {
        let mut options = InspectOptions::default();
        (options.common, options.stats, options.file_order) = (common, args.stats, args.no_sort);
        stdiff::inspect(&checkpoint, &options)
    })?;
    let mut style = Style::default();
    (style.tree, style.all, style.metadata) = (
        args.tree || args.no_aggregate,
        args.no_aggregate,
        args.metadata,
    );
    outputs.emit(&style, |format, style, out| {
        inspection.write(format, style, out)
    })
}

fn series(args: &SeriesArgs) -> Result<Exit> {
    let inputs: Vec<&Path> = args
        .checkpoints
        .iter()
        .chain(&args.gate.policy)
        .map(|path| path.as_path())
        .collect();
    let outputs = Outputs::prepare(
        &args.output,
        &[Format::Text, Format::Json, Format::Html],
        &inputs,
    )?;
    let mut options = args.gate.apply(args.input.options()?)?;
    options.no_renames = args.no_renames;
    let series = terminal::with_progress(options, args.output.quiet, |common| {
        let mut options = SeriesOptions::default();
        (options.common, options.open, options.against_first) = (
            common,
            args.input.open_options(),
            args.against == Against::First,
        );
        stdiff::series(&args.checkpoints, &options)
    })?;
    series
        .warnings
        .iter()
        .filter(|_| !args.output.quiet)
        .for_each(|warning| terminal::warn(warning));
    let mut style = Style::default();
    (style.all, style.top) = (args.all, args.top);
    outputs.emit(&style, |format, style, out| {
        series.write(format, style, out)
    })?;
    Ok(Exit::of(
        series.first_failure.is_none() || args.gate.exit_zero,
    ))
}
