//! `--whole`: compares the files of two folders that are not the checkpoints' own weights.
//!
//! Equal bytes are the same file. Where the bytes differ, only a full reading of both files as
//! weights can show that they are the same after all.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::content::{Chunk, chunks};
use super::options::{Options, Progress};
use crate::checkpoint::{self, Checkpoint, Inventory};
use crate::error::{Error, Result};
use crate::policy::Denial;
use crate::result::Report;
use crate::store::Store;
use crate::text::some_of;
use crate::transform::{Sides, has_config_in_header};

/// Bytes in one read of each side: enough that the system call costs little beside the copy.
const CHUNK_BYTES: usize = 1 << 20;
/// How many tensors, keys or paths a message names before it counts the rest.
const MAX_NAMED: usize = 3;

/// The job that compares two checkpoints. It is handed in, because it also runs this stage.
pub(super) type Compare = fn(&Checkpoint, &Checkpoint, &Options) -> Result<Report>;

/// The files of both sides.
pub(super) struct Folders<'a> {
    before: Inventory<'a>,
    after: Inventory<'a>,
}

/// What became of the other files.
pub(super) struct OtherFiles {
    pub compared: usize,
    /// How each differs, by its path.
    pub differing: BTreeMap<String, String>,
    /// Names what was left out, if anything was.
    pub note: Option<String>,
}

/// Lists both folders. `None` without `--whole`.
///
/// # Errors
/// If a side is no folder, or not all of its files can be found.
pub(super) fn list<'a>(inputs: &'a Sides, options: &Options) -> Result<Option<Folders<'a>>> {
    if !options.whole {
        return Ok(None);
    }
    Ok(Some(Folders {
        before: inventory(&inputs.before)?,
        after: inventory(&inputs.after)?,
    }))
}

/// Where a header holds what is otherwise in a config file, `--whole` demands that it be equal too:
/// a GGUF file's config and tokenizer, and a diffusers adapter's alpha.
pub(super) fn with_header_configs<'a>(options: &'a Options, inputs: &Sides) -> Cow<'a, Options> {
    let are_gguf = inputs.before.origin().is_gguf && inputs.after.origin().is_gguf;
    let has_config =
        are_gguf || has_config_in_header(&inputs.before) || has_config_in_header(&inputs.after);

    let mut options = Cow::Borrowed(options);
    if options.whole && has_config {
        options.to_mut().policy.deny.push(Denial::Metadata);
    }
    options
}

fn inventory(checkpoint: &Checkpoint) -> Result<Inventory<'_>> {
    let Some(root) = &checkpoint.origin().root else {
        let cause = "--whole compares two folders, and this is a file";
        let error = Error::usage(cause, "give its folder, or drop --whole");
        return Err(error.in_file(checkpoint.source()));
    };
    root.inventory()
}

impl Folders<'_> {
    /// A path that holds one side's own weights is still compared if it is another file on the other.
    pub fn compare(&self, options: &Options, compare: Compare) -> Result<OtherFiles> {
        let mut paths: BTreeSet<&str> = self.before.others().chain(self.after.others()).collect();
        paths.extend(self.unmatched_entry_points());
        let mut differing = BTreeMap::new();
        for &path in &paths {
            if let Some(difference) = self.difference(path, options, compare)? {
                differing.insert(path.to_owned(), difference);
            }
        }
        Ok(OtherFiles {
            compared: paths.len(),
            differing,
            note: self.note_on_records(),
        })
    }

    /// How the weights are cut into files is no difference, but whether a loader finds them is.
    fn unmatched_entry_points(&self) -> Vec<&str> {
        let before = self.before.entry_points();
        let after = self.after.entry_points();
        let mut paths = Vec::new();
        for (entry_point, &path) in before.iter().chain(&after) {
            if !before.contains_key(entry_point) || !after.contains_key(entry_point) {
                paths.push(path);
            }
        }
        paths
    }

    /// `None` if the file is the same on both sides.
    fn difference(
        &self,
        path: &str,
        options: &Options,
        compare: Compare,
    ) -> Result<Option<String>> {
        if !self.before.has(path) {
            return Ok(Some("only in AFTER".to_owned()));
        }
        if !self.after.has(path) {
            return Ok(Some("only in BEFORE".to_owned()));
        }
        let pair = FilePair {
            before: self.before.open(path)?,
            after: self.after.open(path)?,
        };
        let mut difference = pair.difference_in_bytes(options)?;
        if difference.is_some()
            && checkpoint::is_readable(path)
            && let Some(report) = pair.compare_as_weights(options, compare)
        {
            difference = difference_in_weights(&report);
        }
        pair.before.verify()?;
        pair.after.verify()?;
        Ok(difference)
    }

    fn note_on_records(&self) -> Option<String> {
        let mut records = [self.before.records.as_slice(), &self.after.records].concat();
        if records.is_empty() {
            return None;
        }
        records.sort();
        records.dedup();
        let records = some_of(&records, MAX_NAMED);
        Some(format!("--whole leaves out {records}"))
    }
}

/// The two files at one path.
struct FilePair {
    before: Arc<dyn Store>,
    after: Arc<dyn Store>,
}

impl FilePair {
    fn difference_in_bytes(&self, options: &Options) -> Result<Option<String>> {
        let total = self.before.len();
        let total_after = self.after.len();
        if total != total_after {
            let difference = format!("its size differs, {total} → {total_after} bytes");
            return Ok(Some(difference));
        }
        self.before.announce(0..total);
        self.after.announce(0..total);
        let mut before = Vec::new();
        let mut after = Vec::new();
        for Chunk { start, count } in chunks(0..total, CHUNK_BYTES) {
            options.check_cancelled()?;
            before.resize(count, 0);
            after.resize(count, 0);
            self.before.read(start, &mut before)?;
            self.after.read(start, &mut after)?;
            if before != after {
                let equal = before.iter().zip(&after).take_while(|(a, b)| a == b);
                let offset = start + equal.count() as u64;
                return Ok(Some(format!("its bytes differ, first at offset {offset}")));
            }
            let done = start + count as u64;
            options.report(Progress { done, total });
        }
        Ok(None)
    }

    /// Compares them for equality, whatever the policy allows the checkpoints' own weights.
    ///
    /// `None` unless both can be read in full. The difference in their bytes then stands.
    fn compare_as_weights(&self, options: &Options, compare: Compare) -> Option<Report> {
        let before = read_as_weights(&self.before)?;
        let after = read_as_weights(&self.after)?;
        let equality = Options {
            no_renames: true,
            threads: options.threads,
            progress: options.progress.clone(),
            cancel: options.cancel.clone(),
            ..Options::default()
        };
        compare(&before, &after, &equality).ok()
    }
}

/// `None` for a file that has no tensors, or of which the reader has anything to remark.
fn read_as_weights(store: &Arc<dyn Store>) -> Option<Checkpoint> {
    let checkpoint = Checkpoint::from_store(store).ok()?;
    let origin = checkpoint.origin();
    let has_remarks = !origin.malformed.is_empty() || !origin.notes.is_empty();
    if has_remarks || checkpoint.tensors().next().is_none() {
        return None;
    }
    Some(checkpoint)
}

/// Metadata counts, since it has an optimizer's learning rate and a GGUF file's tokenizer.
fn difference_in_weights(report: &Report) -> Option<String> {
    if !report.gate.passed {
        let mut tensors = Vec::new();
        for violation in &report.gate.violations {
            let name = violation.tensor.as_deref().unwrap_or("the file");
            tensors.push(format!("{name} ({})", violation.rule));
        }
        let tensors = some_of(&tensors, MAX_NAMED);
        return Some(format!("its tensors differ: {tensors}"));
    }
    if !report.diff.metadata.is_empty() {
        let changes = report.diff.metadata.iter();
        let keys: Vec<&String> = changes.map(|change| &change.key).collect();
        let keys = some_of(&keys, MAX_NAMED);
        return Some(format!("its metadata differs: {keys}"));
    }
    None
}
