//! The kernel for a pair of I8 or of U8, whose sums are exact as integers.
//!
//! Each sum has a plain loop of its own, which the compiler turns into the narrow instruction for it.

use bytemuck::cast_slice;
use fearless_simd::{Level, dispatch};

use crate::catalog::Dtype;
use crate::kernel::block::{BLOCK, Pair};
use crate::kernel::{Difference, Moments, PairMoments};

// No sum of a block overflows an `i32`, and no count a `u16`.
const _: () = assert!(BLOCK * 255 * 255 <= i32::MAX as usize && BLOCK <= u16::MAX as usize);

trait Byte: Copy + Ord + Default + Into<i16> {}
impl Byte for i8 {}
impl Byte for u8 {}

/// `None` for any other dtypes. Positions and tolerances are left to the caller.
pub(crate) fn compare(level: Level, block: Pair) -> Option<PairMoments> {
    let before = block.before.bytes;
    let after = block.after.bytes;
    match (block.before.dtype, block.after.dtype) {
        (Dtype::I8, Dtype::I8) => {
            dispatch!(level, _simd => pair_moments::<i8>(cast_slice(before), cast_slice(after)))
        }
        (Dtype::U8, Dtype::U8) => dispatch!(level, _simd => pair_moments(before, after)),
        _ => None,
    }
}

#[inline(always)]
fn pair_moments<T: Byte>(before: &[T], after: &[T]) -> Option<PairMoments> {
    let mut changed = 0_u16;
    let mut distances = 0_u32;
    let mut max_abs = 0_u8;
    for (&before, &after) in before.iter().zip(after) {
        let distance = (before.max(after).into() - before.min(after).into()) as u8;
        changed += u16::from(distance != 0);
        distances += u32::from(distance);
        max_abs = max_abs.max(distance);
    }

    let products = f64::from(dot_product(before, after));
    let before = side_moments(before)?;
    let after = side_moments(after)?;
    let difference = Difference {
        finite: before.finite,
        changed: changed.into(),
        max_abs: max_abs.into(),
        distances: distances.into(),
        // All three are exact, so nothing is lost where they cancel.
        squares: before.squares + after.squares - 2.0 * products,
        before_squares: before.squares,
        after_squares: after.squares,
        products,
        ..Difference::default()
    };
    Some(PairMoments {
        before,
        after,
        difference,
    })
}

/// `None` if there are no values.
#[inline(always)]
fn side_moments<T: Byte>(values: &[T]) -> Option<Moments> {
    let mut min = *values.first()?;
    let mut max = min;
    for &value in values {
        min = min.min(value);
        max = max.max(value);
    }
    let mut zeros = 0_u16;
    for &value in values {
        zeros += u16::from(value == T::default());
    }
    let mut sum = 0_i32;
    for &value in values {
        sum += i32::from(value.into());
    }

    let count = values.len() as f64;
    let sum = f64::from(sum);
    let squares = f64::from(dot_product(values, values));
    Some(Moments {
        finite: values.len() as u64,
        offset: sum / count,
        // Both terms are below 2⁵³, so their difference is exact.
        deviations: (count * squares - sum * sum) / count,
        squares,
        min: min.into().into(),
        max: max.into().into(),
        zeros: zeros.into(),
        ..Moments::default()
    })
}

#[inline(always)]
fn dot_product<T: Byte>(left: &[T], right: &[T]) -> i32 {
    let mut sum = 0;
    for (&left, &right) in left.iter().zip(right) {
        sum += i32::from(left.into()) * i32::from(right.into());
    }
    sum
}
