//! Seeded property tests: every vector backend of this CPU against the plain kernel.

use bytemuck::cast_slice;
use fastrand::Rng;
use half::{bf16, f16};

use super::*;
use crate::catalog::Dtype;

fn levels() -> Vec<Level> {
    let mut levels = vec![level(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [
            level().as_avx2().map(Level::Avx2),
            level().as_sse4_2().map(Level::Sse4_2),
        ]
        .into_iter()
        .flatten(),
    );
    levels
}

fn draw(rng: &mut Rng, flavour: usize) -> f32 {
    let unit = rng.f32() - 0.5;
    match flavour {
        0 => unit,
        1 => 1000.0 + unit * 1e-3,
        2 => f32::from_bits(rng.u32(..64)).copysign(unit),
        3 => unit * f32::MAX,
        4 if rng.usize(..3000) == 0 => rng
            .choice([f32::NAN, f32::INFINITY, f32::NEG_INFINITY])
            .unwrap(),
        4 => unit,
        _ => rng.choice([0.0, -0.0, 1.0]).unwrap(),
    }
}

/// The values in `dtype`, as words, so that any whole number of elements can be skipped.
fn encode(values: &[f32], dtype: &Dtype) -> Vec<u32> {
    let halves = |convert: fn(f32) -> u16| {
        values
            .iter()
            .flat_map(|&x| convert(x).to_le_bytes())
            .collect()
    };
    let mut bytes: Vec<u8> = match dtype {
        Dtype::BF16 => halves(|x| bf16::from_f32(x).to_bits()),
        Dtype::F16 => halves(|x| f16::from_f32(x).to_bits()),
        Dtype::F32 => cast_slice(values).to_vec(),
        _ => values.iter().map(|x| (x.to_bits() >> 16) as u8).collect(),
    };
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, scale: f64) {
    assert!(
        (found - expected).abs() <= 1e-11 * scale.abs(),
        "{found} is not {expected}"
    );
}

fn assert_same_side(found: &Moments, expected: &Moments) {
    let exact = |m: &Moments| {
        (
            m.finite,
            m.min,
            m.max,
            m.zeros,
            m.nan,
            m.inf,
            m.first_nonfinite,
        )
    };
    assert_eq!(exact(found), exact(expected));
    let rms = (expected.squares / expected.finite.max(1) as f64).sqrt();
    assert_near(
        found.pivot + found.offset,
        expected.pivot + expected.offset,
        rms,
    );
    assert_near(found.deviations, expected.deviations, expected.deviations);
    assert_near(found.squares, expected.squares, expected.squares);
}

#[test]
fn every_backend_agrees_with_the_plain_kernel() {
    let dtypes = [
        Dtype::F32,
        Dtype::F32,
        Dtype::BF16,
        Dtype::F16,
        Dtype::F8E4M3,
        Dtype::I8,
    ];
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (len, skip, flavour) = (
            if rng.bool() {
                rng.usize(..70)
            } else {
                rng.usize(..7000)
            },
            rng.usize(..17),
            rng.usize(..6),
        );
        let old: Vec<f32> = (0..skip + len).map(|_| draw(rng, flavour)).collect();
        let share = rng.choice([0.0, 0.001, 1.0]).unwrap();
        let new: Vec<f32> = old
            .iter()
            .map(|&x| {
                if rng.f32() < share {
                    draw(rng, flavour)
                } else {
                    x
                }
            })
            .collect();
        let sides = [old, new].map(|values| {
            let dtype = rng.choice(&dtypes).unwrap();
            (dtype, encode(&values, dtype))
        });
        let [before, after] = sides.each_ref().map(|(dtype, words)| Elements {
            dtype,
            bytes: &cast_slice(words)[skip * dtype.size()..][..len * dtype.size()],
        });
        let tolerance = Tolerance {
            atol: rng.f64() * 0.1,
            rtol: rng.f64(),
        };
        let expected = plain::compare(before, after, 9, Some(tolerance));
        for level in levels() {
            let found = compare_with(level, before, after, 9, Some(tolerance), None);
            assert_same_side(&describe_with(level, before, 9), &expected.before);
            assert_same_side(&found.before, &expected.before);
            assert_same_side(&found.after, &expected.after);
            let (found, expected) = (found.difference, expected.difference);
            let exact = |g: &Difference| {
                (
                    g.finite,
                    g.changed,
                    g.nonfinite_changed,
                    g.max_abs,
                    g.outside,
                )
            };
            assert_eq!(exact(&found), exact(&expected), "seed {seed}");
            assert_eq!(
                found.first_outside,
                plain::first_outside(before, after, 9, tolerance)
            );
            assert_near(found.distances, expected.distances, expected.distances);
            assert_near(found.squares, expected.squares, expected.squares);
            assert_near(
                found.products,
                expected.products,
                (expected.before_squares * expected.after_squares).sqrt(),
            );
            if expected.max_abs > 0.0 {
                let first = before
                    .numbers()
                    .zip(after.numbers())
                    .position(|(x, y)| x.distance(y) == Some(expected.max_abs));
                assert_eq!(Some(found.max_abs_at as usize - 9), first, "seed {seed}");
            }
        }
    }
}

#[test]
fn one_step_among_a_million_equal_values_keeps_its_variance() {
    let mut values = vec![1000.1f32; 1_000_000];
    values[500_001] = values[0].next_up();
    let step = f64::from(values[500_001] - values[0]);
    let found = describe(
        Elements {
            dtype: &Dtype::F32,
            bytes: cast_slice(&values),
        },
        0,
    );
    assert_near(found.deviations, step * step * (1.0 - 1e-6), step * step);
}

#[test]
fn rounding_matches_half_and_the_scalar_version() {
    let rng = &mut Rng::with_seed(1);
    // Few low bits, so that ties are common.
    let values: Vec<f32> = (0..200_000)
        .map(|_| f32::from_bits(rng.u32(..) & rng.choice([!0, !0xfff]).unwrap()))
        .collect();
    for dtype in [
        Dtype::BF16,
        Dtype::F16,
        Dtype::F8E4M3,
        Dtype::F8E5M2,
        Dtype::F8E5M2Fnuz,
        Dtype::F4,
    ] {
        let format = FloatFormat::of(&dtype).unwrap();
        let mut rounded = values.clone();
        format.round_all(&mut rounded);
        for (&x, found) in values.iter().zip(rounded) {
            let expected = format.round(x.into()).map(|rounded| rounded as f32);
            assert_eq!(
                found.to_bits(),
                expected.unwrap_or(x).to_bits(),
                "{dtype} {x}"
            );
            match dtype {
                Dtype::BF16 => assert_eq!(
                    expected,
                    Some(bf16::from_f32(x).to_f32()).filter(|x| x.is_finite())
                ),
                Dtype::F16 => assert_eq!(
                    expected,
                    Some(f16::from_f32(x).to_f32()).filter(|x| x.is_finite())
                ),
                _ => assert!(expected.is_none_or(|x| code_table(&dtype).unwrap().contains(&x))),
            }
        }
    }
}

#[test]
fn small_floats_have_their_published_values() {
    let value = |dtype, code: usize| code_table(&dtype).unwrap()[code];
    assert_eq!(
        code_table(&Dtype::F4).unwrap()[..9],
        [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0]
    );
    assert_eq!(
        (value(Dtype::F8E4M3, 0x7e), value(Dtype::F8E4M3, 1)),
        (448.0, 2f32.powi(-9))
    );
    assert_eq!(
        (value(Dtype::F8E5M2, 0xfc), value(Dtype::F8E5M2, 0x7b)),
        (f32::NEG_INFINITY, 57344.0)
    );
    assert_eq!(
        (value(Dtype::F8E4M3Fnuz, 0x7f), value(Dtype::F8E8M0, 128)),
        (240.0, 2.0)
    );
    assert_eq!(
        (value(Dtype::F6E2M3, 0x1f), value(Dtype::F6E3M2, 0x3f)),
        (7.5, -28.0)
    );
    for (dtype, code) in [
        (Dtype::F8E4M3, 0xff),
        (Dtype::F8E5M2, 0x7d),
        (Dtype::F8E5M2Fnuz, 0x80),
        (Dtype::F8E8M0, 0xff),
    ] {
        assert!(value(dtype, code).is_nan());
    }
}

#[test]
fn a_product_and_a_projection_match_their_definitions() {
    let rng = &mut Rng::with_seed(2);
    for len in (0..200).step_by(7) {
        let mut random = |len: usize| (0..len).map(|_| rng.i8(..).into()).collect::<Vec<f32>>();
        let (base, weights, rows) = (random(len), random(5), random(5 * (len + 3)));
        let mut merged = base.clone();
        add_product(&mut merged, 0.5, &weights, &rows, len + 3);
        let update = |i: usize| {
            0.5 * (0..5)
                .map(|k| weights[k] * rows[k * (len + 3) + i])
                .sum::<f32>()
        };
        assert_eq!(
            merged,
            (0..len).map(|i| base[i] + update(i)).collect::<Vec<_>>()
        );
        let twice: Vec<f32> = (0..len)
            .map(|i| {
                if i == 70 {
                    f32::NAN
                } else {
                    merged[i] + update(i)
                }
            })
            .collect();
        let squares: f64 = (0..len)
            .filter(|&i| i != 70)
            .map(|i| f64::from(update(i)).powi(2))
            .sum();
        let [base, merged, twice] = [&base, &merged, &twice].map(|x| Elements {
            dtype: &Dtype::F32,
            bytes: cast_slice(x),
        });
        assert_eq!(
            applied(base, merged, twice),
            AppliedSums {
                products: 2.0 * squares,
                update_squares: squares
            }
        );
    }
}
