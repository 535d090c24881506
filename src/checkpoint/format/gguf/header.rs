//! The header of a GGUF file: a version, two counts, the metadata, and a record for each tensor.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::fields::{FieldReader, value_type};
use crate::catalog::MAX_RANK;
use crate::checkpoint::format::tally::{self, Tally};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

/// A metadata entry takes at least its key's length, its type and a value of one byte.
const MIN_ENTRY_BYTES: u64 = 8 + 4 + 1;
/// A record takes at least its name's length, its rank, its type and its offset.
const MIN_RECORD_BYTES: u64 = 8 + 4 + 4 + 8;
/// The alignment of a file that states none.
const DEFAULT_ALIGNMENT: u64 = 32;

pub(super) const ALIGNMENT_KEY: &str = "general.alignment";
pub(super) const SPLIT_NUMBER_KEY: &str = "split.no";
pub(super) const SPLIT_COUNT_KEY: &str = "split.count";
pub(super) const SPLIT_TENSORS_KEY: &str = "split.tensors.count";

/// A key that says how to read the file, and the one type that llama.cpp takes for it.
struct TypedKey {
    key: &'static str,
    type_id: u32,
    type_name: &'static str,
}

const TYPED_KEYS: &[TypedKey] = &[
    typed_key(ALIGNMENT_KEY, value_type::UINT32, "a UINT32"),
    typed_key(SPLIT_NUMBER_KEY, value_type::UINT16, "a UINT16"),
    typed_key(SPLIT_COUNT_KEY, value_type::UINT16, "a UINT16"),
    typed_key(SPLIT_TENSORS_KEY, value_type::INT32, "an INT32"),
];

const fn typed_key(key: &'static str, type_id: u32, type_name: &'static str) -> TypedKey {
    TypedKey {
        key,
        type_id,
        type_name,
    }
}

#[derive(Default)]
pub(super) struct Metadata {
    pub values: BTreeMap<String, String>,
    pub type_names: BTreeMap<String, Cow<'static, str>>,
    /// What is wrong with each of the [`TYPED_KEYS`] that has another type.
    pub faults: Vec<String>,
}

pub(super) struct Header {
    pub metadata: Metadata,
    pub records: Vec<Record>,
    /// The header and each tensor are padded to a multiple of this.
    pub alignment: u64,
    /// Where the data starts in the file.
    pub data_start: u64,
}

/// What the header says of one tensor.
pub(super) struct Record {
    pub name: String,
    /// Outermost axis first, which is the reverse of the file's order.
    pub shape: Vec<u64>,
    pub type_id: u32,
    /// Counted from the start of the data.
    pub offset: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Counts {
    tensors: u64,
    metadata_entries: u64,
}

impl Header {
    pub fn read(store: &Arc<dyn Store>) -> Result<Self> {
        let mut tally = Tally::default();
        let mut fields = FieldReader::new(store);
        let _magic: u32 = fields.fixed()?;
        check_version(fields.fixed()?)?;

        let counts: Counts = fields.fixed()?;
        fields.require(counts.tensors, MIN_RECORD_BYTES)?;
        fields.require(counts.metadata_entries, MIN_ENTRY_BYTES)?;
        let metadata = read_metadata(&mut fields, counts.metadata_entries, &mut tally)?;
        let records = read_records(&mut fields, counts.tensors, &mut tally)?;

        let alignment = alignment(&metadata.values)?;
        Ok(Self {
            metadata,
            records,
            alignment,
            data_start: fields.position().next_multiple_of(alignment),
        })
    }

    /// An empty tensor goes before the one that shares its offset, so that it gets none of its data.
    pub fn records_in_data_order(&self) -> Vec<&Record> {
        let mut records: Vec<&Record> = self.records.iter().collect();
        records.sort_by_key(|record| {
            let has_data = !record.shape.contains(&0);
            (record.offset, has_data)
        });
        records
    }

    /// Where a tensor's data starts in the file.
    pub fn start_of(&self, record: &Record) -> u64 {
        self.data_start.saturating_add(record.offset)
    }
}

fn check_version(version: u32) -> Result<()> {
    if matches!(version, 2 | 3) {
        return Ok(());
    }
    // Read in the wrong byte order, a small number has only zeros in its lower half.
    let is_big_endian = version != 0 && version & 0xffff == 0;
    let cause = if is_big_endian {
        "a big-endian GGUF file is not supported".to_owned()
    } else {
        format!("GGUF version {version} is not supported")
    };
    Err(Error::new(
        ErrorKind::Unsupported,
        cause,
        "convert it to little-endian GGUF version 3",
    ))
}

fn read_metadata(fields: &mut FieldReader, count: u64, tally: &mut Tally) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    for _ in 0..count {
        let key = fields.string()?;
        let type_id = fields.fixed()?;
        let value = fields.value(type_id)?;
        tally.count_metadata(&key, &value.text)?;
        if metadata.values.contains_key(&key) {
            let cause = format!("the metadata key \"{key}\" is repeated");
            return Err(Error::invalid(cause));
        }
        if let Some(typed) = TYPED_KEYS.iter().find(|typed| typed.key == key)
            && typed.type_id != type_id
        {
            let fault = format!("{key} is not {}, as llama.cpp requires", typed.type_name);
            metadata.faults.push(fault);
        }
        metadata.type_names.insert(key.clone(), value.type_name);
        metadata.values.insert(key, value.text);
    }
    Ok(metadata)
}

fn read_records(fields: &mut FieldReader, count: u64, tally: &mut Tally) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for _ in 0..count {
        let record = read_record(fields)?;
        tally.count_record(&record.name, &record.shape)?;
        records.push(record);
    }
    Ok(records)
}

fn read_record(fields: &mut FieldReader) -> Result<Record> {
    let name = fields.string()?;
    tally::check_name(&name)?;
    let rank: u32 = fields.fixed()?;
    if rank as usize > MAX_RANK {
        let cause = format!("rank {rank} is past the limit of {MAX_RANK}");
        return Err(Error::limit(cause).of_tensor(&name));
    }
    let mut shape = Vec::new();
    for _ in 0..rank {
        shape.push(fields.fixed::<u64>()?);
    }
    shape.reverse();
    let type_id = fields.fixed()?;
    let offset = fields.fixed()?;
    Ok(Record {
        name,
        shape,
        type_id,
        offset,
    })
}

fn alignment(metadata: &BTreeMap<String, String>) -> Result<u64> {
    let Some(stated) = metadata.get(ALIGNMENT_KEY) else {
        return Ok(DEFAULT_ALIGNMENT);
    };
    match stated.parse::<u32>() {
        Ok(alignment) if alignment.is_power_of_two() => Ok(alignment.into()),
        _ => Err(Error::invalid("general.alignment is not a power of two")),
    }
}
