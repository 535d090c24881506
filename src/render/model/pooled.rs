//! The statistics of like tensors taken together, worked out from each one's own.

use crate::result::{InspectedTensor, Stats, finite};

/// As [`Stats`], over the elements of several tensors.
pub struct PooledStats {
    pub mean: Option<f64>,
    pub std: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub nan: u64,
    pub inf: u64,
}

/// One tensor's statistics, and the number of finite elements that they are over.
struct Part<'a> {
    stats: &'a Stats,
    weight: f64,
}

impl PooledStats {
    /// `None` if no tensor's values were read.
    pub(super) fn of<'a>(tensors: impl Iterator<Item = &'a InspectedTensor>) -> Option<Self> {
        let parts: Vec<Part> = tensors.filter_map(Part::of).collect();
        if parts.is_empty() {
            return None;
        }
        let mean = weighted_mean(&parts, |stats| stats.mean);
        // The law of total variance: each tensor's own, and how far its mean is from that of all.
        let variance = weighted_mean(&parts, |stats| {
            Some(stats.std?.powi(2) + (stats.mean? - mean?).powi(2))
        });
        let stats = || parts.iter().map(|part| part.stats);
        Some(Self {
            mean,
            std: variance.map(f64::sqrt),
            min: stats().filter_map(|stats| stats.min).reduce(f64::min),
            max: stats().filter_map(|stats| stats.max).reduce(f64::max),
            nan: stats().map(|stats| stats.nan).sum(),
            inf: stats().map(|stats| stats.inf).sum(),
        })
    }
}

impl<'a> Part<'a> {
    fn of(tensor: &'a InspectedTensor) -> Option<Self> {
        let stats = tensor.stats.as_ref()?;
        let elements: f64 = tensor.shape.iter().map(|&len| len as f64).product();
        let weight = elements - stats.nonfinite() as f64;
        Some(Self { stats, weight })
    }
}

/// `None` if a tensor with finite elements lacks the figure, or if no tensor has such elements.
fn weighted_mean(parts: &[Part], figure: impl Fn(&Stats) -> Option<f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut total_weight = 0.0;
    for part in parts {
        if part.weight > 0.0 {
            sum += part.weight * figure(part.stats)?;
        }
        total_weight += part.weight;
    }
    finite(sum / total_weight)
}
