//! The digest is the same on every CPU, and its interval holds the truth whatever the change.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use fastrand::Rng;

use super::*;
use crate::kernel::tests::levels;

/// Eight blocks, so that strides reach past one.
const COUNT: usize = 8 * BLOCK;
const COLUMNS: usize = 256;

#[test]
fn every_instruction_set_gives_the_same_bits() {
    let mut rng = Rng::with_seed(1);
    for count in [1, 15, 255, 256, BLOCK + 17, 3 * BLOCK] {
        let values = noise(&mut rng, count);
        let expected = digest(&Dtype::F32, &values);
        for level in levels() {
            let mut digester = Digester::new(&Dtype::F32, count as u64);
            digester.level = level;
            digester.add(elements(&Dtype::F32, &values), 0);

            assert_eq!(digester.finish(), expected, "{count} at {level:?}");
        }
    }
}

#[test]
fn the_statistics_are_those_of_the_plain_kernel() {
    let mut values = noise(&mut Rng::with_seed(2), BLOCK + 100);
    // The pivot is an outlier, which is its worst case.
    values[0] = 1e6;
    values[7] = -0.0;
    let expected = plain::describe(elements(&Dtype::F32, &values), 0);

    let found = digest(&Dtype::F32, &values).moments;

    assert_eq!(found.min, expected.min);
    assert_eq!(found.max, expected.max);
    assert_eq!(found.zeros, 1);
    let mean = |moments: Moments| moments.pivot + moments.offset;
    assert!((mean(found) / mean(expected) - 1.0).abs() < 1e-9);
    assert!((found.squares / expected.squares - 1.0).abs() < 1e-9);
    assert!((found.deviations / expected.deviations - 1.0).abs() < 1e-9);
}

#[test]
fn equal_values_have_one_hash_and_one_sketch_in_any_dtype() {
    let mut narrow = noise(&mut Rng::with_seed(3), 2 * BLOCK);
    narrow[..3].copy_from_slice(&[-0.0, -f32::NAN, f32::INFINITY]);
    narrow[BLOCK] = -0.0;
    let wide: Vec<f64> = narrow.iter().map(|&value| f64::from(value) + 0.0).collect();
    let complex: Vec<[f32; 2]> = narrow.iter().map(|&value| [value, -0.0]).collect();
    let expected = digest(&Dtype::F32, &narrow);

    for found in [digest(&Dtype::F64, &wide), digest(&Dtype::C64, &complex)] {
        assert_eq!(found.hashes, expected.hashes);
        assert_eq!(found.rounded_sketch(), expected.rounded_sketch());
    }
}

#[test]
fn the_hash_tells_what_f32_cannot_hold() {
    let hash = |sums: DigestSums| sums.hashes.values;
    let large = 1_i64 << 60;

    assert_ne!(
        hash(digest(&Dtype::I64, &[large])),
        hash(digest(&Dtype::I64, &[large + 1]))
    );
    assert_ne!(
        hash(digest(&Dtype::F64, &[1.0])),
        hash(digest(&Dtype::F64, &[1.0_f64.next_up()]))
    );
    assert_ne!(
        hash(digest(&Dtype::C64, &[[1_f32, 2.0]])),
        hash(digest(&Dtype::C64, &[[1_f32, -2.0]]))
    );
}

#[test]
fn the_hash_tells_blocks_that_traded_places() {
    let mut values = noise(&mut Rng::with_seed(4), 2 * BLOCK);
    let in_order = digest(&Dtype::F32, &values).hashes;
    values.rotate_left(BLOCK);

    assert_ne!(digest(&Dtype::F32, &values).hashes, in_order);
}

#[test]
fn the_interval_holds_a_constant_change_at_every_stride() {
    let mut changes = Vec::new();
    for stride in (0..=COUNT.ilog2()).map(|power| 1 << power) {
        for first in [0, 1, 77, 1000] {
            changes.push(constant_at((first % stride..COUNT).step_by(stride)));
        }
    }
    assert_covered(&changes);
}

#[test]
fn the_interval_holds_rows_that_were_offset_or_swapped() {
    let mut rng = Rng::with_seed(5);
    let row = |index: usize| -> Range<usize> { index * COLUMNS..(index + 1) * COLUMNS };
    let mut changes = Vec::new();
    for distance in 1..COUNT / COLUMNS {
        changes.push(constant_at(row(distance)));
        // A swap adds the difference of two rows to one, and takes it from the other.
        let difference = noise(&mut rng, COLUMNS);
        let mut swap = vec![0.0; COUNT];
        swap[row(0)].copy_from_slice(&difference);
        for (change, value) in swap[row(distance)].iter_mut().zip(difference) {
            *change = -value;
        }
        changes.push(swap);
    }
    assert_covered(&changes);
}

#[test]
fn the_interval_holds_noise_in_one_short_row() {
    let mut rng = Rng::with_seed(8);
    let mut changes = Vec::new();
    for index in 0..300 {
        let columns = 32 << (index % 3);
        let mut change = vec![0.0; COUNT];
        change[index / 3 * columns..][..columns].copy_from_slice(&noise(&mut rng, columns));
        changes.push(change);
    }
    assert_covered(&changes);
}

#[test]
fn two_blocks_of_one_rotation_do_not_cancel() {
    let rotation = |index: u64| random::Placement::of(index, random::Part::Real).rotation;
    let mut pairs = (0..).flat_map(|second| (0..second).map(move |first| [first, second]));
    let indices = pairs.find(|&[first, second]| rotation(first) == rotation(second));
    let block = noise(&mut Rng::with_seed(9), BLOCK);

    let [first, second] = indices.unwrap().map(|index| {
        let mut digester = Digester::new(&Dtype::F32, u64::MAX);
        digester.add(elements(&Dtype::F32, &block), index * BLOCK as u64);
        digester.finish().rounded_sketch().unwrap()
    });

    let negated: Vec<f32> = second.iter().map(|sum| -sum).collect();
    let norm = Interval::between(&first, &[0.0; 256]).unwrap().estimate;
    assert!(Interval::between(&first, &second).unwrap().estimate > norm);
    assert!(Interval::between(&first, &negated).unwrap().estimate > norm);
}

#[test]
fn the_interval_holds_a_few_elements_and_noise() {
    let mut rng = Rng::with_seed(6);
    let mut changes = Vec::new();
    for _ in 0..40 {
        for count in [1, 2, 3, 5, 30] {
            changes.push(constant_at((0..count).map(|_| rng.usize(..COUNT))));
        }
        changes.push(noise(&mut rng, COUNT));
    }
    assert_covered(&changes);
}

#[test]
fn the_interval_allows_for_a_change_that_rounding_hides() {
    let mut values = noise(&mut Rng::with_seed(7), COUNT);
    values[5] = 1e-20;
    let before = sketch_of(&values);
    values[5] = 2e-20;

    let interval = Interval::between(&before, &sketch_of(&values)).unwrap();

    assert_eq!(interval.estimate, 0.0);
    assert_eq!(interval.low, 0.0);
    assert!(interval.high > 1e-20);
}

#[test]
fn a_small_tensor_has_its_distance_but_for_rounding() {
    let before = sketch_of(&[1.0, 2.0, 3.0]);
    let after = sketch_of(&[4.0, 6.0, 3.0]);

    let interval = Interval::between(&before, &after).unwrap();

    assert_eq!(interval.estimate, 5.0);
    assert!(interval.high - interval.low < 1e-5);
}

/// The sketch is linear, so each change is set against zeros. It takes more than 99% of them.
#[track_caller]
fn assert_covered(changes: &[Vec<f32>]) {
    let zeros = sketch_of(&[0.0; COUNT]);
    let mut missed = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        let squares: f64 = change.iter().map(|&value| f64::from(value).powi(2)).sum();
        let interval = Interval::between(&zeros, &sketch_of(change)).unwrap();
        assert!(interval.high <= 1.5 * interval.low, "change {index}");
        if !(interval.low..=interval.high).contains(&squares.sqrt()) {
            missed.push(index);
        }
    }
    assert!(missed.len() * 100 < changes.len(), "missed {missed:?}");
}

fn constant_at(positions: impl Iterator<Item = usize>) -> Vec<f32> {
    let mut change = vec![0.0; COUNT];
    for position in positions {
        change[position] = 0.01;
    }
    change
}

fn noise(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.f32() - 0.5).collect()
}

fn sketch_of(values: &[f32]) -> Vec<f32> {
    digest(&Dtype::F32, values).rounded_sketch().unwrap()
}

fn digest<T: Pod>(dtype: &Dtype, values: &[T]) -> DigestSums {
    let mut digester = Digester::new(dtype, values.len() as u64);
    digester.add(elements(dtype, values), 0);
    digester.finish()
}

fn elements<'a, T: Pod>(dtype: &'a Dtype, values: &'a [T]) -> Elements<'a> {
    Elements {
        dtype,
        bytes: cast_slice(values),
    }
}
