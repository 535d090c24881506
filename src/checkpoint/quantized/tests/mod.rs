//! What holds for every scheme, on a weight that is larger than one read.

mod cases;

use std::sync::Arc;

use fastrand::Rng;

use super::schemes::{self, SCHEMES, bare, comfy, sparse};
use crate::catalog::Storage;
use crate::checkpoint::{Contents, Tensor};
use crate::store::{Memory, Store};
use crate::view::View;
use cases::{Case, INPUTS, OUTPUTS, Role, all_cases};

const ELEMENTS: u64 = OUTPUTS * INPUTS;
const RANGES_PER_CASE: usize = 30;

/// The one weight that the case's parts decode to.
fn decoded(case: &Case) -> View {
    let mut contents = Contents::default();
    let config = case.config.to_string();
    contents
        .metadata
        .insert("quantization_config".into(), config);
    for part in &case.parts {
        let store: Arc<dyn Store> = Arc::new(Memory {
            name: part.name.into(),
            bytes: part.bytes.clone(),
        });
        let storage = Storage::new(part.name, 0, store.len());
        let name = format!("m.{}", part.name);
        let tensor = Tensor::stored(&name, part.dtype.clone(), &part.shape, storage, &store);
        contents.tensors.push(tensor.unwrap());
    }

    super::decode(&mut contents, None).unwrap();

    let [weight] = &contents.tensors[..] else {
        panic!("{}: the parts are not one weight", case.config);
    };
    assert_eq!(weight.descriptor.elements(), ELEMENTS, "{}", case.config);
    weight.values().expect("the weight is decoded").clone()
}

/// The bits of some elements, so that a NaN equals itself.
fn bits(values: &View, start: u64, count: u64) -> Vec<u32> {
    values.take(start, count as usize).unwrap().cast().to_vec()
}

#[test]
fn every_scheme_has_a_case() {
    let cases = all_cases();
    for (index, scheme) in SCHEMES.iter().enumerate() {
        // Sparse weights are not decoded.
        if scheme.endings().eq(sparse::SCHEME.endings()) {
            continue;
        }
        let is_for_scheme = |case: &Case| {
            let methods = match case.config["quant_method"].as_str() {
                Some(method) => vec![method],
                None => vec![comfy::METHOD, bare::METHOD],
            };
            let mut schemes = methods.into_iter().flat_map(schemes::of_method);
            let mut names = case.parts.iter().map(|part| part.name);
            schemes.any(|used| used.endings().eq(scheme.endings()))
                && names.any(|name| scheme.stem(name).is_some())
        };
        assert!(cases.iter().any(is_for_scheme), "SCHEMES[{index}]");
    }
}

#[test]
fn any_range_decodes_as_that_slice_of_the_whole() {
    let mut rng = Rng::with_seed(0);
    for case in all_cases() {
        let values = decoded(&case);
        let whole = bits(&values, 0, ELEMENTS);
        for _ in 0..RANGES_PER_CASE {
            // Lengths of every magnitude: within a byte, a group, a row or a tile, and across them.
            let max_count = 1 << rng.u32(..=17);
            let count = rng.u64(1..=max_count);
            let start = match rng.usize(..10) {
                0 => ELEMENTS - count,
                _ => rng.u64(..=ELEMENTS - count),
            };

            let found = bits(&values, start, count);

            let expected = &whole[start as usize..][..count as usize];
            assert!(found == expected, "{count} from {start}: {}", case.config);
        }
    }
}

#[test]
fn a_flipped_bit_of_any_part_that_carries_values_changes_the_weight() {
    let mut rng = Rng::with_seed(0);
    for case in all_cases() {
        let whole = bits(&decoded(&case), 0, ELEMENTS);
        for (index, part) in case.parts.iter().enumerate() {
            let bit = match part.role {
                Role::Values => rng.usize(..part.bytes.len() * 8),
                Role::PaddedValues => rng.usize(..8),
                Role::Layout => continue,
            };
            let mut flipped = case.clone();
            flipped.parts[index].bytes[bit / 8] ^= 1 << (bit % 8);

            let found = bits(&decoded(&flipped), 0, ELEMENTS);

            assert!(
                found != whole,
                "bit {bit} of {}: {}",
                part.name,
                case.config
            );
        }
    }
}
