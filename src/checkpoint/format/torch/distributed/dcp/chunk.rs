//! The values of one chunk. They lie in a whole `torch.save` archive within a `.distcp` file, and
//! only that archive says where. It is opened when they are first read.

use std::sync::{Arc, OnceLock};

use super::window::Window;
use crate::catalog::Dtype;
use crate::checkpoint::format::blame;
use crate::checkpoint::format::torch::archive;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::view::{Values, View};

/// A chunk of a tensor of this dtype, whose archive is `window`.
pub(super) fn values(window: Window, name: Arc<str>, dtype: Dtype, shape: Vec<u64>) -> View {
    Arc::new(LazyChunk {
        window,
        name,
        dtype,
        shape,
        opened: OnceLock::new(),
    })
}

struct LazyChunk {
    window: Window,
    /// The name of its tensor, for messages.
    name: Arc<str>,
    dtype: Dtype,
    shape: Vec<u64>,
    opened: OnceLock<Result<View>>,
}

impl LazyChunk {
    fn open(&self) -> Result<View> {
        let contents = self.window.open(|store| archive::read_item(store, ""))?;
        if let Some(fault) = contents.malformed.first() {
            return Err(Error::invalid(fault));
        }
        let [tensor] = &contents.tensors[..] else {
            return Err(Error::invalid("a chunk of it is not one tensor"));
        };
        match tensor.values() {
            Some(values) if *tensor.dtype() == self.dtype && tensor.shape() == self.shape => {
                Ok(values.clone())
            }
            _ => Err(Error::invalid(format!(
                "a chunk of it is {} {:?}, where the metadata says {} {:?}",
                tensor.dtype(),
                tensor.shape(),
                self.dtype,
                self.shape
            ))),
        }
    }
}

impl Values for LazyChunk {
    fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let open = || blame(&self.window, self.open());
        match self.opened.get_or_init(open) {
            Ok(values) => values.read(start, out),
            Err(error) => Err(error.clone().of_tensor(&self.name)),
        }
    }

    fn announce(&self) {
        self.window.announce(0..self.window.len());
    }
}
