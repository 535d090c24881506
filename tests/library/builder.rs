//! Checkpoints of the caller's own tensors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stdiff::{
    ByteSource, CheckpointBuilder, Dtype, ErrorKind, Layout, OpenOptions, Options, Result,
};

use crate::single;

struct Bytes(Vec<u8>);

impl ByteSource for Bytes {
    fn byte_len(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        out.copy_from_slice(&self.0[offset as usize..][..out.len()]);
        Ok(())
    }
}

/// The floats from 0 to 11.
fn counting(to_bytes: fn(f32) -> [u8; 4]) -> Bytes {
    Bytes((0..12u8).map(f32::from).flat_map(to_bytes).collect())
}

fn with_strides(strides: &[i64]) -> Layout {
    let mut layout = Layout::new(Dtype::F32, &[2, 3]);
    layout.strides = Some(strides.to_vec());
    layout
}

#[test]
fn any_strides_in_either_byte_order_give_the_elements_that_they_index() {
    let cases: [([i64; 2], [u8; 6]); 5] = [
        ([1, 2], [0, 2, 4, 1, 3, 5]),
        ([6, 2], [0, 2, 4, 6, 8, 10]),
        ([0, 1], [0, 1, 2, 0, 1, 2]),
        ([-3, 1], [3, 4, 5, 0, 1, 2]),
        ([-1, -4], [9, 5, 1, 8, 4, 0]),
    ];
    for (strides, expected) in cases {
        for big_endian in [false, true] {
            let mut layout = with_strides(&strides);
            layout.big_endian = big_endian;
            let source = counting(if big_endian {
                f32::to_be_bytes
            } else {
                f32::to_le_bytes
            });
            let mut builder = CheckpointBuilder::new("strided");
            builder.add_source("w", &layout, source).unwrap();
            let strided = builder.build(&OpenOptions::default()).unwrap();
            let plain = single(&[2, 3], expected.map(f32::from).to_vec());

            let report = stdiff::compare(&plain, &strided, &Options::default()).unwrap();

            assert!(report.gate.passed, "{layout:?}");
        }
    }
}

#[test]
fn a_layout_that_does_not_fit_its_source_is_refused() {
    let layouts = [
        Layout::new(Dtype::F32, &[11]),
        Layout::new(Dtype::F32, &[13]),
        Layout::new(Dtype::F4, &[96]),
        Layout::new(Dtype::from_name("Q8_0"), &[48]),
        with_strides(&[6, 3]),
        with_strides(&[i64::MIN, 1]),
        with_strides(&[1]),
    ];
    for layout in layouts {
        let mut builder = CheckpointBuilder::new("model");

        let error = builder
            .add_source("w", &layout, counting(f32::to_le_bytes))
            .unwrap_err();

        assert_eq!(error.tensor(), Some("w"), "{layout:?}");
    }
}

#[test]
fn two_tensors_of_one_name_are_refused() {
    let mut builder = CheckpointBuilder::new("model");
    builder.add("w", &[1], [1_u8]).unwrap();
    builder.add("w", &[1], [2_u8]).unwrap();
    assert!(builder.build(&OpenOptions::default()).is_err());
}

#[test]
fn a_comparison_that_is_cancelled_midway_has_no_verdict() {
    let model = single(&[1 << 21], vec![0.0; 1 << 21]);
    let cancel = Arc::new(AtomicBool::new(false));
    let mut options = Options::default();
    options.threads = Some(std::num::NonZeroUsize::MIN);
    options.cancel = Some(cancel.clone());
    options.progress = Some(Arc::new(move |_| cancel.store(true, Relaxed)));

    let error = stdiff::compare(&model, &model, &options).unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Cancelled);
}
