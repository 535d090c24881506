//! A side as the package describes it, and the checkpoint that it stands for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use stdiff::{Checkpoint, CheckpointBuilder, Dtype, Layout, OpenOptions, Result};

use crate::error::to_python;
use crate::job::Caller;
use crate::memory::{InPlace, Memory};
use crate::staging::{Staged, Staging};

/// One of the classes of `stdiff._sides`.
#[derive(FromPyObject)]
pub enum Side {
    Stored {
        source: PathBuf,
    },
    Fingerprint {
        label: String,
        text: String,
    },
    Live {
        label: String,
        tensors: Vec<NamedTensor>,
        metadata: BTreeMap<String, String>,
    },
}

#[derive(FromPyObject)]
pub struct NamedTensor {
    name: String,
    tensor: Tensor,
}

/// A `stdiff._live.tensor.Tensor`.
#[derive(FromPyObject)]
struct Tensor {
    dtype: String,
    shape: Vec<u64>,
    strides: Option<Vec<i64>>,
    big_endian: bool,
    data: Data,
}

#[derive(FromPyObject)]
enum Data {
    InPlace(Memory),
    Deferred { fetch: Py<PyAny>, length: u64 },
}

impl Side {
    /// Tensors in memory can be read for as long as `caller` waits.
    pub fn open(self, options: &OpenOptions, caller: &Caller) -> Result<Checkpoint> {
        match self {
            Self::Stored { source } => Checkpoint::open_with(source, options),
            Self::Fingerprint { label, text } => Checkpoint::from_bytes(&label, text.into_bytes()),
            Self::Live {
                label,
                tensors,
                metadata,
            } => {
                let mut builder = CheckpointBuilder::new(&label);
                add_tensors(&mut builder, tensors, caller)?;
                for (key, value) in &metadata {
                    builder.add_metadata(key, value);
                }
                builder.build(options)
            }
        }
    }
}

fn add_tensors(
    builder: &mut CheckpointBuilder,
    tensors: Vec<NamedTensor>,
    caller: &Caller,
) -> Result<()> {
    let staging = Staging::new(caller);
    for (id, NamedTensor { name, tensor }) in tensors.into_iter().enumerate() {
        let mut layout = Layout::new(Dtype::from_name(&tensor.dtype), &tensor.shape);
        layout.strides = tensor.strides;
        layout.big_endian = tensor.big_endian;
        match tensor.data {
            Data::InPlace(memory) => {
                let caller = caller.clone();
                builder.add_source(&name, &layout, InPlace { memory, caller })?;
            }
            Data::Deferred { fetch, length } => {
                let source = Staged {
                    id,
                    length,
                    fetch: Arc::new(fetch),
                    staging: staging.clone(),
                };
                builder.add_source(&name, &layout, source)?;
            }
        }
    }
    Ok(())
}

/// The metadata of the checkpoint that these bytes hold.
#[pyfunction]
pub fn metadata_of(label: &str, file: &[u8]) -> PyResult<BTreeMap<String, String>> {
    let checkpoint = Checkpoint::from_bytes(label, file.to_vec()).map_err(to_python)?;
    Ok(checkpoint.metadata().clone())
}
