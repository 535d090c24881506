//! Runs the detectors of one pair's cause, from the most specific to the least.

use super::causes::refuse_if_denied;
use super::changed_pair::{ChangedPair, Detection};
use super::stored_pair::StoredPair;
use super::{
    affine, axes_permuted, cast, changed_rows, columns_permuted, is_denied, localized, low_rank,
    partial, reinterpreted, repeated, rows_permuted, rows_scaled, scrambled, transposed,
};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::names::roles;
use crate::pipeline::measure::Measured;
use crate::pipeline::options::Options;
use crate::result::TensorDiff;

/// A detector, by the form in which it takes a pair.
enum Detector {
    Stored(fn(&StoredPair) -> Result<Detection>),
    Changed(fn(&ChangedPair) -> Result<Detection>),
}

/// A pair gets the first that holds.
const DETECTORS: &[Detector] = &[
    Detector::Stored(reinterpreted::detect),
    Detector::Changed(transposed::detect),
    Detector::Stored(axes_permuted::detect),
    Detector::Stored(scrambled::detect),
    Detector::Changed(rows_permuted::detect),
    Detector::Changed(columns_permuted::detect),
    Detector::Changed(cast::detect),
    Detector::Stored(repeated::detect),
    Detector::Stored(partial::detect),
];

/// These come after those, and look at the pattern of an update. An optimizer's moments follow the
/// last few gradients, in which any pattern is ordinary.
const UPDATE_DETECTORS: &[Detector] = &[
    Detector::Changed(affine::detect),
    Detector::Changed(rows_scaled::detect),
    Detector::Changed(localized::detect),
    Detector::Changed(changed_rows::detect),
    Detector::Changed(low_rank::detect),
];

/// Those whose causes a map can express.
const LAYOUT_DETECTORS: &[Detector] = &[
    Detector::Changed(transposed::detect),
    Detector::Stored(axes_permuted::detect),
    Detector::Stored(scrambled::detect),
    Detector::Changed(rows_permuted::detect),
    Detector::Changed(columns_permuted::detect),
    Detector::Changed(affine::detect),
];

/// A pair with something to explain, in each form that it has.
pub(super) struct Unexplained<'a> {
    pub diff: &'a TensorDiff,
    stored: Option<StoredPair<'a>>,
    changed: Option<ChangedPair<'a>>,
}

impl<'a> Unexplained<'a> {
    pub fn new(measured: &'a Measured, cast: Option<&Dtype>) -> Option<Self> {
        let stored = StoredPair::new(measured, cast);
        let changed = ChangedPair::new(measured, cast);
        if stored.is_none() && changed.is_none() {
            return None;
        }
        Some(Self {
            diff: &measured.diff,
            stored,
            changed,
        })
    }

    /// Its share of the progress.
    pub fn bytes(&self) -> u64 {
        self.changed.as_ref().map_or(0, ChangedPair::bytes)
    }

    fn run(&self, detector: &Detector) -> Result<Detection> {
        match (detector, &self.stored, &self.changed) {
            (Detector::Stored(detect), Some(pair), _) => detect(pair),
            (Detector::Changed(detect), _, Some(pair)) => detect(pair),
            _ => Ok(Detection::RuledOut),
        }
    }
}

/// What each detector says up to the first that finds the cause, and any later cause that is denied.
pub(super) fn run_detectors(pair: &Unexplained, options: &Options) -> Result<Vec<Detection>> {
    let policy = &options.policy;
    let denies_a_cause = policy.needs_explain();
    let lists: &[&[Detector]] = if options.explains_layouts_only {
        &[LAYOUT_DETECTORS]
    } else if roles::is_trainer_state(&pair.diff.name) && !denies_a_cause {
        &[DETECTORS]
    } else {
        &[DETECTORS, UPDATE_DETECTORS]
    };
    let mut detectors = lists.iter().copied().flatten();
    let run = |detector| -> Result<Detection> {
        let detection = pair.run(detector)?;
        if let Detection::TooLarge { check } = detection {
            refuse_if_denied(check, &pair.diff.name, policy)?;
        }
        Ok(detection)
    };

    let mut detections = Vec::new();
    for detector in detectors.by_ref() {
        detections.push(run(detector)?);
        if matches!(detections.last(), Some(Detection::Found(_))) {
            break;
        }
    }
    // A less specific cause is of interest only to the gate.
    if denies_a_cause {
        for detector in detectors {
            if let Detection::Found(finding) = run(detector)?
                && is_denied(&finding, policy)
            {
                detections.push(Detection::Found(finding));
            }
        }
    }
    Ok(detections)
}
