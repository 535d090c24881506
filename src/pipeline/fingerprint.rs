//! The job that makes a fingerprint.

use std::collections::BTreeMap;
use std::fmt;

use super::options::Options;
use super::{inspect, measure, metadata, needs_elements, replicas};
use crate::checkpoint::fingerprint::{self as format, KeptFile};
use crate::checkpoint::{Checkpoint, Origin, Tensor};
use crate::error::{Error, Result};
use crate::text::{escape, plural, some_of};
use crate::transform;

/// How many tensors a note names. The fingerprint itself marks each of them.
const MAX_NAMED: usize = 4;

/// How to make a fingerprint.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FingerprintOptions {
    /// Of these, the threads, the progress callback and what shapes BEFORE apply: the adapter, and
    /// the policy's `before_prefix`, `renames` and `cast`. Its `only` and `ignore` go by the result.
    pub common: Options,
}

/// A small stand-in for a checkpoint, which tells exactly what changed, and about how far.
///
/// `Display` gives the text to store, `stdiff.fingerprint/1`. [`Checkpoint::open`] reads it back.
#[derive(Debug, Clone)]
pub struct Fingerprint {
    text: String,
    notes: Vec<String>,
}

impl Fingerprint {
    /// It as a side of a comparison. `name` stands for it in reports.
    ///
    /// # Errors
    /// As [`Checkpoint::from_bytes`].
    pub fn to_checkpoint(&self, name: &str) -> Result<Checkpoint> {
        Checkpoint::from_bytes(name, self.text.clone().into_bytes())
    }

    /// What it leaves out, such as weight files that were passed over. They are safe to print.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The JSON Schema of its text.
    pub fn json_schema() -> String {
        format::json_schema()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Makes a checkpoint's fingerprint, in one pass over its values.
///
/// ```no_run
/// use stdiff::{Checkpoint, FingerprintOptions};
///
/// let release = Checkpoint::open("release/")?;
/// let fingerprint = stdiff::fingerprint(&release, &FingerprintOptions::default())?;
/// std::fs::write("release.fingerprint.json", fingerprint.to_string())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the checkpoint is malformed, cannot be read or changes meanwhile, or no tensor is selected.
pub fn fingerprint(checkpoint: &Checkpoint, options: &FingerprintOptions) -> Result<Fingerprint> {
    let options = &options.common;
    check(checkpoint, options)?;
    let cast = options.policy.cast.as_ref();
    let transformed = transform::apply_to_one(checkpoint, options.transforms(), cast)?;
    let shaped = &transformed.sides.before;

    let selected = inspect::selected(shaped, &options.policy)?.into_iter();
    let mut tensors: Vec<Tensor> = selected.map(|id| shaped.tensor(id).to_tensor()).collect();
    measure::digest_all(tensors.iter_mut(), options)?;
    let files = kept_files(checkpoint.origin())?;
    checkpoint.verify()?;

    let mut notes = checkpoint.origin().notes.clone();
    if let Some(adapter) = &options.lora {
        adapter.verify()?;
        notes.extend_from_slice(&adapter.origin().notes);
    }
    let renames = &options.policy.renames;
    for (rename, &count) in renames.iter().zip(&transformed.names_rewritten) {
        if count == 0 {
            notes.push(format!("--rename {rename} matches no name"));
        }
    }
    let is_undecoded = |tensor: &Tensor| !tensor.content.is_decoded();
    notes.extend(note_on(
        &tensors,
        is_undecoded,
        "could not be decoded, and will fail as not-compared",
    ));
    notes.extend(note_on(
        &tensors,
        has_nonfinite,
        "with NaN or infinity, which will pass where it stays",
    ));

    let text = format::to_text(&shaped.with_tensors(tensors)?, files);
    Ok(Fingerprint {
        text: text.map_err(|error| error.in_file(checkpoint.source()))?,
        notes: notes.iter().map(|note| escape(note).into_owned()).collect(),
    })
}

fn check(checkpoint: &Checkpoint, options: &Options) -> Result<()> {
    options.validate()?;
    let policy = &options.policy;
    if !policy.maps.is_empty() || policy.after_prefix.is_some() || options.compares_updates() {
        return Err(Error::usage(
            "maps, --after-prefix, --updates and --base need two checkpoints, and a fingerprint is of one",
            "drop them; maps apply when a checkpoint is compared with the fingerprint as AFTER",
        ));
    }
    if policy.cast.is_some() {
        needs_elements::refuse(checkpoint, "--cast")?;
    }
    let mut faults = checkpoint.origin().malformed.clone();
    faults.extend(replicas::fault(checkpoint.origin(), options)?);
    if let Some(adapter) = &options.lora {
        needs_elements::refuse(checkpoint, "--lora")?;
        faults.extend_from_slice(&adapter.origin().malformed);
        faults.extend(replicas::fault(adapter.origin(), options)?);
    }
    // A fault names its file, and a fingerprint holds no path. Left out, it would turn into a pass.
    if let Some(fault) = faults.first() {
        return Err(Error::usage(
            format!("no fingerprint is made of a malformed checkpoint: {fault}"),
            "mend that first, or load the checkpoint and save it again",
        ));
    }
    if checkpoint.catalog().tensors().is_empty() {
        let error = Error::usage("it holds no tensors", "give a checkpoint of weights");
        return Err(error.in_file(checkpoint.source()));
    }
    Ok(())
}

fn kept_files(origin: &Origin) -> Result<BTreeMap<String, KeptFile>> {
    let mut files = BTreeMap::new();
    for (path, store) in &origin.sidecars {
        files.insert(path.clone(), metadata::keep(store)?);
    }
    for (path, summary) in &origin.sidecar_summaries {
        files.insert(path.clone(), KeptFile::Summary(summary.clone()));
    }
    Ok(files)
}

fn has_nonfinite(tensor: &Tensor) -> bool {
    let digest = tensor.content.digest();
    digest.is_some_and(|digest| digest.first_nonfinite.is_some())
}

/// Says `fact` of the tensors for which it `holds`, if there are any.
fn note_on(tensors: &[Tensor], holds: fn(&Tensor) -> bool, fact: &str) -> Option<String> {
    let concerned = tensors.iter().filter(|tensor| holds(tensor));
    let names: Vec<&str> = concerned.map(Tensor::name).collect();
    if names.is_empty() {
        return None;
    }
    let count = plural(names.len(), "tensor");
    Some(format!("{count} {fact}: {}", some_of(&names, MAX_NAMED)))
}
