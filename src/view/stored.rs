//! Elements that lie in a store as one run.

use std::ops::Range;
use std::sync::Arc;

use super::lookup::lookup;
use super::packed::{NibbleOrder, Packing, unpacked};
use super::{Values, View};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::code_table;
#[cfg(test)]
use crate::store::Memory;
use crate::store::Store;

/// The little-endian elements of a plain dtype in `range`, which lies within the store.
///
/// Floats of fewer than 8 bits are delivered as `F32`.
pub(crate) fn stored(store: Arc<dyn Store>, range: Range<u64>, dtype: &Dtype) -> View {
    if let Some(bits) = dtype.bits()
        && bits < u8::BITS
        && let Some(table) = code_table(dtype)
    {
        // The whole tensor is taken as one row.
        let row_bytes = range.end - range.start;
        let packing = Packing {
            bits,
            columns: row_bytes * 8 / u64::from(bits),
            row_bytes,
            nibble_order: NibbleOrder::LowFirst,
        };
        let bytes = stored(store, range, &Dtype::U8);
        return lookup(unpacked(bytes, packing), table);
    }
    Arc::new(Stored {
        store,
        range,
        dtype: dtype.clone(),
    })
}

/// A view of values in memory.
#[cfg(test)]
pub(crate) fn of<T: bytemuck::Pod>(dtype: Dtype, values: &[T]) -> View {
    let bytes = bytemuck::cast_slice(values).to_vec();
    let range = 0..bytes.len() as u64;
    let name = "test".into();
    stored(Arc::new(Memory { name, bytes }), range, &dtype)
}

struct Stored {
    store: Arc<dyn Store>,
    range: Range<u64>,
    dtype: Dtype,
}

impl Values for Stored {
    fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let offset = self.range.start + start * self.dtype.size() as u64;
        debug_assert!(offset + out.len() as u64 <= self.range.end);
        self.store.read(offset, out)
    }

    fn announce(&self) {
        self.store.announce(self.range.clone());
    }

    fn announce_part(&self, elements: Range<u64>) {
        let offset = |position: u64| self.range.start + position * self.dtype.size() as u64;
        self.store
            .announce(offset(elements.start)..offset(elements.end));
    }
}
