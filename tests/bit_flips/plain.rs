//! Tensors that are not quantized: in safetensors, torch and NumPy files.

use std::io::{Cursor, Read};

use fastrand::Rng;
use flate2::read::DeflateDecoder;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::flip::{Original, flipped, is_sign_of_zero, range_in, read_fixture, sample_bits};

const FLIPS_PER_TENSOR: usize = 4;

/// A narrower element could match anywhere, so its tensor is looked for as a whole.
const MIN_UNIQUE_BYTES: usize = 4;

/// Each file, and the twin that holds what its own library reads from it.
const TWINS: [[&str; 2]; 6] = [
    ["zip.safetensors", "zip.safetensors"],
    ["zip.bin", "zip.safetensors"],
    ["legacy.bin", "legacy.safetensors"],
    ["framed.pt", "framed.safetensors"],
    ["one.npy", "one.safetensors"],
    ["stored.npz", "arrays.safetensors"],
];

/// The bits of `file` that may hold `bit` of a float of the twin: it may be stored more than once,
/// in either byte order, and negated by torch's conjugate or negative bit.
fn places_of(file: &[u8], float: &[u8], bit: usize) -> Vec<usize> {
    let mut negated = float.to_vec();
    *negated.last_mut().unwrap() ^= 0x80;
    let swapped: Vec<u8> = float.iter().rev().copied().collect();

    let mut places = Vec::new();
    for (start, window) in file.windows(float.len()).enumerate() {
        if window == float || window == negated {
            places.push(start * 8 + bit);
        } else if window == swapped {
            let byte = start + float.len() - 1 - bit / 8;
            places.push(byte * 8 + bit % 8);
        }
    }
    places
}

#[test]
fn a_flip_in_a_float_changes_each_tensor_that_views_it() {
    let mut rng = Rng::with_seed(0);
    for [file, twin] in TWINS {
        let original = Original::fixture(file);
        let twin = read_fixture(&format!("formats/{twin}"));
        let twin = SafeTensors::deserialize(&twin).unwrap();
        let mut names = twin.names();
        names.sort_unstable();
        for name in names {
            let tensor = twin.tensor(name).unwrap();
            let width = match tensor.dtype() {
                Dtype::F32 | Dtype::C64 => size_of::<f32>(),
                Dtype::F64 => size_of::<f64>(),
                _ => continue,
            };
            // A round number, such as 2, could be matched by bytes that are no value.
            let floats = tensor.data().chunks(width).enumerate();
            let floats = floats.filter(|(_, float)| float[..2] != [0, 0]);
            for (index, float) in rng.choose_multiple(floats, FLIPS_PER_TENSOR) {
                let bit = rng.usize(..width * 8);

                let mut places = places_of(&original.bytes, float, bit);
                // `neg` views the imaginary parts of a copy of `conj`. No tensor views the
                // real parts of that copy.
                if name == "conj" && file.ends_with(".bin") && index % 2 == 0 {
                    assert_eq!(places.len(), 2);
                    places.retain(|&place| !original.compare_flipped(place).unwrap().gate.passed);
                    assert_eq!(places.len(), 1);
                }

                let mut changed = Vec::new();
                for place in places {
                    changed.extend(original.assert_flip_fails(place));
                }

                assert!(changed.contains(&name.to_owned()), "{name} in {file}");
            }
        }
    }
}

#[test]
fn a_flip_in_a_narrow_torch_storage_changes_its_tensor() {
    let mut rng = Rng::with_seed(0);
    for [file, twin] in [
        ["zip.bin", "zip.safetensors"],
        ["legacy.bin", "legacy.safetensors"],
    ] {
        let original = Original::fixture(file);
        let twin = read_fixture(&format!("formats/{twin}"));
        let twin = SafeTensors::deserialize(&twin).unwrap();
        let mut names = twin.names();
        names.sort_unstable();
        for name in names {
            let tensor = twin.tensor(name).unwrap();
            let data = tensor.data();
            if tensor.dtype().bitsize() >= MIN_UNIQUE_BYTES * 8 {
                continue;
            }
            let mut windows = original.bytes.windows(data.len());
            let start = windows.position(|window| window == data).unwrap();
            for mut bit in sample_bits(0..data.len(), FLIPS_PER_TENSOR, &mut rng) {
                if tensor.dtype() == Dtype::BOOL {
                    // Any other bit would make a byte that is no boolean.
                    bit -= bit % 8;
                }
                if tensor.dtype() == Dtype::F8_E4M3 && is_sign_of_zero(data, 8, bit) {
                    original.assert_flip_passes(start * 8 + bit);
                } else {
                    assert_eq!(original.assert_flip_fails(start * 8 + bit), [name]);
                }
            }
        }
    }
}

/// A compressed stream has padding, and other bits that leave the inflated bytes as they were.
#[test]
fn a_flip_in_a_compressed_member_passes_only_if_it_inflates_the_same() {
    let mut rng = Rng::with_seed(0);
    for file in ["deflated.bin", "compressed.npz"] {
        let original = Original::fixture(file);
        let mut archive = zip::ZipArchive::new(Cursor::new(&original.bytes)).unwrap();
        let mut damaging_flips = 0;
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).unwrap();
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            let is_data = name.contains("/data/") || name.ends_with(".npy");
            if !is_data || member.size() == 0 {
                continue;
            }
            let start = member.data_start().unwrap() as usize;
            let stream = &original.bytes[start..][..member.compressed_size() as usize];
            let inflated = inflate(stream).unwrap();
            for bit in sample_bits(0..stream.len(), FLIPS_PER_TENSOR, &mut rng) {
                let damaged = inflate(&flipped(stream, bit));
                // What follows a member's last byte is never used.
                if damaged.is_some_and(|damaged| damaged.starts_with(&inflated)) {
                    continue;
                }
                let outcome = original.compare_flipped(start * 8 + bit);
                let passed = outcome.is_ok_and(|report| report.gate.passed);
                assert!(!passed, "bit {bit} of {name} in {file}");
                damaging_flips += 1;
            }
        }
        assert!(damaging_flips > FLIPS_PER_TENSOR, "{file}");
    }
}

fn inflate(stream: &[u8]) -> Option<Vec<u8>> {
    let mut inflated = Vec::new();
    DeflateDecoder::new(stream)
        .read_to_end(&mut inflated)
        .ok()?;
    Some(inflated)
}

fn safetensors_of(dtype: Dtype, data: &[u8]) -> Original {
    let shape = vec![data.len() * 8 / dtype.bitsize()];
    let tensor = TensorView::new(dtype, shape, data).unwrap();
    let file = safetensors::serialize([("w", tensor)], None).unwrap();
    Original::new(&dtype.to_string(), file)
}

/// The number of the first bit of the tensor that [`safetensors_of`] wrote.
fn first_bit(original: &Original) -> usize {
    let tensors = SafeTensors::deserialize(&original.bytes).unwrap();
    range_in(&original.bytes, tensors.tensor("w").unwrap().data()).start * 8
}

#[test]
fn every_bit_of_every_dtype_carries_a_value() {
    use Dtype::*;
    // No element of this, of any width, is zero or NaN. Its 64-bit integers are past 2^53.
    let data = [0x55; 24];
    let integers = [U8, I8, U16, I16, U32, I32, U64, I64];
    let narrow = [F4, F6_E2M3, F6_E3M2, F8_E4M3, F8_E5M2, F8_E8M0];
    let unsigned_zero = [F8_E4M3FNUZ, F8_E5M2FNUZ];
    let wide = [F16, BF16, F32, F64, C64];
    for dtype in [&integers[..], &narrow, &unsigned_zero, &wide].concat() {
        let original = safetensors_of(dtype, &data);
        let first = first_bit(&original);
        // Three bytes hold every alignment of a 6-bit float.
        for bit in 0..dtype.bitsize().max(24) {
            assert_eq!(original.assert_flip_fails(first + bit), ["w"]);
        }
    }
}

#[test]
fn of_a_zero_only_the_sign_carries_no_value() {
    for dtype in [Dtype::F16, Dtype::BF16, Dtype::F32, Dtype::F64] {
        let original = safetensors_of(dtype, &[0; 8]);
        let first = first_bit(&original);
        let sign = first + dtype.bitsize() - 1;
        for bit in first..sign {
            original.assert_flip_fails(bit);
        }
        original.assert_flip_passes(sign);
    }
}

#[test]
fn of_a_nan_only_what_makes_it_one_carries_a_value() {
    let original = safetensors_of(Dtype::F32, &0x7fc0_0000_u32.to_le_bytes());
    let first = first_bit(&original);
    // The exponent, and the one bit of the mantissa without which it would be infinity.
    let carrying = 22..31;
    for bit in 0..32 {
        if carrying.contains(&bit) {
            original.assert_flip_fails(first + bit);
        } else {
            original.assert_flip_passes(first + bit);
        }
    }
}
