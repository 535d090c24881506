//! `TensorProto` and `SparseTensorProto`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Parser;
use super::annotation::Annotation;
use crate::catalog::MAX_RANK;
use crate::checkpoint::format::onnx::data_type::DataType;
use crate::checkpoint::format::onnx::list::List;
use crate::checkpoint::format::onnx::model::{Data, Dense, Entry, External, Record, Sparse};
use crate::checkpoint::format::onnx::schema::{data_location, sparse_tensor, tensor};
use crate::checkpoint::format::onnx::wire::{Field, Kind, damaged};
use crate::error::{Error, ErrorKind, Result};

/// The fields of one tensor that say where its values are.
#[derive(Default)]
struct Places {
    raw: Option<Range<u64>>,
    /// By their field.
    lists: BTreeMap<u64, List>,
    location: u64,
    external: Vec<Entry>,
    is_segment: bool,
}

impl Parser {
    pub(super) fn dense(&mut self, mut rest: Range<u64>) -> Result<Dense> {
        let mut name = String::new();
        let mut data_type = 0;
        let mut dims = List::new(tensor::DIMS, Kind::Varint);
        let mut places = Places::default();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                tensor::NAME => name = self.text(&field)?,
                tensor::DATA_TYPE => data_type = self.wire.number(&field)?,
                tensor::DIMS => dims.add(&field)?,
                tensor::METADATA_PROPS => self.check(&field, Annotation::Flat)?,
                tensor::DOC_STRING => {}
                _ => self.add_place(&mut places, &field)?,
            }
        }
        // A constant's tensor need not have a name.
        let of_tensor = |error: Error| match name.as_str() {
            "" => error,
            name => error.of_tensor(name),
        };
        Ok(Dense {
            shape: self.shape(&dims).map_err(of_tensor)?,
            data: places.into_data(data_type).map_err(of_tensor)?,
            data_type,
            name,
        })
    }

    fn add_place(&mut self, places: &mut Places, field: &Field) -> Result<()> {
        match field.number {
            tensor::RAW_DATA if places.raw.is_some() => {
                return Err(repeated("a tensor's raw_data", field));
            }
            tensor::RAW_DATA => places.raw = Some(field.delimited()?),
            tensor::DATA_LOCATION => places.location = self.wire.number(field)?,
            tensor::EXTERNAL_DATA => {
                let entry = self.entry(field.delimited()?)?;
                self.keep(&mut places.external, entry)?;
            }
            tensor::SEGMENT => places.is_segment = true,
            number => match empty_list(number) {
                Some(empty) => places.lists.entry(number).or_insert(empty).add(field)?,
                None => self.unknown(field)?,
            },
        }
        Ok(())
    }

    pub(super) fn sparse(&mut self, mut rest: Range<u64>) -> Result<Record> {
        let start = rest.start;
        let mut values = None;
        let mut indices = None;
        let mut dims = List::new(sparse_tensor::DIMS, Kind::Varint);
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                sparse_tensor::VALUES => self.set_part(&mut values, &field)?,
                sparse_tensor::INDICES => self.set_part(&mut indices, &field)?,
                sparse_tensor::DIMS => dims.add(&field)?,
                _ => self.unknown(&field)?,
            }
        }
        self.reserve(size_of::<Sparse>() as u64)?;
        Ok(Record::Sparse(Box::new(Sparse {
            shape: self.shape(&dims)?,
            values: values.ok_or_else(|| damaged("a sparse tensor has no values", start))?,
            indices,
        })))
    }

    fn set_part(&mut self, part: &mut Option<Dense>, field: &Field) -> Result<()> {
        if part.is_some() {
            return Err(repeated("a part of a sparse tensor", field));
        }
        *part = Some(self.dense(field.delimited()?)?);
        Ok(())
    }

    fn shape(&mut self, dims: &List) -> Result<Vec<u64>> {
        let mut shape = Vec::new();
        let mut cursor = dims.cursor();
        while let Some(len) = dims.next(&mut cursor, &mut self.wire)? {
            if len.cast_signed() < 0 {
                return Err(Error::invalid("its shape has a negative length"));
            }
            if shape.len() == MAX_RANK {
                let cause = format!("its rank is past the limit of {MAX_RANK}");
                return Err(Error::limit(cause));
            }
            self.keep(&mut shape, len)?;
        }
        Ok(shape)
    }
}

impl Places {
    fn into_data(self, data_type: u64) -> Result<Data> {
        if self.is_segment {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "it is one segment of a larger tensor",
                "save the model with whole tensors, as loaders need them",
            ));
        }
        let mut found = Vec::new();
        match self.location {
            data_location::DEFAULT => {}
            data_location::EXTERNAL => found.push(Data::External(external(self.external)?)),
            other => return Err(Error::invalid(format!("its data_location is {other}"))),
        }
        if let Some(range) = self.raw
            && !range.is_empty()
        {
            found.push(Data::Raw(range));
        }
        let own_field = DataType::with_id(data_type).typed_field();
        for list in self.lists.into_values().filter(|list| !list.is_empty()) {
            if own_field.is_some_and(|number| number != list.number) {
                return Err(Error::invalid(
                    "its values are in the field of another data type",
                ));
            }
            found.push(Data::Typed(list));
        }
        if found.len() > 1 {
            return Err(Error::invalid(
                "it has values in more than one place, and a loader would read only one",
            ));
        }
        Ok(found.pop().unwrap_or(Data::Raw(0..0)))
    }
}

fn external(entries: Vec<Entry>) -> Result<External> {
    let mut external = External::default();
    for entry in entries {
        match entry.key.as_str() {
            "location" => external.location = entry.value,
            "offset" => external.offset = byte_count(&entry)?,
            "length" => external.length = Some(byte_count(&entry)?),
            _ => {}
        }
    }
    if external.location.is_empty() {
        return Err(Error::invalid("its external data has no location"));
    }
    Ok(external)
}

fn byte_count(Entry { key, value }: &Entry) -> Result<u64> {
    let fault = |_| Error::invalid(format!("the {key} of its external data is \"{value}\""));
    value.parse().map_err(fault)
}

/// `None` unless the field holds typed values.
fn empty_list(number: u64) -> Option<List> {
    let kind = match number {
        tensor::FLOAT_DATA => Kind::Fixed32,
        tensor::DOUBLE_DATA => Kind::Fixed64,
        tensor::INT32_DATA | tensor::INT64_DATA | tensor::UINT64_DATA => Kind::Varint,
        tensor::STRING_DATA => Kind::Delimited,
        _ => return None,
    };
    Some(List::new(number, kind))
}

/// The error for a second `field`, where loaders would let it hide the first.
pub(super) fn repeated(what: &str, field: &Field) -> Error {
    damaged(&format!("{what} is given twice"), field.start)
}
