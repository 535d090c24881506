//! `torch.distributed.checkpoint`, which FSDP2, torchtitan and Megatron's `torch_dist` save with.
//!
//! The [`metadata`] alone gives every tensor's name, dtype and shape, and a [`chunk`] is not opened
//! until it is read. Plain items, such as a step count, are read at once, and become metadata.

mod chunk;
mod metadata;
mod records;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::super::{archive, budget};
use super::assembly::{Assembly, Shard, Whole};
use crate::catalog::Dtype;
use crate::checkpoint::Contents;
use crate::checkpoint::format::blame;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::text::{plural, some_of};
use crate::view;
use crate::workers;
pub(crate) use metadata::Metadata;
use metadata::{Item, Stored};
use records::Location;
use window::Window;

/// How many files a note names before it counts the rest.
const MAX_FILES_NAMED: usize = 3;

/// The open files of a save, by the paths that [`Metadata::files`] gave.
pub(crate) type Files = BTreeMap<String, Arc<dyn Store>>;

/// `indexes` is the save's one `.metadata`, or else each rank's own, in order. `threads` is how many
/// small reads are worth making at once.
pub(crate) fn assemble(indexes: Vec<Metadata>, files: &Files, threads: usize) -> Result<Contents> {
    let mut assembly = Assembly::default();
    let note = check_lengths(&indexes, files)?;
    assembly.contents.notes.extend(note);
    for index in indexes {
        assembly.contents.malformed.extend(index.fault);
        add_plain_items(&index.items, files, threads, &mut assembly)?;
        for item in index.items {
            add_tensor(item, files, index.store.name(), &mut assembly)?;
        }
        assembly.contents.stores.push(index.store);
    }
    let mut contents = assembly.finish()?;
    contents.stores.extend(files.values().cloned());
    let stored_bytes = files.values().map(|file| file.len()).sum();
    budget::check_expansion(&contents.tensors, stored_bytes)?;
    Ok(contents)
}

/// A file is its items, one after the other, so one that was cut shows without a read.
///
/// Returns a note on the bytes that no item has. No loader reads those, and a planner that lets
/// several ranks write one chunk leaves some.
fn check_lengths(indexes: &[Metadata], files: &Files) -> Result<Option<String>> {
    let mut ranges_by_file = BTreeMap::<&str, Vec<_>>::new();
    for location in indexes.iter().flat_map(Metadata::locations) {
        let ranges = ranges_by_file.entry(&location.file).or_default();
        ranges.push(location.range());
    }
    let mut unlisted_bytes = 0;
    let mut files_with_unlisted = Vec::new();
    for (file, ranges) in ranges_by_file {
        let store = &files[file];
        let listed = listed_bytes(ranges, store)?;
        if listed < store.len() {
            unlisted_bytes += store.len() - listed;
            files_with_unlisted.push(store.name());
        }
    }
    if files_with_unlisted.is_empty() {
        return Ok(None);
    }
    let count = plural(unlisted_bytes, "byte");
    let files = some_of(&files_with_unlisted, MAX_FILES_NAMED);
    Ok(Some(format!(
        "not compared, since the metadata does not list them: {count} of {files}"
    )))
}

/// Fails unless each range has bytes of the file to itself.
fn listed_bytes(mut ranges: Vec<Range<u64>>, file: &Arc<dyn Store>) -> Result<u64> {
    ranges.sort_by_key(|range| range.start);
    let mut end = 0;
    let mut listed = 0;
    for range in ranges {
        if range.start < end {
            let cause = format!("the metadata has two items at its byte {}", range.start);
            return Err(Error::invalid(cause).in_file(file.name()));
        }
        listed += range.end - range.start;
        end = range.end;
    }
    file.require(end)?;
    Ok(listed)
}

/// Each is an archive of its own. It is walked as any torch file is, since a tuple may hold tensors.
fn add_plain_items(
    items: &[Item],
    files: &Files,
    threads: usize,
    assembly: &mut Assembly,
) -> Result<()> {
    let mut plain_items = Vec::new();
    for item in items {
        if let Stored::Plain(location) = &item.stored {
            plain_items.push((&item.name, location.window(files)));
        }
    }
    // A batch at a time, so that the limits on what is listed act before much is held.
    for batch in plain_items.chunks(threads) {
        let read = workers::map(threads, batch, |(name, window)| {
            let store: Arc<dyn Store> = Arc::new(window.clone());
            let contents = blame(window, archive::read_item(&store, name));
            contents.map_err(|error| error.of_tensor(name))
        })?;
        for (contents, (_, window)) in read.into_iter().zip(batch) {
            assembly.add_copies(contents, &window.name().into())?;
        }
    }
    Ok(())
}

fn add_tensor(item: Item, files: &Files, listed_in: &str, assembly: &mut Assembly) -> Result<()> {
    let Stored::Tensor {
        dtype,
        shape,
        chunks,
    } = item.stored
    else {
        return Ok(());
    };
    let mut shards = Vec::with_capacity(chunks.len());
    for stored in chunks {
        let mut values = None;
        if !matches!(dtype, Dtype::Encoded(_)) {
            let window = stored.location.window(files);
            let shape = view::shape_of(&stored.region);
            values = Some(chunk::values(
                window,
                item.name.clone(),
                dtype.clone(),
                shape,
            ));
        }
        shards.push(Shard {
            file: stored.location.file,
            region: stored.region,
            values,
        });
    }
    let whole = Whole {
        name: &item.name,
        dtype: &dtype,
        shape: &shape,
    };
    assembly.add_shards(&whole, shards, listed_in)
}

impl Location {
    fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.length)
    }

    fn window(&self, files: &Files) -> Window {
        Window::new(files[&*self.file].clone(), self.range())
    }
}
