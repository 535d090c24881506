//! Finds tensors that hold the same values.

use foldhash::HashMap;
use twox_hash::XxHash3_128;

use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::kernel::{self, Elements};
use crate::result::Stats;
use crate::view::{Buffer, View};
use crate::workers;

const CHUNK: u64 = 1 << 15;

/// Whether `count` elements of two views, each from its own start, are equal by value.
pub(crate) fn equal(
    (a, from_a): (&View, u64),
    (b, from_b): (&View, u64),
    count: u64,
) -> Result<bool> {
    for start in (0..count).step_by(CHUNK as usize) {
        let len = CHUNK.min(count - start) as usize;
        let (x, y) = (a.take(from_a + start, len)?, b.take(from_b + start, len)?);
        let (x, y) = (a.elements(&x), b.elements(&y));
        if x != y && kernel::compare(x, y, 0, None, None).difference.changed > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `count` values as `f32`, with one zero and one NaN, so that equal values have equal bytes.
pub(crate) fn canonical(view: &View, start: u64, count: usize) -> Result<Buffer> {
    let mut values = view.take_f32(start, count)?;
    let floats = values.cast_mut::<f32>();
    floats.iter_mut().for_each(|value| {
        *value = if value.is_nan() {
            f32::NAN
        } else {
            *value + 0.0
        }
    });
    if !Elements::fits_f32(view.dtype()) {
        // What `f32` cannot hold is mixed in, or wide values that are close would all hash alike.
        for (value, number) in floats
            .iter_mut()
            .zip(view.elements(&view.take(start, count)?).numbers())
        {
            if number.is_finite() {
                let lost =
                    ((number.re - f64::from(*value)) + number.rest + number.im + 0.0).to_bits();
                *value = f32::from_bits(value.to_bits() ^ (lost >> 32) as u32 ^ lost as u32);
            }
        }
    }
    Ok(values)
}

/// A hash of `count` values, whatever dtype they are stored in.
pub(crate) fn fingerprint(view: &View, first: u64, count: u64) -> Result<u128> {
    (0..count)
        .step_by(CHUNK as usize)
        .try_fold(0, |hash: u128, start| {
            let values = canonical(view, first + start, CHUNK.min(count - start) as usize)?;
            Ok(hash.rotate_left(1) ^ XxHash3_128::oneshot_with_seed(start, &values))
        })
}

/// A tensor that may have a twin, under the caller's number for it.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub id: usize,
    pub tensor: &'a Tensor,
    pub stats: &'a Stats,
}

/// Groups from the two lists that are likely to be equal. The caller confirms what it uses.
///
/// Exact statistics rule most out for free. Values are hashed only where several tensors are left.
pub(crate) fn likely_twins<'a>(
    lists: [&[Candidate<'a>]; 2],
    threads: usize,
) -> Result<Vec<[Vec<Candidate<'a>>; 2]>> {
    let key = |candidate: &Candidate<'a>| (candidate.tensor.shape(), candidate.stats.signature());
    let (mut groups, crowded): (Vec<_>, Vec<_>) = group(lists.map(|list| {
        list.iter()
            .map(|candidate| (key(candidate), *candidate))
            .collect()
    }))
    .into_iter()
    .partition(|[left, right]| {
        left.len() + right.len() == 2
            || (left[0].stats.is_constant() && left[0].stats.nonfinite() == 0)
    });
    let hashed = |side: usize| {
        let members: Vec<_> = crowded.iter().flat_map(|group| &group[side]).collect();
        workers::map(threads, &members, |&&candidate| {
            let hash = candidate
                .tensor
                .values()
                .map(|view| fingerprint(view, 0, candidate.tensor.descriptor.elements()));
            Ok(((key(&candidate), hash.transpose()?), candidate))
        })
    };
    groups.extend(group([hashed(0)?, hashed(1)?]));
    Ok(groups)
}

/// The items of both lists by key, in the first list's order. Keys that one list lacks are dropped.
fn group<K: std::hash::Hash + Eq, T>([left, right]: [Vec<(K, T)>; 2]) -> Vec<[Vec<T>; 2]> {
    let (mut places, mut groups) = (HashMap::default(), Vec::new());
    for (key, item) in left {
        let place = *places.entry(key).or_insert_with(|| {
            groups.push([Vec::new(), Vec::new()]);
            groups.len() - 1
        });
        groups[place][0].push(item);
    }
    for (key, item) in right {
        if let Some(&place) = places.get(&key) {
            groups[place][1].push(item);
        }
    }
    groups.retain(|[_, right]| !right.is_empty());
    groups
}
