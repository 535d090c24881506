//! From what the file says of a tensor to a view of its values.

use std::ops::Range;
use std::sync::Arc;

use super::data_type::{self, DataType, Narrow};
use super::external::DataFiles;
use super::list::{AsRaw, List};
use super::model::{Data, Dense, Record, Sparse};
use crate::catalog::{Dtype, Storage, TensorDescriptor, element_count};
use crate::checkpoint::{Composite, Content, Tensor};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::view::{self, NibbleOrder, Packing};

const BYTE_BITS: u64 = u8::BITS as u64;

/// `file` is the model's own.
pub(super) fn of(
    name: &str,
    record: &Record,
    file: &Arc<dyn Store>,
    data_files: &mut DataFiles,
) -> Result<Tensor> {
    let mut sources = Sources { file, data_files };
    match record {
        Record::Dense(dense) => sources.dense(name, dense),
        Record::Sparse(sparse) => sources.sparse(name, sparse),
    }
}

/// A range of a store.
pub(super) struct Bytes {
    pub store: Arc<dyn Store>,
    pub range: Range<u64>,
}

impl Bytes {
    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn into_tensor(self, name: &str, dtype: Dtype, shape: &[u64]) -> Result<Tensor> {
        let storage = Storage::new(self.store.name(), self.range.start, self.len());
        Tensor::stored(name, dtype, shape, storage, &self.store)
    }
}

/// Codes of `bits` each, with `columns` of them to every `row_bytes`.
fn in_rows(bits: u32, columns: u64, row_bytes: u64) -> Packing {
    Packing {
        bits,
        columns,
        row_bytes,
        nibble_order: NibbleOrder::LowFirst,
    }
}

/// The files that values may be in.
struct Sources<'a> {
    file: &'a Arc<dyn Store>,
    data_files: &'a mut DataFiles,
}

impl Sources<'_> {
    fn dense(&mut self, name: &str, dense: &Dense) -> Result<Tensor> {
        if dense.data_type == data_type::UNDEFINED {
            return Err(Error::invalid("it has no data type"));
        }
        match DataType::with_id(dense.data_type) {
            DataType::Plain(dtype) => self.plain(name, dense, dtype),
            DataType::Narrow(narrow) => self.narrow(name, dense, narrow),
            DataType::Text => self.text(name, dense),
            DataType::Unknown => {
                let dtype = Dtype::Encoded(format!("ONNX_TYPE_{}", dense.data_type).into());
                let bytes = self.as_written(&dense.data, None)?;
                bytes.into_tensor(name, dtype, &dense.shape)
            }
        }
    }

    fn plain(&mut self, name: &str, dense: &Dense, dtype: Dtype) -> Result<Tensor> {
        let elements = element_count(&dense.shape)?;
        let size = elements * dtype.size() as u64;
        let Data::Typed(list) = &dense.data else {
            let bytes = self.as_written(&dense.data, Some(size))?;
            return bytes.into_tensor(name, dtype, &dense.shape);
        };

        if let Some(range) = list.as_raw() {
            return self.in_file(range).into_tensor(name, dtype, &dense.shape);
        }
        let numbers_per_element = if dtype.is_complex() { 2 } else { 1 };
        let width = dtype.size() / numbers_per_element;
        let bytes = self.decoded(name, list, size / width as u64, width)?;
        let values = view::stored(bytes.store, bytes.range, &dtype);
        let descriptor = TensorDescriptor::computed(name, dtype, &dense.shape, size)?;
        Ok(Tensor::new(descriptor, Content::Values(values)))
    }

    fn narrow(&mut self, name: &str, dense: &Dense, narrow: Narrow) -> Result<Tensor> {
        let elements = element_count(&dense.shape)?;
        let bits = elements * u64::from(narrow.bits);
        let size = bits.div_ceil(BYTE_BITS);

        // Codes that would straddle bytes have a value each in a list. Others are packed there too.
        let is_typed = matches!(dense.data, Data::Typed(_));
        let is_packed = !is_typed || u8::BITS.is_multiple_of(narrow.bits);
        let (len, packing) = if is_packed {
            (size, in_rows(narrow.bits, elements, size))
        } else {
            (elements, in_rows(narrow.bits, 1, 1))
        };
        let bytes = match &dense.data {
            Data::Typed(list) => self.decoded(name, list, len, 1)?,
            data => self.as_written(data, Some(len))?,
        };
        if bytes.len() != len {
            return Err(Error::invalid(format!(
                "its size does not fit its shape: {} {:?} takes {len} bytes, found {}",
                narrow.dtype,
                dense.shape,
                bytes.len()
            )));
        }
        let codes = view::unpacked(view::stored(bytes.store, bytes.range, &Dtype::U8), packing);

        let mut dtype = narrow.dtype;
        // A tensor of a plain dtype has to end on a whole byte.
        if dtype.bits().is_some() && !bits.is_multiple_of(BYTE_BITS) {
            dtype = Dtype::Encoded(format!("{dtype}_PADDED").into());
        }
        let descriptor = TensorDescriptor::computed(name, dtype, &dense.shape, size)?;
        let values = view::lookup(codes, narrow.values);
        Ok(Tensor::new(descriptor, Content::Values(values)))
    }

    /// Strings are compared as they are written, each with its length.
    fn text(&mut self, name: &str, dense: &Dense) -> Result<Tensor> {
        let elements = element_count(&dense.shape)?;
        match &dense.data {
            Data::Typed(list) => list.check_len(elements)?,
            Data::Raw(range) if range.is_empty() && elements == 0 => {}
            _ => return Err(Error::invalid("its strings are not in string_data")),
        }
        let bytes = self.as_written(&dense.data, None)?;
        bytes.into_tensor(name, Dtype::Encoded("STRING".into()), &dense.shape)
    }

    /// It is not spread out: a few bytes can claim a shape that would take days to read.
    fn sparse(&mut self, name: &str, sparse: &Sparse) -> Result<Tensor> {
        let values = self.dense(&format!("{name}.values"), &sparse.values)?;
        let dtype = Dtype::Encoded(format!("SPARSE_{}", values.dtype()).into());
        let mut parts = vec![values];
        if let Some(indices) = &sparse.indices {
            parts.push(self.dense(&format!("{name}.indices"), indices)?);
        }
        let size = parts.iter().map(|part| part.descriptor.bytes()).sum();
        let descriptor = TensorDescriptor::computed(name, dtype, &sparse.shape, size)?;
        let reason = "stdiff compares a sparse tensor only by its stored values and indices";
        let composite = Composite::new(name, &Vec::from_iter(&parts), "", reason.to_owned());
        Ok(Tensor::new(
            descriptor,
            Content::Composite(Arc::new(composite)),
        ))
    }

    /// `size` is what raw values of the tensor's type and shape take, if that is known.
    fn as_written(&mut self, data: &Data, size: Option<u64>) -> Result<Bytes> {
        match data {
            Data::Raw(range) => Ok(self.in_file(range.clone())),
            Data::Typed(list) => Ok(self.in_file(list.span.clone())),
            Data::External(external) => self.data_files.claim(external, size),
        }
    }

    fn in_file(&self, range: Range<u64>) -> Bytes {
        Bytes {
            store: self.file.clone(),
            range,
        }
    }

    /// The low `width` bytes of each of the `len` values in `list`.
    fn decoded(&self, name: &str, list: &List, len: u64, width: usize) -> Result<Bytes> {
        list.check_len(len)?;
        let store = Arc::new(AsRaw::new(self.file, name, list, len, width));
        Ok(Bytes {
            range: 0..store.len(),
            store,
        })
    }
}
