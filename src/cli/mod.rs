//! The edge of the program: arguments, environment, terminal and exit status.
//!
//! This file only dispatches. Each command has its own file in [`commands`], and reaches the
//! library through its public API alone.

mod ambiguous;
mod args;
mod commands;
mod diagnostics;
mod draft;
mod examples;
mod existing;
mod exit;
mod flags;
mod inputs;
mod offers;
mod outputs;
mod panics;
mod progress;
mod settings;
mod terminal;

use std::env;
use std::process::ExitCode;

use clap::Parser;
use stdiff::Result;

use args::{Cli, Command};
use exit::Exit;

pub fn main() -> ExitCode {
    panics::exit_on_panic();
    let cli = match Cli::try_parse_from(ambiguous::disambiguate(env::args_os().collect())) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            diagnostics::usage_error(&error);
            outputs::remove_verdicts_named_in(env::args_os().skip(1));
            return Exit::NoVerdict.into();
        }
        // clap hands back `--help` and `--version` as errors that go to stdout.
        Err(help) => help.exit(),
    };
    match dispatch(&cli) {
        Ok(exit) => exit.into(),
        Err(error) => {
            diagnostics::error(&error);
            Exit::NoVerdict.into()
        }
    }
}

fn dispatch(cli: &Cli) -> Result<Exit> {
    match &cli.command {
        None => commands::diff::run(&cli.diff),
        Some(Command::Diff(args)) => commands::diff::run(args),
        Some(Command::Show(args)) => commands::show::run(args),
        Some(Command::Inspect(args)) => commands::inspect::run(args),
        Some(Command::Series(args)) => commands::series::run(args),
        Some(Command::Policy(args)) => commands::policy::run(args),
        Some(Command::Fingerprint(args)) => commands::fingerprint::run(args),
        Some(Command::GitDiff(args)) => commands::git_diff::run(args),
        Some(Command::Completions { shell }) => commands::completions::run(*shell),
        Some(Command::Man) => commands::man::run(),
        Some(Command::Schema { of }) => commands::schema::run(*of),
    }
}
