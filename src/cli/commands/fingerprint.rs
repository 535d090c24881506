//! `stdiff fingerprint`: writes a small file that stands in for a checkpoint.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use stdiff::{
    Adapter, Checkpoint, Error, ErrorKind, Fingerprint, FingerprintOptions, Options, Result,
};

use crate::cli::args::FingerprintArgs;
use crate::cli::existing::Existing;
use crate::cli::exit::Exit;
use crate::cli::inputs::{is_input, is_same_file};
use crate::cli::outputs::check_writable;
use crate::cli::settings::parse_all;
use crate::cli::terminal::{self, Verbosity};
use crate::cli::{diagnostics, draft, progress};

pub fn run(args: &FingerprintArgs) -> Result<Exit> {
    let verbosity = if args.quiet {
        Verbosity::Quiet
    } else {
        Verbosity::Normal
    };
    if let Some(path) = &args.output {
        check_output(path, args).map_err(|error| error.in_file(path.display()))?;
    }
    let common = options(args)?;
    let checkpoint = Checkpoint::open_with(&args.checkpoint, &args.input.open_options())?;

    let fingerprint = progress::with_bar(verbosity, common, |common| {
        let mut options = FingerprintOptions::default();
        options.common = common;
        stdiff::fingerprint(&checkpoint, &options)
    })?;
    diagnostics::warnings(verbosity, fingerprint.notes());
    match &args.output {
        Some(path) => save(&fingerprint, path).map_err(|error| error.in_file(path.display()))?,
        None => terminal::print(|out| write!(out, "{fingerprint}"))?,
    }
    Ok(Exit::Success)
}

fn options(args: &FingerprintArgs) -> Result<Options> {
    let mut options = args.input.options()?;
    options.policy.before_prefix = args.prefix.clone();
    options.policy.renames = parse_all(&args.rename)?;
    if let Some(dtype) = &args.cast {
        options.policy.set_cast(dtype)?;
    }
    if let Some(path) = &args.lora {
        let adapter = Adapter::open_with(path, &args.input.open_options())?;
        options.lora = Some(Arc::new(adapter));
    }
    Ok(options)
}

/// A fingerprint may have any name, so no extension keeps it from replacing some other weights.
fn check_output(path: &Path, args: &FingerprintArgs) -> Result<()> {
    let mut inputs = vec![args.checkpoint.as_path()];
    inputs.extend(args.lora.as_deref());
    let would_destroy = match Existing::at(path) {
        // The last one may well lie in the model's folder.
        Existing::Fingerprint => is_same_file(path, &args.checkpoint),
        _ => is_input(path, &inputs) || (path.is_file() && Checkpoint::open(path).is_ok()),
    };
    if would_destroy {
        return Err(Error::new(
            ErrorKind::Usage,
            "this is an input or a checkpoint, or lies in one, and the fingerprint would replace it",
            "give -o another path",
        ));
    }
    check_writable(path)
}

/// The file is replaced only by a whole fingerprint.
fn save(fingerprint: &Fingerprint, path: &Path) -> Result<()> {
    draft::uninterrupted(|| {
        let mut draft = draft::create_beside(path)?;
        write!(draft, "{fingerprint}")?;
        draft.persist(path).map_err(|refusal| refusal.error)?;
        Ok(())
    })
}
