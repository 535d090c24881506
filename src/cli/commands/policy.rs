//! `stdiff policy`: prints the tightest readable policy that a pair passes.

use std::ffi::OsString;
use std::mem;
use std::sync::Arc;

use clap::Parser;
use clap::error::ErrorKind;
use stdiff::{Adapter, Policy, PolicyOptions, Result};

use super::diff::open_both;
use crate::cli::args::{Cli, PolicyArgs};
use crate::cli::exit::Exit;
use crate::cli::progress;
use crate::cli::terminal::{self, Verbosity};

pub fn run(args: &PolicyArgs) -> Result<Exit> {
    let open_options = args.input.open_options();
    let mut common = args.input.options()?;
    args.alignment.apply(&mut common)?;
    if let Some(dtype) = &args.cast {
        common.policy.set_cast(dtype)?;
    }
    if let Some(path) = &args.policy {
        let from_flags = mem::replace(&mut common.policy, Policy::from_file(path)?);
        common.policy.merge(from_flags);
    }
    if let Some(path) = &args.lora {
        common.lora = Some(Arc::new(Adapter::open_with(path, &open_options)?));
    }
    let sides = open_both(&args.before, &args.after, &open_options)?;

    let policy = progress::with_bar(Verbosity::Normal, common, |common| {
        let mut options = PolicyOptions::default();
        options.common = common;
        options.open = open_options;
        options.headroom = args.headroom.unwrap_or(options.headroom);
        stdiff::write_policy(&sides.before, &sides.after, &options)
    })?;
    terminal::print(|out| out.write_all(policy.as_bytes()))?;
    Ok(Exit::Success)
}

/// The command line, with `diff` put in where `policy` is BEFORE and not this command.
///
/// In reinforcement learning it is a common name for a folder, and `stdiff policy reference`
/// compares two. Only clap knows which words are paths, and which are the values of flags.
pub fn disambiguate(words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|word| word != "policy") {
        return words;
    }
    let mut as_diff = words.clone();
    as_diff.insert(1, "diff".into());
    match Cli::try_parse_from(&as_diff).map_err(|error| error.kind()) {
        // A third path or `--headroom`; no second path; `--help`.
        Err(
            ErrorKind::UnknownArgument
            | ErrorKind::MissingRequiredArgument
            | ErrorKind::DisplayHelp,
        ) => words,
        _ => as_diff,
    }
}
