//! What holds for every decoded block type, on a tensor that is larger than one read.

use fastrand::Rng;

use super::dequantize;
use super::types::GgmlType;
use crate::catalog::Dtype;
use crate::view::{self, View};

/// 160 KiB when decoded, and a whole number of any type's blocks.
const ELEMENTS: u64 = 160 * 256;
const RANGES_PER_TYPE: usize = 40;

/// The bits of some elements, so that a NaN equals itself.
fn bits(values: &View, start: u64, count: u64) -> Vec<u32> {
    values.take(start, count as usize).unwrap().cast().to_vec()
}

#[test]
fn any_range_decodes_as_that_slice_of_the_whole() {
    let mut rng = Rng::with_seed(0);
    for ggml_type in (0..=u8::MAX.into()).filter_map(GgmlType::with_id) {
        if ggml_type.decoder.is_none() {
            continue;
        }
        let mut blocks = vec![0_u8; ggml_type.bytes_for(&[ELEMENTS]).unwrap() as usize];
        rng.fill(&mut blocks);
        let values = dequantize::values(ggml_type, view::of(Dtype::U8, &blocks)).unwrap();
        let whole = bits(&values, 0, ELEMENTS);
        for _ in 0..RANGES_PER_TYPE {
            // Lengths of every magnitude: within a block, and across many.
            let max_count = 1 << rng.u32(..=15);
            let count = rng.u64(1..=max_count);
            let start = match rng.usize(..10) {
                0 => ELEMENTS - count,
                _ => rng.u64(..=ELEMENTS - count),
            };

            let found = bits(&values, start, count);

            let expected = &whole[start as usize..][..count as usize];
            assert!(
                found == expected,
                "{count} from {start}: {}",
                ggml_type.name
            );
        }
    }
}
