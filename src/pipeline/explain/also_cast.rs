//! The causes of a layout, in a pair that was cast as well. Conversions often do both.

use std::collections::BTreeMap;

use super::changed_pair::Detection;
use super::detectors::{Unexplained, run_detectors};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::measure::{Measured, measure};
use crate::pipeline::options::Options;
use crate::pipeline::structure::Structure;
use crate::result::{Finding, Status, TensorDiff};
use crate::transform::Sides;

/// A cast alone moves a tensor less than this, even one to FP8.
const MIN_REL_L2: f64 = 0.2;

/// Measures the suspects again as `--cast` would, and looks for a layout in that.
pub(super) fn detect(
    sides: &Sides,
    measured: &[Measured],
    options: &Options,
) -> Result<Vec<Finding>> {
    let mut suspects = BTreeMap::<&Dtype, Vec<Structure>>::new();
    for tensor in measured {
        if let Some(dtype) = cast_to(&tensor.diff)
            && options.policy.cast.as_ref() != Some(dtype)
        {
            suspects
                .entry(dtype)
                .or_default()
                .push(tensor.structure.clone());
        }
    }

    let mut findings = Vec::new();
    for (dtype, structures) in suspects {
        let mut options = options.clone();
        options.policy.cast = Some(dtype.clone());
        options.explains_layouts_only = true;
        for tensor in measure(sides, &structures, &options)? {
            let Some(pair) = Unexplained::new(&tensor, Some(dtype)) else {
                continue;
            };
            for detection in run_detectors(&pair, &options)? {
                // `scaled` and `shifted` allow for the rounding themselves.
                if let Detection::Found(mut finding) = detection
                    && !matches!(finding.id.as_str(), "scaled" | "shifted")
                {
                    finding.message =
                        format!("with BEFORE rounded to {dtype}, {}", finding.message);
                    findings.push(finding.about(&tensor.diff.name));
                }
            }
        }
    }
    Ok(findings)
}

/// AFTER's dtype, if that is a narrower float, and does not account for the change by itself.
fn cast_to(diff: &TensorDiff) -> Option<&Dtype> {
    let (before, after) = diff.sides()?;
    let is_narrower =
        FloatFormat::of(&after.dtype)?.mantissa < FloatFormat::of(&before.dtype)?.mantissa;
    let is_far = diff.status == Status::Reshaped || diff.delta.as_ref()?.rel_l2? >= MIN_REL_L2;
    let has_all_values = before.elements() == after.elements();
    (is_narrower && is_far && has_all_values && diff.moved()).then_some(&after.dtype)
}
