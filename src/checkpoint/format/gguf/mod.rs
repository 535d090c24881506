//! GGUF, versions 2 and 3: typed metadata, tensor records, and aligned data.

mod blocks;
mod header;
mod types;

use std::sync::Arc;

use super::{Content, Contents, Tensor};
use crate::catalog::{Dtype, MAX_RANK, Storage, element_count};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use header::Header;
use types::Type;

pub(super) const MAGIC: &[u8] = b"GGUF";
/// The least that a metadata entry and a tensor record take.
const LEAST_ENTRY: u64 = 13;
const LEAST_RECORD: u64 = 24;

/// What a GGUF file says of the set of files that it is one of.
#[derive(Clone, Copy)]
pub(crate) struct Split {
    pub files: u64,
    pub tensors: Option<u64>,
}

struct Record {
    name: String,
    shape: Vec<u64>,
    kind: u32,
    offset: u64,
}

pub(super) fn read(store: &Arc<dyn Store>) -> Result<Contents> {
    let mut header = Header::new(store);
    let [_magic, version] = header.number::<[u32; 2]>()?;
    if !matches!(version, 2 | 3) {
        let cause = if version.trailing_zeros() >= 16 && version > 0 {
            "a big-endian GGUF file".into()
        } else {
            format!("GGUF version {version}")
        };
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!("{cause} is not supported"),
            "convert it to little-endian GGUF version 3",
        ));
    }
    let [tensors, entries] = header.number::<[u64; 2]>()?;
    header
        .expect(tensors, LEAST_RECORD)
        .and(header.expect(entries, LEAST_ENTRY))?;
    let mut contents = Contents::default();
    for _ in 0..entries {
        let key = header.string()?;
        if contents
            .metadata
            .insert(key.clone(), header.value()?)
            .is_some()
        {
            return Err(Error::invalid(format!(
                "the metadata key \"{key}\" is repeated"
            )));
        }
    }
    let mut records = (0..tensors)
        .map(|_| record(&mut header))
        .collect::<Result<Vec<_>>>()?;
    records.sort_by_key(|record| (record.offset, !record.shape.contains(&0)));

    let stated = contents
        .metadata
        .get("general.alignment")
        .map_or(Some(32), |text| text.parse::<u32>().ok());
    let alignment = stated
        .filter(|n| n.is_power_of_two())
        .ok_or_else(|| Error::invalid("general.alignment is not a power of two"))?;
    let data = header.position.next_multiple_of(alignment.into());
    let mut covered = (0, "");
    for (index, record) in records.iter().enumerate() {
        let start = data.saturating_add(record.offset);
        let room = records
            .get(index + 1)
            .map_or(store.len(), |next| data.saturating_add(next.offset))
            .saturating_sub(start);
        let tensor =
            tensor(record, start, room, store).map_err(|error| error.of_tensor(&record.name))?;
        if tensor.descriptor.bytes() > 0 {
            if start < covered.0 {
                return Err(
                    Error::invalid(format!("its data overlaps that of \"{}\"", covered.1))
                        .of_tensor(&record.name),
                );
            }
            covered = (start + tensor.descriptor.bytes(), &record.name);
        }
        contents.tensors.push(tensor);
    }
    store.require(covered.0)?;
    contents.note_trailing(
        store.as_ref(),
        covered.0.max(data).next_multiple_of(alignment.into()),
    );

    // How tensors are spread over files is no difference, so these keys are not metadata.
    let mut split = |key: &str| {
        contents
            .metadata
            .remove(key)
            .and_then(|text| text.parse().ok())
    };
    let (files, tensors, _) = (
        split("split.count"),
        split("split.tensors.count"),
        split("split.no"),
    );
    contents.gguf = Some(Split {
        files: files.unwrap_or(1),
        tensors,
    });
    Ok(contents)
}

fn record(header: &mut Header) -> Result<Record> {
    let (name, rank) = (header.string()?, header.number::<u32>()?);
    if rank as usize > MAX_RANK {
        return Err(
            Error::limit(format!("rank {rank} is past the limit of {MAX_RANK}")).of_tensor(&name),
        );
    }
    let mut shape = (0..rank)
        .map(|_| header.number())
        .collect::<Result<Vec<u64>>>()?;
    shape.reverse();
    Ok(Record {
        name,
        shape,
        kind: header.number()?,
        offset: header.number()?,
    })
}

/// A type that we have never heard of takes all the `room` up to the next tensor.
fn tensor(record: &Record, start: u64, room: u64, store: &Arc<dyn Store>) -> Result<Tensor> {
    let (Record { name, shape, .. }, kind) = (record, Type::of(record.kind));
    let (dtype, length) = match kind {
        Some(kind) if !shape.last().unwrap_or(&1).is_multiple_of(kind.block) => {
            return Err(Error::invalid(format!(
                "the rows of {shape:?} are no whole number of {} blocks",
                kind.name
            )));
        }
        Some(kind) => (
            Dtype::from_name(kind.name),
            element_count(shape)? / kind.block * kind.bytes,
        ),
        None => {
            store.require(start.saturating_add(element_count(shape)?.min(1)))?;
            (
                Dtype::Encoded(format!("GGML_TYPE_{}", record.kind).into()),
                room,
            )
        }
    };
    let mut tensor = Tensor::stored(
        name,
        dtype,
        shape,
        Storage::new(store.name(), start, length),
        store,
    )?;
    if let Content::Bytes(bytes) = &tensor.content
        && let Some(values) = kind.and_then(|kind| kind.decoded(bytes.clone()))
    {
        tensor.content = Content::Values(values);
    }
    Ok(tensor)
}

/// Fails if `contents` is GGUF and lacks some of its split files.
pub(crate) fn check_whole(contents: &Contents, label: &str) -> Result<()> {
    let Some(split) = contents.gguf.filter(|split| split.files > 1) else {
        return Ok(());
    };
    let found = contents.tensors.len() as u64;
    if split
        .tensors
        .map_or(contents.stores.len() > 1, |expected| expected == found)
    {
        return Ok(());
    }
    let cause = format!(
        "this GGUF is split over {} files, and only {found} of its tensors were found",
        split.files
    );
    Err(Error::new(
        ErrorKind::NotFound,
        cause,
        "keep all the parts in one folder, named NAME-00001-of-0000N.gguf",
    )
    .in_file(label))
}
