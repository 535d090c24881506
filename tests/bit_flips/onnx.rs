//! ONNX models, with their tensors inside or beside them.

use std::fs;

use fastrand::Rng;
use safetensors::SafeTensors;
use stdiff::Checkpoint;

use crate::flip::{
    Original, compare, copy_folder, fixture_path, flipped, is_sign_of_zero, read_fixture,
    sample_bits,
};

const FLIPS_PER_TENSOR: usize = 4;
const FLIPS_IN_DATA_FILE: usize = 30;

#[test]
fn a_flip_in_an_initializer_changes_one_tensor() {
    let rng = &mut Rng::with_seed(0);
    let original = Original::new("net.onnx", read_fixture("onnx/net.onnx"));
    // It has each initializer as the `onnx` package reads it.
    let twin = read_fixture("onnx/net_stored.safetensors");

    for (name, tensor) in SafeTensors::deserialize(&twin).unwrap().iter() {
        let data = tensor.data();
        let mut runs = original.bytes.windows(data.len());
        let start = runs.position(|run| run == data).expect(name);
        for bit in sample_bits(0..data.len(), FLIPS_PER_TENSOR, rng) {
            if !is_sign_of_zero(data, 32, bit) {
                let changed = original.assert_flip_fails(start * 8 + bit);
                assert_eq!(changed.len(), 1, "{name}");
            }
        }
    }
}

#[test]
fn a_flip_in_external_data_fails() {
    let rng = &mut Rng::with_seed(0);
    let original = fixture_path("onnx/one_file");
    let before = Checkpoint::open(&original).unwrap();
    let copy = tempfile::tempdir().unwrap();
    copy_folder(&original, copy.path());
    let data = read_fixture("onnx/one_file/model.onnx.data");

    for bit in sample_bits(0..data.len(), FLIPS_IN_DATA_FILE, rng) {
        fs::write(copy.path().join("model.onnx.data"), flipped(&data, bit)).unwrap();

        let report = compare(&before, &Checkpoint::open(copy.path()).unwrap()).unwrap();

        assert_eq!(
            report.gate.passed,
            is_sign_of_zero(&data, 32, bit),
            "bit {bit}"
        );
    }
}
