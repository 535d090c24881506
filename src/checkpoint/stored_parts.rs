//! The stored tensors that one weight stands for, and that have no rows of their own.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::digest::KeptParts;
use super::tensor::Tensor;
use crate::catalog::TensorDescriptor;

#[derive(Clone)]
pub(crate) struct StoredParts {
    /// The weight's name when its parts were joined. Since then it may have gained or lost a prefix.
    weight: Arc<str>,
    /// The start of the parts' names, which may differ between two equal weights.
    stem: Arc<str>,
    names: Vec<Arc<str>>,
    /// Empty for a weight of a fingerprint.
    parts: Vec<TensorDescriptor>,
    /// Each part that is a scale, such as `weight_scale`.
    pub scales: BTreeSet<String>,
    /// What tells a loader to apply the weight's scales, such as `scaled_fp8 F8_E4M3 [2]`.
    pub markers: BTreeSet<String>,
}

impl StoredParts {
    pub fn new(weight: &str, stem: &str, parts: &[&Tensor]) -> Self {
        let mut descriptors = Vec::with_capacity(parts.len());
        for part in parts {
            match &part.history.parts {
                Some(inner) => descriptors.extend_from_slice(&inner.parts),
                None => descriptors.push(part.descriptor.clone()),
            }
        }
        let endings = descriptors.iter().map(|part| ending(part, stem));
        let scales = endings.filter(|ending| ending.contains("scale"));
        Self {
            weight: weight.into(),
            stem: stem.into(),
            scales: scales.map(str::to_owned).collect(),
            names: descriptors
                .iter()
                .map(TensorDescriptor::shared_name)
                .collect(),
            parts: descriptors,
            markers: BTreeSet::new(),
        }
    }

    /// As much as a fingerprint keeps, which is all that counts for a weight that was decoded.
    pub fn recalled(weight: &str, kept: &KeptParts) -> Self {
        Self {
            weight: weight.into(),
            stem: "".into(),
            names: kept.names.iter().map(|name| name.as_str().into()).collect(),
            parts: Vec::new(),
            scales: kept.scales.clone(),
            markers: kept.markers.clone(),
        }
    }

    /// What a fingerprint keeps, where the weight is named `weight`.
    pub fn keep(&self, weight: &str) -> KeptParts {
        KeptParts {
            names: self.names(weight).collect(),
            scales: self.scales.clone(),
            markers: self.markers.clone(),
        }
    }

    pub fn is_recalled(&self) -> bool {
        self.parts.is_empty()
    }

    /// The names that the parts would have as rows, where the weight's row has `stored_name`.
    pub fn names(&self, stored_name: &str) -> impl Iterator<Item = String> {
        let gained_prefix = stored_name.strip_suffix(&*self.weight).unwrap_or_default();
        let lost_prefix = self.weight.strip_suffix(stored_name).unwrap_or_default();
        self.names.iter().map(move |name| {
            let name = name.strip_prefix(lost_prefix).unwrap_or(name);
            format!("{gained_prefix}{name}")
        })
    }

    /// Each part, such as `weight_scale F32`.
    pub fn dtypes(&self) -> BTreeSet<String> {
        let describe = |part| format!("{} {}", self.ending(part), part.dtype());
        self.parts.iter().map(describe).collect()
    }

    /// Each part, such as `weight_scale [64, 1]`.
    pub fn shapes(&self) -> BTreeSet<String> {
        let describe = |part| format!("{} {:?}", self.ending(part), part.shape());
        self.parts.iter().map(describe).collect()
    }

    /// Whether a part's name has this ending after the stem.
    pub fn has(&self, ending: &str) -> bool {
        self.parts.iter().any(|part| self.ending(part) == ending)
    }

    fn ending<'a>(&self, part: &'a TensorDescriptor) -> &'a str {
        ending(part, &self.stem)
    }
}

fn ending<'a>(part: &'a TensorDescriptor, stem: &str) -> &'a str {
    part.name().strip_prefix(stem).unwrap_or(part.name())
}
