//! einops' `rearrange` as a view: axes are cut, put in another order and joined.

mod pattern;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::{View, row_major, strided};
use crate::error::{Error, Result};
use pattern::{ELLIPSIS, Group, Pattern};

/// A pattern, with the lengths of the axes that a shape would not tell.
#[derive(Debug, Clone)]
pub(crate) struct Rearrange {
    pattern: Pattern,
    sizes: BTreeMap<String, u64>,
}

/// A [`Rearrange`] that has been fitted to one shape.
pub(crate) struct Rearrangement {
    /// The shape of the result.
    pub shape: Vec<u64>,
    /// The pattern's axes in the order of the result, before any are joined.
    axes: Vec<Axis>,
}

#[derive(Clone, Copy)]
struct Axis {
    len: u64,
    /// In the source.
    stride: u64,
}

/// The axes of the source that each name stands for: one, but for the ellipsis.
type NamedAxes<'a> = BTreeMap<&'a str, Vec<Axis>>;

impl Rearrange {
    pub fn new(pattern: &str, sizes: &BTreeMap<String, u64>) -> Result<Self> {
        let parsed = Pattern::parse(pattern)?;
        for (name, &size) in sizes {
            if !parsed.has(name) {
                let cause = format!("sizes gives {name}, which is no axis of \"{pattern}\"");
                return Err(Error::usage(cause, "spell it as the pattern does"));
            }
            if size == 0 {
                let cause = format!("sizes gives {name} the length 0");
                return Err(Error::usage(cause, "give a length of 1 or more"));
            }
        }
        Ok(Self {
            pattern: parsed,
            sizes: sizes.clone(),
        })
    }

    /// # Errors
    /// If the pattern or the sizes do not fit `shape`.
    pub fn fit(&self, shape: &[u64]) -> Result<Rearrangement> {
        let named = self.name_axes(shape).map_err(|fault| {
            Error::usage(
                format!("rearrange does not fit the shape {shape:?}: {fault}"),
                "check the pattern and its sizes against that shape",
            )
        })?;
        let mut result = Rearrangement {
            shape: Vec::new(),
            axes: Vec::new(),
        };
        for group in &self.pattern.output {
            match group {
                Group::Ellipsis => {
                    for &axis in &named[ELLIPSIS] {
                        result.push_joined(&[axis]);
                    }
                }
                Group::Names(names) => {
                    let axes = names.iter().flat_map(|name| &named[name.as_str()]);
                    result.push_joined(&axes.copied().collect::<Vec<_>>());
                }
            }
        }
        Ok(result)
    }

    fn name_axes(&self, shape: &[u64]) -> Result<NamedAxes<'_>, String> {
        let in_ellipsis = self.axes_in_ellipsis(shape.len())?;
        let strides = row_major(shape);
        let mut source_axes = shape
            .iter()
            .zip(strides)
            .map(|(&len, stride)| Axis { len, stride });
        let mut named = NamedAxes::new();
        for group in &self.pattern.input {
            match group {
                Group::Ellipsis => {
                    named.insert(ELLIPSIS, source_axes.by_ref().take(in_ellipsis).collect());
                }
                Group::Names(names) => {
                    let whole = source_axes.next().expect("the axes were counted");
                    let lengths = self.lengths(names, whole.len)?;
                    let mut stride = whole.stride;
                    for (name, len) in names.iter().zip(lengths).rev() {
                        named.insert(name, vec![Axis { len, stride }]);
                        stride = stride.saturating_mul(len);
                    }
                }
            }
        }
        Ok(named)
    }

    /// How many of a tensor's `rank` axes the pattern does not name.
    fn axes_in_ellipsis(&self, rank: usize) -> Result<usize, String> {
        let groups = &self.pattern.input;
        let named = groups
            .iter()
            .filter(|group| matches!(group, Group::Names(_)))
            .count();
        let has_ellipsis = named < groups.len();
        if rank < named || (rank > named && !has_ellipsis) {
            return Err(format!("its left side has {named} axes, not {rank}"));
        }
        Ok(rank - named)
    }

    /// The lengths of the names that one axis of length `whole` is cut into.
    fn lengths(&self, names: &[String], whole: u64) -> Result<Vec<u64>, String> {
        let group = names.join(" ");
        let sizes: Vec<Option<u64>> = names
            .iter()
            .map(|name| self.sizes.get(name).copied())
            .collect();
        let mut known = sizes.iter().flatten();
        let known = known.try_fold(1, |product: u64, &size| product.checked_mul(size));
        let known = known.ok_or(format!("the sizes of ({group}) overflow"))?;
        match sizes.iter().filter(|size| size.is_none()).count() {
            0 if known != whole => Err(format!("({group}) has the length {known}, not {whole}")),
            1 if !whole.is_multiple_of(known) => Err(format!(
                "the length {whole} of ({group}) is no multiple of {known}"
            )),
            0 | 1 if whole == 0 && known > 1 => Err(format!("({group}) cuts an empty axis")),
            0 | 1 => Ok(sizes
                .iter()
                .map(|size| size.unwrap_or(whole / known))
                .collect()),
            _ => Err(format!("sizes must give all of ({group}) but one")),
        }
    }
}

impl Rearrangement {
    /// `source` must have the shape that this was fitted to.
    pub fn apply(&self, source: View) -> View {
        let lengths: Vec<u64> = self.axes.iter().map(|axis| axis.len).collect();
        let strides: Vec<u64> = self.axes.iter().map(|axis| axis.stride).collect();
        strided(source, 0, &lengths, &strides)
    }

    /// Adds one axis to the result, which is these in one.
    fn push_joined(&mut self, axes: &[Axis]) {
        self.shape.push(axes.iter().map(|axis| axis.len).product());
        self.axes.extend(axes);
    }
}
