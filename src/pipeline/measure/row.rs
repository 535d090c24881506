//! A tensor on its way through the stages, and the views in which its two sides are compared.

use crate::catalog::Dtype;
use crate::checkpoint::{Content, Tensor};
use crate::kernel::FloatFormat;
use crate::pipeline::align::Pairing;
use crate::result::{ComparedAs, Stats, TensorDiff, line_up};
use crate::view::{self, View};

pub(crate) struct Row<'a> {
    pub before: Option<&'a Tensor>,
    pub after: Option<&'a Tensor>,
    pub diff: TensorDiff,
    /// The sums of squared distances and of BEFORE's squares, for the whole checkpoint's drift.
    pub squares: [f64; 2],
    /// The position of AFTER's first NaN or infinity.
    pub first_nonfinite: Option<u64>,
    /// Compare in row-major order, though the shapes suggest a transpose.
    pub(super) flat: bool,
}

/// The two sides of a pair, element for element.
pub(crate) struct Aligned {
    pub before: View,
    pub after: View,
    pub shape: Vec<u64>,
    pub compared_as: Option<ComparedAs>,
    /// BEFORE as it was without the adapter.
    pub unmerged: Option<View>,
}

impl<'a> Row<'a> {
    pub fn new(
        Pairing {
            before,
            after,
            renamed_by,
        }: Pairing<'a>,
    ) -> Self {
        Self {
            before,
            after,
            diff: TensorDiff::new(before, after, renamed_by),
            squares: [0.0; 2],
            first_nonfinite: None,
            flat: false,
        }
    }

    /// The tensor and its statistics on one side.
    pub fn side(&self, after: bool) -> Option<(&'a Tensor, &Stats)> {
        let (tensor, side) = if after {
            (self.after, &self.diff.after)
        } else {
            (self.before, &self.diff.before)
        };
        tensor.zip(side.as_ref()?.stats.as_ref())
    }

    pub fn is_pair(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }

    /// Lines the two sides up, or says why they cannot be.
    pub fn aligned(&self, cast: Option<&Dtype>) -> Result<Aligned, String> {
        let (Some(old), Some(new)) = (self.before, self.after) else {
            return Err("one side lacks it".into());
        };
        let values = |tensor: &Tensor| match &tensor.content {
            Content::Values(view) => Ok(view.clone()),
            Content::Bytes(_) => Err(format!("stdiff cannot decode {}", tensor.dtype())),
            Content::Unknown(reason) => Err(reason.to_string()),
        };
        let (before, after) = (values(old)?, values(new)?);
        let compared_as = match line_up(old.shape(), new.shape()) {
            _ if old.shape() == new.shape() => None,
            _ if self.flat => Some(ComparedAs::Flat),
            None => return Err("the two shapes share no elements that can be lined up".into()),
            how => how,
        };
        let shape: Vec<u64> = match compared_as {
            Some(ComparedAs::Overlap) => old
                .shape()
                .iter()
                .zip(new.shape())
                .map(|(a, b)| *a.min(b))
                .collect(),
            _ => new.shape().to_vec(),
        };
        let part = |view, whole: &[u64]| view::strided(view, 0, &shape, &view::row_major(whole));
        let rounds =
            (old.unmerged.is_some() || cast == Some(new.dtype())) && old.dtype().can_be_rounded();
        let as_after = |view: View| {
            let view = match FloatFormat::of(new.dtype()).filter(|_| rounds) {
                Some(format) => view::rounded(view, format),
                None => view,
            };
            match compared_as {
                Some(ComparedAs::Overlap) => part(view, old.shape()),
                Some(ComparedAs::Transposed) => view::transposed(view, old.shape()),
                _ => view,
            }
        };
        let (before, unmerged) = (as_after(before), old.unmerged.clone().map(as_after));
        let after = if compared_as == Some(ComparedAs::Overlap) {
            part(after, new.shape())
        } else {
            after
        };
        Ok(Aligned {
            before,
            after,
            shape,
            compared_as,
            unmerged,
        })
    }
}
