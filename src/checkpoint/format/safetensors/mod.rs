//! safetensors: a length, a JSON header, and the data.
//!
//! The `safetensors` crate supplies the dtypes, and has the last word on whether loaders would accept
//! a header; see [`mod@reference`]. Its header parser is not used, because it takes the last of two
//! equal keys, cannot tell a short file from a long one, and gives up on a whole file for one unknown
//! dtype.

mod reference;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::summary;
use super::tally::{self, Tally};
use crate::catalog::{Dtype, Storage};
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::text::json::{Borrowed, Entries};
use crate::text::plural;

/// A file starts with the length of its header, as a little-endian `u64`.
pub(super) const LENGTH_BYTES: usize = size_of::<u64>();
/// The one key of a header that is not a tensor's name.
const METADATA_KEY: &str = "__metadata__";
/// An entry takes a line. Parsed, a long one would take many times its size.
const MAX_ENTRY_BYTES: usize = 1 << 20;

/// What the header says of one tensor.
#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    dtype: Borrowed<'a>,
    shape: Vec<u64>,
    /// Its start and end, counted from the end of the header.
    data_offsets: (u64, u64),
}

/// One copy of each dtype and shape in a header, for its tensors to share.
#[derive(Default)]
struct Shared {
    dtypes: HashMap<String, Dtype>,
    shapes: HashSet<Arc<[u64]>>,
}

pub(super) fn read(store: &Arc<dyn Store>) -> Result<Contents> {
    let header_start = LENGTH_BYTES as u64;
    let header_len: u64 = bytemuck::pod_read_unaligned(&store.read_header(0, header_start)?);
    let header = store.read_header(header_start, header_len)?;
    let data_start = header_start + header_len;

    let mut contents = Contents::default();
    let mut tensors = parse_header(header, data_start, store, &mut contents)?;
    let place = |tensor: &Tensor| {
        let range = range_of(tensor);
        (range.start, range.end)
    };
    if !tensors.is_sorted_by_key(place) {
        tensors.sort_by_cached_key(place);
    }
    check_coverage(&tensors, data_start, store, &mut contents)?;
    contents.tensors = tensors;

    // Our own messages say more, so the crate is asked only where we have found nothing.
    if contents.malformed.is_empty()
        && let Some(reason) = reference::rejection(&contents.tensors, data_start)
    {
        let fault = format!("{}: {reason}, which loaders reject", store.name());
        contents.malformed.push(fault);
    }
    Ok(contents)
}

/// Returns the header's tensors, and adds its metadata to `contents`.
///
/// The header can be megabytes long. It is taken by value, to be freed before the checks that follow.
fn parse_header(
    header: Vec<u8>,
    data_start: u64,
    store: &Arc<dyn Store>,
    contents: &mut Contents,
) -> Result<Vec<Tensor>> {
    let Entries::<&RawValue, Borrowed>(entries) = serde_json::from_slice(&header)
        .map_err(|error| Error::invalid(format!("bad header: {error}")))?;
    // All tensors share one copy of the file's name.
    let file: Arc<str> = store.name().into();
    let mut shared = Shared::default();

    let mut tensors = Vec::new();
    // Tensors are not counted. Each takes a whole entry, so the header's own limit bounds them.
    let mut tally = Tally::default();
    for (name, json) in entries {
        let name: &str = &name;
        tally::check_name(name)?;
        if name == METADATA_KEY {
            add_metadata(json, &file, contents, &mut tally)?;
            continue;
        }
        let of_tensor = |error: Error| error.of_tensor(name);
        let entry = Entry::parse(json).map_err(of_tensor)?;
        // One such fault says it all, and there may be a great many.
        if contents.malformed.is_empty()
            && let Some(reason) = reference::rejection_of_extra_fields(json.get())
        {
            contents.malformed.push(format!(
                "{file}: tensor \"{name}\" has a bad extra field ({reason}), which loaders reject"
            ));
        }
        let range = entry.range_in_file(data_start).map_err(of_tensor)?;
        let dtype = shared.dtype(&entry.dtype);
        let shape = shared.shape(&entry.shape);
        let storage = Storage::new(file.clone(), range.start, range.end - range.start);
        tensors.push(Tensor::stored_with_shared_shape(
            name, dtype, shape, storage, store,
        )?);
    }
    Ok(tensors)
}

/// The bytes of the file that hold a tensor of [`parse_header`].
fn range_of(tensor: &Tensor) -> Range<u64> {
    let storage = tensor.descriptor.storage().expect("it is one run of bytes");
    storage.offset..storage.offset + storage.length
}

impl Shared {
    fn dtype(&mut self, name: &str) -> Dtype {
        if let Some(known) = self.dtypes.get(name) {
            return known.clone();
        }
        let dtype = dtype_named(name);
        self.dtypes.insert(name.to_owned(), dtype.clone());
        dtype
    }

    fn shape(&mut self, lengths: &[u64]) -> Arc<[u64]> {
        if let Some(known) = self.shapes.get(lengths) {
            return known.clone();
        }
        let shape: Arc<[u64]> = lengths.into();
        self.shapes.insert(shape.clone());
        shape
    }
}

impl<'a> Entry<'a> {
    fn parse(json: &'a RawValue) -> Result<Self> {
        if json.get().len() > MAX_ENTRY_BYTES {
            return Err(Error::limit("its entry is past the limit of 1 MiB"));
        }
        serde_json::from_str(json.get())
            .map_err(|error| Error::invalid(format!("bad entry: {error}")))
    }

    fn range_in_file(&self, data_start: u64) -> Result<Range<u64>> {
        let (start, end) = self.data_offsets;
        if end < start || data_start.checked_add(end).is_none() {
            let cause = format!("its offsets {start}..{end} are no range");
            return Err(Error::invalid(cause));
        }
        Ok(data_start + start..data_start + end)
    }
}

fn dtype_named(name: &str) -> Dtype {
    match reference::dtype_named(name) {
        Some(known) => known.into(),
        None => Dtype::from_name(name),
    }
}

fn add_metadata(
    json: &RawValue,
    file: &str,
    contents: &mut Contents,
    tally: &mut Tally,
) -> Result<()> {
    let bad_metadata = |error| Error::invalid(format!("bad __metadata__: {error}"));
    let metadata: Option<Entries<&RawValue>> =
        serde_json::from_str(json.get()).map_err(bad_metadata)?;
    let Some(Entries(entries)) = metadata else {
        return Ok(());
    };
    for (key, value) in entries {
        tally::check_name(&key)?;
        let is_string = value.get().starts_with('"');
        let text = if is_string {
            let text: String = serde_json::from_str(value.get()).map_err(bad_metadata)?;
            summary::of_text(&text)
        } else if value.get().len() <= MAX_ENTRY_BYTES {
            // It stays unparsed: as a tree, JSON takes up to a hundred times its size.
            value.get().to_owned()
        } else {
            return Err(Error::limit(format!(
                "metadata \"{key}\" is not a string, and is past the limit of 1 MiB"
            )));
        };
        tally.count_metadata(&key, &text)?;
        // One such fault says it all, and there may be a great many.
        if !is_string && contents.malformed.is_empty() {
            contents.malformed.push(format!(
                "{file}: metadata \"{key}\" is not a string, which loaders reject"
            ));
        }
        contents.metadata.insert(key, text);
    }
    Ok(())
}

/// Checks that the tensors, which are in the order of their data, cover the rest of the file exactly.
///
/// An overlap or a short file is an error. Bytes that belong to no tensor only make it malformed.
fn check_coverage(
    tensors: &[Tensor],
    data_start: u64,
    store: &Arc<dyn Store>,
    contents: &mut Contents,
) -> Result<()> {
    let mut covered_end = data_start;
    let mut previous_name = "";
    let mut gap_bytes = 0;
    for tensor in tensors {
        let range = range_of(tensor);
        if range.is_empty() {
            continue;
        }
        if range.start < covered_end {
            let cause = format!("its data offsets overlap those of \"{previous_name}\"");
            return Err(Error::invalid(cause).of_tensor(tensor.name()));
        }
        gap_bytes += range.start - covered_end;
        covered_end = range.end;
        previous_name = tensor.name();
    }

    // An empty tensor has to lie within the file too.
    let furthest_end = tensors.iter().map(|tensor| range_of(tensor).end).max();
    store.require(furthest_end.unwrap_or(data_start))?;

    if gap_bytes > 0 {
        contents.malformed.push(format!(
            "{}: {} between tensors, which loaders reject",
            store.name(),
            plural(gap_bytes, "byte")
        ));
    }
    contents.note_trailing(store.as_ref(), covered_end);
    Ok(())
}
