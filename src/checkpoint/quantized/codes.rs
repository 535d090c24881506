//! Views of a weight's codes, before they are scaled.

use crate::catalog::Dtype;
use crate::kernel::code_table;
use crate::view::{self, NibbleOrder, Packing, View};

/// The width of the words that most schemes pack their codes in.
pub(super) const WORD_BITS: u64 = 32;

/// The codes in rows of `columns`, each row padded to whole elements of `packed`.
pub(super) fn unpack(packed: View, columns: u64, bits: u64) -> View {
    let element_bits = packed.dtype().size() as u64 * 8;
    let row_bits = (columns * bits).next_multiple_of(element_bits);
    let packing = Packing {
        bits: bits as u32,
        columns,
        row_bytes: row_bits / 8,
        nibble_order: NibbleOrder::LowFirst,
    };
    view::unpacked(packed, packing)
}

/// The values of E2M1 floats in rows of `columns`, packed two to a byte.
pub(super) fn unpack_f4(packed: View, columns: u64, nibble_order: NibbleOrder) -> View {
    let packing = Packing {
        bits: 4,
        columns,
        row_bytes: columns.div_ceil(2),
        nibble_order,
    };
    as_floats(view::unpacked(packed, packing), &Dtype::F4)
}

/// Codes as the values of a float dtype, which must have 8 bits or fewer.
pub(super) fn as_floats(codes: View, dtype: &Dtype) -> View {
    let table = code_table(dtype).expect("a float dtype of 8 bits or fewer");
    view::lookup(codes, table)
}
