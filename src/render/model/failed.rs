//! The tensors that broke a rule of the gate.

use crate::names::natural;
use crate::result::Verdict;

/// Their names, each once, in natural order.
///
/// A verdict has them in that order as a rule, so that sorting costs far less than hashing would.
#[derive(Default)]
pub struct FailedTensors<'a>(Vec<&'a str>);

impl<'a> FailedTensors<'a> {
    pub(super) fn of(gate: &'a Verdict) -> Self {
        let mut names = Vec::new();
        for violation in &gate.violations {
            names.extend(violation.tensor.as_deref());
        }
        names.dedup();
        if !names.is_sorted_by(|name, next| natural(name, next).is_lt()) {
            names.sort_by(|left, right| natural(left, right));
            names.dedup();
        }
        Self(names)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, name: &str) -> bool {
        let found = self.0.binary_search_by(|failed| natural(failed, name));
        found.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::result::Violation;

    #[test]
    fn a_tensor_counts_once_wherever_its_violations_are() {
        let names = ["h.2", "h.2", "h.10", "h.1", "h.2"];
        let mut violations = vec![Violation::of_file("metadata", "a key")];
        violations.extend(names.map(|name| Violation::of_tensor(name, "changed")));
        let gate = Verdict {
            passed: false,
            custom: false,
            violations,
            limits: Vec::new(),
            patterns: Vec::new(),
            warnings: Vec::new(),
        };

        let failed = FailedTensors::of(&gate);
        assert_eq!(failed.count(), 3);
        assert!(names.iter().all(|name| failed.contains(name)));
        assert!(!failed.contains("h.3"));
    }
}
