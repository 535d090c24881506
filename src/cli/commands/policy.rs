//! `stdiff policy`: prints the tightest readable policy that a pair passes.

use stdiff::{PolicyOptions, Result};

use super::diff::open_both;
use crate::cli::args::PolicyArgs;
use crate::cli::exit::Exit;
use crate::cli::terminal::{self, Verbosity};
use crate::cli::{diagnostics, progress};

pub fn run(args: &PolicyArgs) -> Result<Exit> {
    let mut settings = args.flags.settings()?;
    if let Some(path) = &args.policy {
        settings.set("policy", path)?;
    }
    let common = settings.options()?;
    let sides = open_both(&args.before, &args.after, &settings.open)?;

    let policy = progress::with_bar(Verbosity::Normal, common, |common| {
        let mut options = PolicyOptions::default();
        options.common = common;
        options.open = settings.open;
        options.headroom = args.headroom.unwrap_or(options.headroom);
        stdiff::write_policy(&sides.before, &sides.after, &options)
    })?;
    terminal::print(|out| out.write_all(policy.as_bytes()))?;
    // The policy goes to a file as a rule, where nobody sees its comments.
    if policy.contains("CAUTION:") {
        let warning =
            "this policy leaves some values unchecked: read its CAUTION comments".to_owned();
        diagnostics::warnings(Verbosity::Normal, &[warning]);
    }
    Ok(Exit::Success)
}
