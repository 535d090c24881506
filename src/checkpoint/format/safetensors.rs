//! safetensors: a length, a JSON header, and the data.
//!
//! The `safetensors` crate supplies the dtypes. Its header parser is not used, because it takes
//! the last of two equal keys, cannot tell a short file from a long one, and gives up on a whole
//! file for one unknown dtype.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::value::{self, StrDeserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Contents, Tensor};
use crate::catalog::{Dtype, Storage};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::text::json::Entries;
use crate::text::plural;

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: (u64, u64),
}

pub(super) fn read(store: &Arc<dyn Store>) -> Result<Contents> {
    let length = bytemuck::pod_read_unaligned::<u64>(&store.fetch(0, 8)?);
    let header = store.fetch(8, length)?;
    let Entries::<&RawValue>(entries) = serde_json::from_slice(&header)
        .map_err(|error| Error::invalid(format!("bad header: {error}")))?;
    let (data, member): (u64, Arc<str>) = (8 + length, store.name().into());
    let mut contents = Contents::default();
    let mut dtypes = foldhash::HashMap::<String, Dtype>::default();
    let mut placed = Vec::with_capacity(entries.len());
    for (name, json) in entries {
        if name == "__metadata__" {
            read_metadata(json, store.name(), &mut contents)?;
            continue;
        }
        let bad = |cause| Error::invalid(cause).of_tensor(&name);
        let entry: Entry =
            serde_json::from_str(json.get()).map_err(|error| bad(format!("bad entry: {error}")))?;
        let (start, end) = entry.data_offsets;
        if end < start || end.checked_add(data).is_none() {
            return Err(bad(format!("its offsets {start}..{end} are no range")));
        }
        let dtype = dtypes
            .entry(entry.dtype)
            .or_insert_with_key(|name| dtype(name))
            .clone();
        let storage = Storage::new(member.clone(), data + start, end - start);
        placed.push((
            data + start,
            data + end,
            Tensor::stored(&name, dtype, &entry.shape, storage, store)?,
        ));
    }
    placed.sort_by_cached_key(|&(start, end, _)| (start, end));

    let (mut covered, mut last, mut gaps) = (data, "", 0);
    for (start, end, tensor) in placed.iter().filter(|(start, end, _)| start < end) {
        if *start < covered {
            return Err(
                Error::invalid(format!("its data offsets overlap those of \"{last}\""))
                    .of_tensor(tensor.name()),
            );
        }
        (gaps, covered, last) = (gaps + start - covered, *end, tensor.name());
    }
    store.require(placed.iter().map(|&(_, end, _)| end).max().unwrap_or(data))?;
    if gaps > 0 {
        contents.malformed.push(format!(
            "{}: {} between tensors, which loaders reject",
            store.name(),
            plural(gaps, "byte")
        ));
    }
    contents.note_trailing(store.as_ref(), covered);
    contents.tensors = placed.into_iter().map(|(.., tensor)| tensor).collect();
    Ok(contents)
}

fn dtype(name: &str) -> Dtype {
    match safetensors::Dtype::deserialize(StrDeserializer::<value::Error>::new(name)) {
        Ok(known) => known.into(),
        Err(_) => Dtype::from_name(name),
    }
}

fn read_metadata(json: &RawValue, file: &str, contents: &mut Contents) -> Result<()> {
    let entries: Option<Entries<Value>> = serde_json::from_str(json.get())
        .map_err(|error| Error::invalid(format!("bad __metadata__: {error}")))?;
    for (key, value) in entries.map_or(Vec::new(), |entries| entries.0) {
        let text = match value {
            Value::String(text) => text,
            other => {
                contents.malformed.push(format!(
                    "{file}: metadata \"{key}\" is not a string, which loaders reject"
                ));
                other.to_string()
            }
        };
        contents.metadata.insert(key, text);
    }
    Ok(())
}
