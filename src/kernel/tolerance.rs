//! How far one element may move.

use crate::catalog::Dtype;

/// An element is within it when `|after − before| ≤ atol + rtol·|before|`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Bound {
    pub atol: f64,
    pub rtol: f64,
}

impl Bound {
    /// The defaults of `torch.testing.assert_close` for the coarser of two dtypes.
    pub fn close(before: &Dtype, after: &Dtype) -> Self {
        match (Self::close_in(before), Self::close_in(after)) {
            (Some(before), Some(after)) if before.rtol > after.rtol => before,
            (Some(_), Some(after)) => after,
            _ => Self {
                atol: 0.0,
                rtol: 0.0,
            },
        }
    }

    /// `None` for a dtype whose values have to be equal.
    fn close_in(dtype: &Dtype) -> Option<Self> {
        let bound = |atol, rtol| Some(Self { atol, rtol });
        match dtype {
            Dtype::BF16 => bound(1e-5, 1.6e-2),
            Dtype::F16 => bound(1e-5, 1e-3),
            Dtype::F32 | Dtype::C64 => bound(1e-5, 1.3e-6),
            Dtype::F64 => bound(1e-7, 1e-7),
            _ => None,
        }
    }

    /// How far an element that was `before` may move.
    fn at(self, before: f64) -> f64 {
        self.atol + self.rtol * before.abs()
    }
}

/// The bounds that each element has to be within.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tolerance {
    /// Where there is only one, it is here twice.
    pub(super) bounds: [Bound; 2],
}

impl Tolerance {
    /// `None` if there is no bound.
    pub fn of(first: Option<Bound>, second: Option<Bound>) -> Option<Self> {
        Some(Self {
            bounds: [first.or(second)?, second.or(first)?],
        })
    }

    /// The bound that decides for an element that was `before`.
    pub fn bound_at(self, before: f64) -> Bound {
        let [first, second] = self.bounds;
        if second.at(before) < first.at(before) {
            second
        } else {
            first
        }
    }

    /// How far any element may move, whatever its size.
    pub(super) fn floor(self) -> f64 {
        self.bound_at(0.0).atol
    }

    /// Whether an element that was `before`, and has moved by `distance`, fails.
    pub(super) fn is_broken(self, distance: f64, before: f64) -> bool {
        // A difference that overflows is not known to be within any bound.
        distance > self.bound_at(before).at(before) || distance.is_infinite()
    }
}
