//! Seeded property tests: every vector backend of this CPU against the plain kernel, and the
//! kernels against their definitions.

use bytemuck::{cast_slice, pod_read_unaligned};
use fastrand::Rng;
use fearless_simd::Level;
use half::{bf16, f16};

use super::block::Pair;
use super::compare::compare_with;
use super::cpu::level;
use super::describe::describe_with;
use super::tally::{Grid, Tally};
use super::{
    AppliedSums, Bound, Difference, Elements, Moments, Tolerance, add_product, applied, describe,
    plain,
};
use crate::catalog::Dtype;

/// How far two orders of addition may disagree, relative to the size of the sum.
const ROUNDING: f64 = 1e-11;
/// Where the runs begin in their tensors. It is not 0, so that a position differs from an index.
const START: u64 = 9;

#[test]
fn every_backend_agrees_with_the_plain_kernel() {
    for seed in 0..1500 {
        println!("seed {seed}");
        let case = Case::random(&mut Rng::with_seed(seed));
        let pair = case.pair();
        let expected = plain::compare(pair, Some(case.tolerance));
        for level in levels() {
            assert_same_side(&describe_with(level, pair.before, START), &expected.before);
            let found = compare_with(level, pair, Some(case.tolerance), None);
            assert_same_side(&found.before, &expected.before);
            assert_same_side(&found.after, &expected.after);
            assert_same_difference(&found.difference, &expected.difference);
            assert_right_positions(&found.difference, pair, case.tolerance);
        }
    }
}

#[test]
fn bytes_of_any_size_agree_with_the_plain_kernel() {
    let rng = &mut Rng::with_seed(0);
    let random = |rng: &mut Rng| Vec::from_iter((0..9000).map(|_| rng.u8(..)));
    let mut runs = Vec::from([0, 0x7f, 0x80, 0xff].map(|byte| vec![byte; 9000]));
    runs.extend([random(rng), random(rng)]);
    for dtype in [&Dtype::I8, &Dtype::U8] {
        for before in &runs {
            for after in &runs {
                let [before, after] = [before, after].map(|bytes| Elements { dtype, bytes });
                let pair = Pair {
                    before,
                    after,
                    start: START,
                };
                let tolerance = Case::random_tolerance(rng);
                let expected = plain::compare(pair, Some(tolerance));
                for level in levels() {
                    let found = compare_with(level, pair, Some(tolerance), None);
                    assert_same_side(&found.before, &expected.before);
                    assert_same_side(&found.after, &expected.after);
                    assert_same_difference(&found.difference, &expected.difference);
                    assert_right_positions(&found.difference, pair, tolerance);
                }
            }
        }
    }
}

#[test]
fn a_tally_changes_no_figure() {
    for seed in 0..300 {
        let case = Case::random(&mut Rng::with_seed(seed));
        let pair = case.pair();
        let mut tally = Tally::new(Grid::of(&[START + pair.before.len() as u64]));
        let tallied = compare_with(level(), pair, None, Some(&mut tally));
        let untallied = compare_with(level(), pair, None, None);
        assert_eq!(
            format!("{tallied:?}"),
            format!("{untallied:?}"),
            "seed {seed}"
        );
    }
}

#[test]
fn a_distance_that_rounds_down_to_the_tolerance_is_outside_it() {
    let atol = 2.0_f64.powi(53);
    let [before, after] = [[-1.0], [atol]];
    let f64_elements = |values| Elements {
        dtype: &Dtype::F64,
        bytes: cast_slice::<f64, u8>(values),
    };
    let pair = Pair {
        before: f64_elements(&before),
        after: f64_elements(&after),
        start: 0,
    };
    let tolerance = Tolerance::of(Some(Bound { atol, rtol: 0.0 }), None);
    let found = compare_with(level(), pair, tolerance, None);
    assert_eq!(found.difference.outside, 1);
}

#[test]
fn one_step_among_a_million_equal_values_keeps_its_variance() {
    let mut values = vec![1000.1f32; 1_000_000];
    values[500_001] = values[0].next_up();
    let step = f64::from(values[500_001] - values[0]);
    let found = describe(f32_elements(&values), 0);
    assert_near(found.deviations, step * step * (1.0 - 1e-6), step * step);
}

#[test]
fn one_step_among_equal_f64_values_keeps_its_variance() {
    let mut values = vec![1000.1f64; 100_000];
    values[50_001] = values[0].next_up();
    let step = values[50_001] - values[0];
    let elements = Elements {
        dtype: &Dtype::F64,
        bytes: cast_slice(&values),
    };
    let found = describe(elements, 0);
    assert_near(found.deviations, step * step * (1.0 - 1e-5), step * step);
}

#[test]
fn a_product_matches_its_definition() {
    const RANK: usize = 5;
    let rng = &mut Rng::with_seed(2);
    for len in (0..200).step_by(7) {
        let stride = len + 3;
        let base = small_integers(rng, len);
        let weights = small_integers(rng, RANK);
        let rows = small_integers(rng, RANK * stride);

        let mut expected = base.clone();
        for (weight, row) in weights.iter().zip(rows.chunks(stride)) {
            for (sum, value) in expected.iter_mut().zip(row) {
                *sum += 0.5 * weight * value;
            }
        }
        let mut found = base;
        add_product(&mut found, 0.5, &weights, &rows, stride);
        assert_eq!(found, expected);
    }
}

#[test]
fn an_update_applied_twice_counts_twice_where_it_is_finite() {
    /// Only the longer runs reach it, so both kernels are tried.
    const NAN_INDEX: usize = 70;
    const ROUNDING: f64 = 0.25;
    let rng = &mut Rng::with_seed(2);
    for len in (0..200).step_by(7) {
        let base = small_integers(rng, len);
        let mut merged = base.clone();
        let mut twice = base.clone();
        let mut update_squares = 0.0;
        let mut update_max = 0.0f64;
        let mut residual_max = 0.0f64;
        for (index, update) in small_integers(rng, len).into_iter().enumerate() {
            merged[index] += update;
            if index == NAN_INDEX {
                twice[index] = f32::NAN;
            } else {
                twice[index] += 2.0 * update;
                let size = f64::from(update).abs();
                update_squares += size.powi(2);
                update_max = update_max.max(size);
                residual_max = residual_max.max(size - ROUNDING * f64::from(merged[index]).abs());
            }
        }
        let found = applied(
            f32_elements(&base),
            f32_elements(&merged),
            f32_elements(&twice),
            ROUNDING,
        );
        let expected = AppliedSums {
            products: 2.0 * update_squares,
            update_squares,
            update_max,
            residual_max,
            nonfinite_from_update: 0,
        };
        assert_eq!(found, expected);
    }
}

/// Every instruction set that this CPU can run.
pub(super) fn levels() -> Vec<Level> {
    let mut levels = vec![level(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    {
        if let Some(avx2) = level().as_avx2() {
            levels.push(Level::Avx2(avx2));
        }
        if let Some(sse4_2) = level().as_sse4_2() {
            levels.push(Level::Sse4_2(sse4_2));
        }
    }
    levels
}

/// Values whose sums and products are exact in any order.
fn small_integers(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| rng.i8(..).into()).collect()
}

fn f32_elements(values: &[f32]) -> Elements<'_> {
    Elements {
        dtype: &Dtype::F32,
        bytes: cast_slice(values),
    }
}

/// Two runs to compare, and a tolerance.
struct Case {
    before: Run,
    after: Run,
    /// Elements at the start of both that are left out, so that the rest begins at any alignment.
    skipped: usize,
    tolerance: Tolerance,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        // A few vectors, or up to three blocks.
        let len = if rng.bool() {
            rng.usize(..70)
        } else {
            rng.usize(..9000)
        };
        let skipped = rng.usize(..17);
        let distribution = rng.choice(Distribution::ALL).unwrap();
        let before: Vec<f32> = (0..skipped + len).map(|_| distribution.draw(rng)).collect();

        let changed_share = rng.choice([0.0, 0.001, 1.0]).unwrap();
        let mut after = before.clone();
        for value in &mut after {
            if rng.f32() < changed_share {
                *value = distribution.draw(rng);
            }
        }
        Self {
            before: Run::in_any_dtype(rng, &before),
            after: Run::in_any_dtype(rng, &after),
            skipped,
            tolerance: Self::random_tolerance(rng),
        }
    }

    fn random_tolerance(rng: &mut Rng) -> Tolerance {
        let bound = |rng: &mut Rng| Bound {
            atol: rng.f64() * 0.1,
            rtol: rng.f64(),
        };
        let first = bound(rng);
        let second = rng.bool().then(|| bound(rng));
        Tolerance::of(Some(first), second).unwrap()
    }

    fn pair(&self) -> Pair<'_> {
        Pair {
            before: self.before.elements_from(self.skipped),
            after: self.after.elements_from(self.skipped),
            start: START,
        }
    }
}

#[derive(Clone, Copy)]
enum Distribution {
    AroundZero,
    TinySpread,
    Subnormal,
    Huge,
    RarelyNonFinite,
    OftenNonFinite,
    ZerosAndOnes,
}

impl Distribution {
    const ALL: [Self; 7] = [
        Self::AroundZero,
        Self::TinySpread,
        Self::Subnormal,
        Self::Huge,
        Self::RarelyNonFinite,
        Self::OftenNonFinite,
        Self::ZerosAndOnes,
    ];

    fn draw(self, rng: &mut Rng) -> f32 {
        const NON_FINITE: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        let uniform = rng.f32() - 0.5;
        match self {
            Self::AroundZero => uniform,
            Self::TinySpread => 1000.0 + uniform * 1e-3,
            Self::Subnormal => f32::from_bits(rng.u32(..64)).copysign(uniform),
            Self::Huge => uniform * f32::MAX,
            Self::RarelyNonFinite if rng.usize(..1000) == 0 => rng.choice(NON_FINITE).unwrap(),
            Self::OftenNonFinite if rng.bool() => rng.choice(NON_FINITE).unwrap(),
            Self::RarelyNonFinite | Self::OftenNonFinite => uniform,
            Self::ZerosAndOnes => rng.choice([0.0, -0.0, 1.0]).unwrap(),
        }
    }
}

/// Elements that are kept in words, so that they are aligned wherever they are cut.
struct Run {
    dtype: Dtype,
    len: usize,
    words: Vec<u64>,
}

impl Run {
    fn in_any_dtype(rng: &mut Rng, values: &[f32]) -> Self {
        let dtypes = [
            Dtype::F32,
            Dtype::F32,
            Dtype::BF16,
            Dtype::F16,
            Dtype::F8E4M3,
            Dtype::F8E5M2,
            Dtype::I8,
            Dtype::F64,
            Dtype::I32,
            Dtype::U32,
            Dtype::I64,
            Dtype::U64,
        ];
        let dtype = rng.choice(dtypes).unwrap();
        let mut bytes = Vec::new();
        for &value in values {
            match dtype {
                Dtype::F32 => bytes.extend(value.to_le_bytes()),
                Dtype::BF16 => bytes.extend(bf16::from_f32(value).to_le_bytes()),
                Dtype::F16 => bytes.extend(f16::from_f32(value).to_le_bytes()),
                Dtype::F64 => bytes.extend((f64::from(value) / 3.0).to_le_bytes()),
                Dtype::I32 | Dtype::U32 => bytes.extend(value.to_le_bytes()),
                // Small ones, unless the value is huge.
                Dtype::I64 | Dtype::U64 => bytes.extend(((value * 1e6) as i64).to_le_bytes()),
                // Any byte will do that is the same for the same value.
                _ => bytes.push(value.to_le_bytes()[2]),
            }
        }
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Self {
            dtype,
            len: values.len(),
            words: bytes.chunks(8).map(pod_read_unaligned).collect(),
        }
    }

    fn elements_from(&self, first: usize) -> Elements<'_> {
        let size = self.dtype.size();
        Elements {
            dtype: &self.dtype,
            bytes: &cast_slice(&self.words)[first * size..self.len * size],
        }
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, scale: f64) {
    assert!(
        (found - expected).abs() <= ROUNDING * scale.abs(),
        "{found} is not {expected}"
    );
}

fn assert_same_side(found: &Moments, expected: &Moments) {
    assert_eq!(found.finite, expected.finite);
    assert_eq!(found.min, expected.min);
    assert_eq!(found.max, expected.max);
    assert_eq!(found.zeros, expected.zeros);
    assert_eq!(found.nan, expected.nan);
    assert_eq!(found.inf, expected.inf);
    assert_eq!(found.first_nonfinite, expected.first_nonfinite);

    let mean = |moments: &Moments| moments.pivot + moments.offset;
    let rms = (expected.squares / expected.finite.max(1) as f64).sqrt();
    assert_near(mean(found), mean(expected), rms);
    assert_near(found.deviations, expected.deviations, expected.deviations);
    assert_near(found.squares, expected.squares, expected.squares);
}

fn assert_same_difference(found: &Difference, expected: &Difference) {
    assert_eq!(found.finite, expected.finite);
    assert_eq!(found.changed, expected.changed);
    assert_eq!(found.nonfinite_changed, expected.nonfinite_changed);
    assert_eq!(found.max_abs, expected.max_abs);
    assert_eq!(found.outside, expected.outside);

    let norms = (expected.before_squares * expected.after_squares).sqrt();
    assert_near(found.distances, expected.distances, expected.distances);
    assert_near(found.squares, expected.squares, expected.squares);
    assert_near(found.products, expected.products, norms);
}

/// Checks the positions against a search of the whole pair, which knows nothing of blocks.
fn assert_right_positions(found: &Difference, pair: Pair, tolerance: Tolerance) {
    assert_eq!(found.first_outside, plain::first_outside(pair, tolerance));
    if found.max_abs > 0.0 {
        let index = plain::find_distance(pair, found.max_abs).unwrap();
        assert_eq!(found.max_abs_position, pair.start + index as u64);
    }
}
