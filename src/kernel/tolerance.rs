//! How far one element may move.

/// An element passes when `|after − before| ≤ atol + rtol·|before|`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tolerance {
    pub atol: f64,
    pub rtol: f64,
}

impl Tolerance {
    /// Whether an element that was `before`, and has moved by `distance`, fails.
    pub fn is_broken(self, distance: f64, before: f64) -> bool {
        // A difference that overflows is not known to be within any bound.
        distance > self.atol + self.rtol * before.abs() || distance.is_infinite()
    }
}
