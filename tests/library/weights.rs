//! Reading a checkpoint's values.

use stdiff::{Checkpoint, Dtype, Weights};

use crate::{fixture, single};

fn open(path: &str) -> Weights {
    Weights::of(&Checkpoint::open(fixture(path)).unwrap()).unwrap()
}

fn floats(weights: &Weights, name: &str) -> Vec<f32> {
    assert_eq!(*weights.dtype(name).unwrap(), Dtype::F32, "{name}");
    let count = weights.catalog().get(name).expect(name).elements();
    let mut floats = vec![0.0; count as usize];
    weights
        .read(name, bytemuck::cast_slice_mut(&mut floats))
        .unwrap();
    floats
}

#[test]
fn a_gguf_file_gives_the_tensors_that_it_was_converted_from() {
    for model in ["llama", "gemma2"] {
        let source = open(&format!("formats/{model}.safetensors"));
        let converted = open(&format!("formats/{model}.gguf"));

        for tensor in source.catalog().tensors() {
            let name = tensor.name();
            for (found, expected) in floats(&converted, name)
                .into_iter()
                .zip(floats(&source, name))
            {
                // Gemma's norms are stored plus one, and so rounded.
                assert!(
                    (found - expected).abs() <= f32::EPSILON,
                    "{name} of {model}"
                );
            }
        }
    }
}

#[test]
fn a_tensor_of_several_reads_comes_whole() {
    let elements = Vec::from_iter((0..100_000).map(|index| index as f32));
    let weights = Weights::of(&single(&[100_000], elements.clone())).unwrap();
    assert_eq!(floats(&weights, "w"), elements);
}

#[test]
fn a_wrong_name_a_wrong_size_and_a_fingerprint_are_refused() {
    let weights = Weights::of(&single(&[1], vec![1.0])).unwrap();
    let fingerprint = Checkpoint::open(fixture("stored/fingerprint-1.json")).unwrap();

    assert!(weights.read("x", &mut [0; 4]).is_err());
    assert!(weights.read("w", &mut [0; 8]).is_err());
    assert!(Weights::of(&fingerprint).is_err());
}
