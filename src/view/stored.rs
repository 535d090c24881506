//! Elements that lie in a store as one run.

use std::ops::Range;
use std::sync::Arc;

use super::{Packing, Values, View, lookup, unpacked};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::code_table;
use crate::store::Store;

struct Stored {
    store: Arc<dyn Store>,
    range: Range<u64>,
    dtype: Dtype,
}

/// The little-endian elements of a plain dtype in `range`, which lies within the store.
pub(crate) fn stored(store: Arc<dyn Store>, range: Range<u64>, dtype: &Dtype) -> View {
    match dtype.bits().zip(code_table(dtype)) {
        Some((bits @ ..8, table)) => {
            let row_bytes = range.end - range.start;
            let packing = Packing {
                bits,
                columns: row_bytes * 8 / u64::from(bits),
                row_bytes,
                high_first: false,
            };
            lookup(unpacked(stored(store, range, &Dtype::U8), packing), table)
        }
        _ => Arc::new(Stored {
            store,
            range,
            dtype: dtype.clone(),
        }),
    }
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
}
