//! A checkpoint of the caller's own tensors, which are read where they lie.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Checkpoint, Content, Contents, OpenOptions, Tensor};
use crate::catalog::{Dtype, TensorDescriptor, element_count};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::view::{self, View};

/// Makes a [`Checkpoint`] of tensors that are in no file. No values are copied.
///
/// ```
/// use stdiff::{CheckpointBuilder, OpenOptions, Options};
///
/// let mut builder = CheckpointBuilder::new("model");
/// builder.add("bias", &[2], vec![0.5_f32, 1.0])?;
/// let model = builder.build(&OpenOptions::default())?;
///
/// assert!(stdiff::compare(&model, &model, &Options::default())?.gate.passed);
/// # Ok::<(), stdiff::Error>(())
/// ```
pub struct CheckpointBuilder {
    name: Arc<str>,
    contents: Contents,
}

/// The bytes of one tensor, wherever they are. They must not change while they are compared.
pub trait ByteSource: Send + Sync + 'static {
    /// How many there are.
    fn byte_len(&self) -> u64;

    /// Fills `out` from `offset` on, which is always within them. Several threads call this at once.
    ///
    /// # Errors
    /// Any error ends the comparison.
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()>;
}

/// How a tensor's elements lie in a [`ByteSource`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Layout {
    /// Any but [`Dtype::Encoded`] and those of fewer than 8 bits.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// For each axis, how many elements lie between two of its indices. `None` is row-major order.
    /// The source starts at the element that lies lowest, which is not the first if a stride is negative.
    pub strides: Option<Vec<i64>>,
    /// Whether each number has its most significant byte first.
    pub big_endian: bool,
}

impl Layout {
    /// Row-major and little-endian.
    pub fn new(dtype: Dtype, shape: &[u64]) -> Self {
        Self {
            dtype,
            shape: shape.to_vec(),
            strides: None,
            big_endian: false,
        }
    }
}

/// A Rust type that is the element of a tensor: an integer, `f32` or `f64`. Give any other as a [`Layout`].
pub trait Element: sealed::Plain + Send + Sync + 'static {
    /// Its name in reports.
    const DTYPE: Dtype;
}

mod sealed {
    pub trait Plain: bytemuck::Pod {}
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl sealed::Plain for $type {}
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}

elements!(
    u8 => U8, i8 => I8, u16 => U16, i16 => I16, u32 => U32, i32 => I32, u64 => U64, i64 => I64,
    f32 => F32, f64 => F64
);

impl CheckpointBuilder {
    /// `name` stands for the checkpoint in reports and errors.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            contents: Contents::default(),
        }
    }

    /// Adds a tensor whose elements are in row-major order, in a `Vec`, an `Arc<[T]>` or their like.
    ///
    /// # Errors
    /// If `shape` has another number of elements.
    pub fn add<T: Element>(
        &mut self,
        name: &str,
        shape: &[u64],
        elements: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<()> {
        let source = Slice {
            elements,
            element: PhantomData,
        };
        self.add_source(name, &Layout::new(T::DTYPE, shape), source)
    }

    /// Adds a tensor of any dtype and layout.
    ///
    /// # Errors
    /// If the layout reaches past the source, or is row-major and leaves some of it over.
    pub fn add_source(
        &mut self,
        name: &str,
        layout: &Layout,
        source: impl ByteSource,
    ) -> Result<()> {
        let store = Arc::new(SourceStore {
            name: self.name.clone(),
            len: source.byte_len(),
            source,
        });
        let tensor = tensor(name, layout, store);
        let tensor = tensor.map_err(|error| error.of_tensor(name).in_file(&self.name))?;
        self.contents.tensors.push(tensor);
        Ok(())
    }

    /// Adds a plain value, such as a step count.
    pub fn add_metadata(&mut self, key: &str, value: &str) {
        self.contents
            .metadata
            .insert(key.to_owned(), value.to_owned());
    }

    /// Of the options, `raw` applies: without it, quantized weights are joined with their scales.
    ///
    /// # Errors
    /// If two tensors have one name.
    pub fn build(mut self, options: &OpenOptions) -> Result<Checkpoint> {
        if !options.raw {
            super::decode(&mut self.contents, None).map_err(|error| error.in_file(&self.name))?;
        }
        Checkpoint::new(self.contents, &self.name, None, options)
    }
}

fn tensor(name: &str, layout: &Layout, store: Arc<dyn Store>) -> Result<Tensor> {
    let Layout { dtype, shape, .. } = layout;
    if dtype.bits().is_none_or(|bits| bits < u8::BITS) {
        return Err(misfit(format!(
            "{dtype} has no whole bytes for each element"
        )));
    }
    let bytes = element_count(shape)?.saturating_mul(dtype.size() as u64);
    let descriptor = TensorDescriptor::computed(name, dtype.clone(), shape, bytes)?;

    let available = store.len();
    let mut values = view::stored(store, 0..available, dtype);
    if layout.big_endian {
        values = view::byte_swapped(values);
    }
    if let Some(strides) = &layout.strides {
        values = strided(values, available / dtype.size() as u64, shape, strides)?;
    } else if bytes != available {
        return Err(misfit(format!(
            "{shape:?} takes {bytes} bytes, and {available} were given"
        )));
    }
    Ok(Tensor::new(descriptor, Content::Values(values)))
}

/// `source` has `available` elements.
fn strided(source: View, available: u64, shape: &[u64], strides: &[i64]) -> Result<View> {
    if strides.len() != shape.len() {
        return Err(misfit(format!("{shape:?} has the strides {strides:?}")));
    }
    if shape.contains(&0) {
        return Ok(source);
    }
    let steps = Vec::from_iter(strides.iter().map(|stride| stride.unsigned_abs()));
    let mut last = 0u64;
    for (len, &step) in shape.iter().zip(&steps) {
        last = last.saturating_add((len - 1).saturating_mul(step));
    }
    if last >= available {
        return Err(misfit(format!(
            "{shape:?} with the strides {strides:?} leaves the {available} elements that were given"
        )));
    }
    let mut values = view::strided(source, 0, shape, &steps);
    for (axis, &stride) in strides.iter().enumerate() {
        if stride < 0 {
            values = view::reversed(values, shape, axis);
        }
    }
    Ok(values)
}

fn misfit(cause: String) -> Error {
    Error::usage(cause, "give the dtype, shape and strides that the data has")
}

struct Slice<T, Owner> {
    elements: Owner,
    element: PhantomData<T>,
}

impl<T: Element, Owner: AsRef<[T]> + Send + Sync + 'static> ByteSource for Slice<T, Owner> {
    fn byte_len(&self) -> u64 {
        size_of_val(self.elements.as_ref()) as u64
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(self.elements.as_ref());
        out.copy_from_slice(&bytes[offset as usize..][..out.len()]);
        Ok(())
    }
}

struct SourceStore<S> {
    name: Arc<str>,
    len: u64,
    source: S,
}

impl<S: ByteSource> Store for SourceStore<S> {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.source.read(offset, out)
    }
}
