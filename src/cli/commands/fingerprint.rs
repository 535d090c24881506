//! `stdiff fingerprint`: writes a small file that stands in for a checkpoint.

use std::io::Write;
use std::path::Path;

use stdiff::{Checkpoint, Error, ErrorKind, Fingerprint, FingerprintOptions, Result, Settings};

use crate::cli::args::FingerprintArgs;
use crate::cli::existing::Existing;
use crate::cli::exit::Exit;
use crate::cli::inputs::{is_input, is_same_file};
use crate::cli::outputs::check_writable;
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
    let settings = settings(args)?;
    let common = settings.options()?;
    let checkpoint = Checkpoint::open_with(&args.checkpoint, &settings.open)?;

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

/// Its own flags are the settings for BEFORE, in words for one checkpoint.
fn settings(args: &FingerprintArgs) -> Result<Settings> {
    let mut settings = args.flags.settings()?;
    if let Some(prefix) = &args.prefix {
        settings.set("before-prefix", prefix)?;
    }
    for rule in &args.rename {
        settings.set("rename", rule)?;
    }
    if let Some(dtype) = &args.cast {
        settings.set("cast", dtype)?;
    }
    if let Some(path) = &args.lora {
        settings.set("lora", path)?;
    }
    Ok(settings)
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
