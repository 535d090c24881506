//! `stdiff policy`: prints the tightest readable policy that a pair passes.

use std::sync::Arc;

use stdiff::{Adapter, PolicyOptions, Result};

use super::diff::open_both;
use crate::cli::args::PolicyArgs;
use crate::cli::exit::Exit;
use crate::cli::progress;
use crate::cli::settings::lay_over_file;
use crate::cli::terminal::{self, Verbosity};

pub fn run(args: &PolicyArgs) -> Result<Exit> {
    let open_options = args.input.open_options();
    let mut common = args.input.options()?;
    args.alignment.apply(&mut common)?;
    if let Some(dtype) = &args.cast {
        common.policy.set_cast(dtype)?;
    }
    lay_over_file(&mut common.policy, args.policy.as_deref())?;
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
