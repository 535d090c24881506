//! "The same values in another arrangement": a way to walk one tensor that may give another.
//!
//! A transposition, a slice and a repetition are each an offset and some strides. A detector lists
//! those that would show its cause, and here they are tried, and written as einops patterns.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::error::Result;
use crate::pipeline::content::Run;
use crate::view::{self, View};

/// This many single elements are compared first, because a strided read gathers a whole tile.
const PROBES: u64 = 8;
/// The golden ratio's fraction. Its multiples spread evenly, and follow no shape.
const PROBE_STEP: f64 = 0.618_033_988_749_895;

/// Element `i` of the result is element `offset + Σ i·strides` of the source.
pub(super) struct Arrangement {
    pub offset: u64,
    pub shape: Vec<u64>,
    pub strides: Vec<u64>,
}

impl Arrangement {
    /// A tensor of `shape` with its axes in `order`, as `numpy.transpose` takes it.
    pub fn permuted(shape: &[u64], order: &[usize]) -> Self {
        let strides = view::row_major(shape);
        Self {
            offset: 0,
            shape: order.iter().map(|&axis| shape[axis]).collect(),
            strides: order.iter().map(|&axis| strides[axis]).collect(),
        }
    }

    pub fn view(&self, source: &View) -> View {
        view::strided(source.clone(), self.offset, &self.shape, &self.strides)
    }

    /// Whether it makes every element of `target` from `source`.
    pub fn gives(&self, source: &View, target: &View) -> Result<bool> {
        let count: u64 = self.shape.iter().product();
        let element = |view, start| Run {
            view,
            start,
            count: 1,
        };
        // They count from the end, as the start of a repetition equals itself.
        let last = count - 1;
        for probe in 0..PROBES {
            let share = (probe as f64 * PROBE_STEP).fract();
            let position = last - (share * last as f64) as u64;
            let expected = element(source, self.source_position(position));
            if !expected.equals(element(target, position))? {
                return Ok(false);
            }
        }
        Run::first(&self.view(source), count).equals(Run::first(target, count))
    }

    fn source_position(&self, mut position: u64) -> u64 {
        let mut source_position = self.offset;
        for (len, stride) in self.shape.iter().zip(&self.strides).rev() {
            source_position += position % len * stride;
            position /= len;
        }
        source_position
    }

    /// A map's `rearrange` and `sizes`, as a finding's detail, for an arrangement that takes each
    /// element once. `None` if the axes of the two shapes do not divide into common factors.
    pub fn as_map(&self, source_shape: &[u64], target_shape: &[u64]) -> Option<Value> {
        let mut factors = self.factors();
        for boundary in view::row_major(source_shape) {
            cut(&mut factors, boundary, |factor| factor.source_stride)?;
        }
        for boundary in view::row_major(target_shape) {
            cut(&mut factors, boundary, |factor| factor.target_stride)?;
        }
        factors.sort_by_key(|factor| Reverse(factor.source_stride));
        let mut named: Vec<Named> = ('a'..='z')
            .zip(&factors)
            .map(|(name, &factor)| Named { name, factor })
            .collect();
        if named.len() < factors.len() {
            return None;
        }

        let inputs = groups(&named, source_shape, |factor| factor.source_stride);
        named.sort_by_key(|named| Reverse(named.factor.target_stride));
        let outputs = groups(&named, target_shape, |factor| factor.target_stride);
        let mut sizes = BTreeMap::new();
        for group in &inputs {
            // The shape tells the length of a group's last factor.
            for named in group.iter().rev().skip(1) {
                sizes.insert(named.name, named.factor.len);
            }
        }
        let rearrange = format!("{} -> {}", spell(&inputs), spell(&outputs));
        Some(json!({"rearrange": rearrange, "sizes": sizes}))
    }

    fn factors(&self) -> Vec<Factor> {
        let mut factors = Vec::new();
        for (axis, target_stride) in view::row_major(&self.shape).into_iter().enumerate() {
            if self.shape[axis] > 1 {
                factors.push(Factor {
                    len: self.shape[axis],
                    source_stride: self.strides[axis],
                    target_stride,
                });
            }
        }
        factors
    }
}

/// A tensor as three axes: those before one axis, that axis, and those after it.
#[derive(Clone, Copy)]
pub(super) struct Along {
    pub outer: u64,
    pub len: u64,
    pub inner: u64,
}

impl Along {
    pub fn axis(shape: &[u64], axis: usize) -> Self {
        Self {
            outer: shape[..axis].iter().product(),
            len: shape[axis],
            inner: shape[axis + 1..].iter().product(),
        }
    }

    /// The tensor as one vector.
    pub fn flat(shape: &[u64]) -> Self {
        Self::axis(&[shape.iter().product()], 0)
    }

    /// The elements in one sweep of the axis.
    pub fn sweep(self) -> u64 {
        self.len * self.inner
    }

    /// `len` indices of the axis from `first` on, `times` over.
    pub fn slice(self, first: u64, len: u64, times: u64) -> Arrangement {
        Arrangement {
            offset: first * self.inner,
            shape: vec![self.outer, times, len * self.inner],
            strides: vec![self.sweep(), 0, 1],
        }
    }
}

/// A part of an axis that moves as a whole.
#[derive(Clone, Copy)]
struct Factor {
    len: u64,
    source_stride: u64,
    target_stride: u64,
}

#[derive(Clone, Copy)]
struct Named {
    name: char,
    factor: Factor,
}

/// Cuts in two the factor that spans an axis's `boundary`. `None` if it does not divide there.
fn cut(factors: &mut Vec<Factor>, boundary: u64, stride: fn(&Factor) -> u64) -> Option<()> {
    let spans =
        |factor: &&mut Factor| stride(factor) < boundary && boundary < stride(factor) * factor.len;
    let Some(factor) = factors.iter_mut().find(spans) else {
        return Some(());
    };
    let inner_len = boundary / stride(factor);
    if !boundary.is_multiple_of(stride(factor)) || !factor.len.is_multiple_of(inner_len) {
        return None;
    }
    let outer = Factor {
        len: factor.len / inner_len,
        source_stride: factor.source_stride * inner_len,
        target_stride: factor.target_stride * inner_len,
    };
    factor.len = inner_len;
    factors.push(outer);
    Some(())
}

/// The factors of each axis of `shape`, in the order in which they are given.
fn groups(factors: &[Named], shape: &[u64], stride: fn(&Factor) -> u64) -> Vec<Vec<Named>> {
    let mut groups = Vec::new();
    for (len, axis_stride) in shape.iter().zip(view::row_major(shape)) {
        let strides = axis_stride..axis_stride * len;
        let is_inside = |named: &Named| strides.contains(&stride(&named.factor));
        groups.push(factors.iter().copied().filter(is_inside).collect());
    }
    groups
}

/// One side of a pattern.
fn spell(groups: &[Vec<Named>]) -> String {
    let mut axes = Vec::new();
    for group in groups {
        let names: Vec<String> = group.iter().map(|named| named.name.to_string()).collect();
        axes.push(match names.as_slice() {
            [] => "1".to_owned(),
            [name] => name.clone(),
            _ => format!("({})", names.join(" ")),
        });
    }
    axes.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Dtype;
    use crate::view::Rearrange;

    #[test]
    fn a_map_gives_what_its_arrangement_gives() {
        let mut maps = 0;
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut shape: Vec<u64> = (0..rng.usize(2..=4)).map(|_| rng.u64(1..=6)).collect();
            let mut order: Vec<usize> = (0..shape.len()).collect();
            rng.shuffle(&mut order);
            let arrangement = Arrangement::permuted(&shape, &order);
            rng.shuffle(&mut shape);
            let source_shape = shape.clone();
            rng.shuffle(&mut shape);
            let positions: Vec<u64> = (0..shape.iter().product()).collect();
            let source = view::of(Dtype::U64, &positions);
            let Some(map) = arrangement.as_map(&source_shape, &shape) else {
                continue;
            };

            let sizes = serde_json::from_value(map["sizes"].clone()).unwrap();
            let rearrange = Rearrange::new(map["rearrange"].as_str().unwrap(), &sizes).unwrap();
            let fitted = rearrange.fit(&source_shape).unwrap();

            assert_eq!(fitted.shape, shape, "{map}");
            let mapped = fitted.apply(source.clone());
            assert!(arrangement.gives(&source, &mapped).unwrap(), "{map}");
            maps += 1;
        }
        assert!(maps > 100);
    }
}
