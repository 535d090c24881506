//! Finds the added tensors that are a removed one rounded to their own, narrower dtype.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::catalog::Dtype;
use crate::checkpoint::TensorRef;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::content::Run;
use crate::pipeline::measure::Measured;
use crate::pipeline::twins::{Candidate, Group};
use crate::view::{self, View};
use crate::workers;

/// With fewer values than this, two unrelated tensors may round alike.
const MIN_ELEMENTS: u64 = 4;

/// Removed tensors, with the added ones that they are likely to round to. Each is in one group at most.
pub(super) fn groups<'a>(
    removed: &[Candidate<'a>],
    added: &[Candidate<'a>],
    threads: usize,
) -> Result<Vec<Group<'a>>> {
    let dtypes: BTreeSet<&Dtype> = added.iter().map(|added| added.tensor.dtype()).collect();
    let mut removed = removed.to_vec();
    let mut groups = Vec::new();
    for dtype in dtypes {
        let Some(format) = FloatFormat::of(dtype) else {
            continue;
        };
        let sources = removed
            .iter()
            .filter(|removed| may_be_cast(removed.tensor, dtype));
        let results = added.iter().filter(|added| added.tensor.dtype() == dtype);
        let found = groups_in_format(
            sources.copied().collect(),
            results.copied().collect(),
            format,
            threads,
        )?;

        let grouped: HashSet<usize> = found
            .iter()
            .flat_map(|group| &group.sought)
            .map(|source| source.index)
            .collect();
        removed.retain(|removed| !grouped.contains(&removed.index));
        groups.extend(found);
    }
    Ok(groups)
}

/// Whether every value of the `added` tensor is the `removed` one's, rounded.
pub(super) fn holds(removed: &Measured, added: &Measured) -> Result<bool> {
    let (Some(source), Some(result)) = (removed.tensors.before, added.tensors.after) else {
        return Ok(false);
    };
    let (Some(source_values), Some(result_values)) = (source.values(), result.values()) else {
        return Ok(false);
    };
    let Some(format) = FloatFormat::of(result.dtype()) else {
        return Ok(false);
    };
    let rounded = view::rounded(source_values.clone(), format);
    Run::first(&rounded, source.elements()).equals(Run::first(result_values, result.elements()))
}

fn may_be_cast(tensor: TensorRef, to: &Dtype) -> bool {
    tensor.dtype() != to
        && FloatFormat::of(tensor.dtype()).is_some()
        && tensor.elements() >= MIN_ELEMENTS
}

/// Rounding keeps the order of values, so the extremes rule most tensors out with no read. The rest
/// are grouped by the hash of their rounded values.
fn groups_in_format<'a>(
    mut sources: Vec<Candidate<'a>>,
    mut results: Vec<Candidate<'a>>,
    format: FloatFormat,
    threads: usize,
) -> Result<Vec<Group<'a>>> {
    keep_those_with_a_likeness(&mut sources, &results, format);
    keep_those_with_a_likeness(&mut results, &sources, format);

    let key = |candidate: &Candidate<'a>| {
        let rounded: View = view::rounded(candidate.values().view.clone(), format);
        Ok((
            candidate.tensor.shape(),
            Run::first(&rounded, candidate.values().count).hash()?,
        ))
    };
    let mut groups = HashMap::<_, Group>::default();
    let source_keys = workers::map(threads, &sources, key)?;
    for (key, source) in source_keys.into_iter().zip(&sources) {
        groups.entry(key).or_default().sought.push(*source);
    }
    let result_keys = workers::map(threads, &results, key)?;
    for (key, result) in result_keys.into_iter().zip(&results) {
        groups.entry(key).or_default().matches.push(*result);
    }
    let complete = groups
        .into_values()
        .filter(|group| !group.sought.is_empty() && !group.matches.is_empty());
    Ok(complete.collect())
}

/// Keeps the candidates that have the [`Outline`] of one of the `others`.
fn keep_those_with_a_likeness<'a>(
    candidates: &mut Vec<Candidate<'a>>,
    others: &[Candidate<'a>],
    format: FloatFormat,
) {
    let outlines: HashSet<Outline> = others
        .iter()
        .filter_map(|other| Outline::of(other, format))
        .collect();
    candidates.retain(|candidate| {
        Outline::of(candidate, format).is_some_and(|outline| outlines.contains(&outline))
    });
}

/// A tensor's shape and rounded extremes.
#[derive(PartialEq, Eq, Hash)]
struct Outline<'a> {
    shape: &'a [u64],
    min_bits: u64,
    max_bits: u64,
}

impl<'a> Outline<'a> {
    /// `None` if it rounds to a constant, which is like too many others.
    fn of(candidate: &Candidate<'a>, format: FloatFormat) -> Option<Self> {
        // Adding 0 turns −0 into 0.
        let min = format.round(candidate.stats.min?)? + 0.0;
        let max = format.round(candidate.stats.max?)? + 0.0;
        if min == max {
            return None;
        }
        Some(Self {
            shape: candidate.tensor.shape(),
            min_bits: min.to_bits(),
            max_bits: max.to_bits(),
        })
    }
}
