//! One matrix that is larger than a read, in each container, by rows and by columns.

use std::io::{Cursor, Write};

use fastrand::Rng;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::flip::{Original, READ_BYTES, sample_bits};

/// The matrix is square, and its rows divide neither a read nor a vector.
const SIDE: usize = 191;
const ELEMENTS: usize = SIDE * SIDE;
const DATA_BYTES: usize = ELEMENTS * size_of::<f32>();
const _: () = assert!(DATA_BYTES > READ_BYTES);

/// `MAGIC_NUMBER` in `torch/serialization.py`, the protocol's version and the system's description.
const LEGACY_PREAMBLE: &[u8] =
    b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.\x80\x02}.";
/// The pickle of `["0"]`.
const LEGACY_STORAGE_KEYS: &[u8] = b"\x80\x02]X\x01\0\0\x000a.";

#[derive(Clone, Copy)]
enum Order {
    Rows,
    Columns,
}

/// Floats from 1 to 2, so that every bit carries a value.
fn data() -> Vec<u8> {
    let mut rng = Rng::with_seed(0);
    let floats = (0..ELEMENTS).map(|_| 1.0 + rng.f32());
    floats.flat_map(f32::to_le_bytes).collect()
}

fn npy(order: Order, data: &[u8]) -> Vec<u8> {
    let fortran = match order {
        Order::Rows => "False",
        Order::Columns => "True",
    };
    let header =
        format!("{{'descr': '<f4', 'fortran_order': {fortran}, 'shape': ({SIDE}, {SIDE}), }}\n");
    let header_len = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\0", &header_len[..], header.as_bytes(), data].concat()
}

/// The pickle of a tensor that views the storage `0`. A legacy file's ids have one more item.
fn tensor_pickle(order: Order, end_of_id: &[u8]) -> Vec<u8> {
    let int = |value: usize| [b"J", &(value as u32).to_le_bytes()[..]].concat();
    let strides = match order {
        Order::Rows => [int(SIDE), int(1)],
        Order::Columns => [int(1), int(SIDE)],
    };
    let mut pickle = b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(".to_vec();
    pickle.extend(b"(X\x07\0\0\0storagectorch\nFloatStorage\nX\x01\0\0\x000X\x03\0\0\0cpu");
    pickle.extend([&int(ELEMENTS), end_of_id, b"tQ"].concat());
    pickle.extend(int(0)); // The offset.
    pickle.extend([int(SIDE), int(SIDE)].concat());
    pickle.push(0x86); // TUPLE2
    pickle.extend(strides.concat());
    pickle.extend(b"\x86\x89ccollections\nOrderedDict\n)RtR.");
    pickle
}

struct Member<'a> {
    name: &'a str,
    bytes: &'a [u8],
}

fn archive(members: &[Member]) -> Vec<u8> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for member in members {
        writer.start_file(member.name, options).unwrap();
        writer.write_all(member.bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Flips bits at both ends of `data`, on both sides of the first read's end, and at random.
fn assert_flips_fail(name: &str, file: Vec<u8>, data: &[u8]) {
    let original = Original::new(name, file);
    let mut windows = original.bytes.windows(data.len());
    let start = windows.position(|window| window == data).unwrap();
    let mut bits = sample_bits(0..data.len(), 2, &mut Rng::with_seed(0));
    bits.extend([READ_BYTES * 8 - 1, READ_BYTES * 8]);
    for bit in bits {
        assert_eq!(original.assert_flip_fails(start * 8 + bit).len(), 1);
    }
}

#[test]
fn a_flip_in_a_large_safetensors_tensor_fails() {
    let data = data();
    let tensor = TensorView::new(Dtype::F32, vec![SIDE, SIDE], &data).unwrap();
    let file = safetensors::serialize([("w", tensor)], None).unwrap();
    assert_flips_fail("safetensors", file, &data);
}

#[test]
fn a_flip_in_a_large_numpy_array_fails() {
    let data = data();
    for order in [Order::Rows, Order::Columns] {
        let file = npy(order, &data);
        let member = Member {
            name: "w.npy",
            bytes: &file,
        };
        assert_flips_fail("npz", archive(&[member]), &data);
        assert_flips_fail("npy", file, &data);
    }
}

#[test]
fn a_flip_in_a_large_torch_tensor_fails() {
    let data = data();
    for order in [Order::Rows, Order::Columns] {
        let pickle = Member {
            name: "archive/data.pkl",
            bytes: &tensor_pickle(order, b""),
        };
        let storage = Member {
            name: "archive/data/0",
            bytes: &data,
        };
        assert_flips_fail("zip", archive(&[pickle, storage]), &data);

        let mut legacy = LEGACY_PREAMBLE.to_vec();
        legacy.extend(tensor_pickle(order, b"N"));
        legacy.extend(LEGACY_STORAGE_KEYS);
        legacy.extend((ELEMENTS as u64).to_le_bytes());
        legacy.extend(&data);
        assert_flips_fail("legacy", legacy, &data);
    }
}
