//! What has to hold of a comparison whose gate is equality. Each check panics if it does not.

use safetensors::SafeTensors;
use stdiff::{Dtype, InspectOptions, Options, Report, Status};

use crate::input::Side;
use crate::naive;

/// A pass lists nothing but unchanged tensors.
pub fn check_statuses(report: &Report) {
    if !report.gate.passed {
        return;
    }
    for tensor in &report.diff.tensors {
        assert_eq!(tensor.status, Status::Unchanged, "{:?} passed", tensor.name);
    }
}

/// Between two safetensors files, the report agrees with the `safetensors` crate and a plain loop.
pub fn check_values(before: &Side, after: &Side, report: &Report) {
    let (Some(before), Some(after)) = (plain_tensors(before), plain_tensors(after)) else {
        return;
    };
    for (name, before) in before.iter() {
        let listed = report.diff.tensors.iter().find(|diff| diff.name == name);
        let Some(diff) = listed else {
            assert!(!report.gate.passed, "{name:?} passed unlisted");
            continue;
        };
        if diff.adapted || diff.is_renamed() {
            continue;
        }
        let Ok(after) = after.tensor(name) else {
            assert!(!report.gate.passed, "{name:?} is gone, and passed");
            continue;
        };
        if before.shape() != after.shape() {
            assert!(!report.gate.passed, "{name:?} is reshaped, and passed");
        }
        if let Some(equal) = naive::equal(&before, &after) {
            assert_eq!(diff.status == Status::Unchanged, equal, "{name:?}");
        }
    }
}

/// In any format, tensors that passed have the same statistics when each side is read by itself.
pub fn check_same_statistics(before: &Side, after: &Side, options: &Options) {
    let mut inspect_options = InspectOptions::default();
    inspect_options.common = options.clone();
    inspect_options.stats = true;
    let inspect = |side: &Side| {
        stdiff::inspect(&side.checkpoint, &inspect_options).expect("what passed can be read")
    };
    let before = inspect(before).tensors;
    let after = inspect(after).tensors;
    assert_eq!(before.len(), after.len(), "a tensor on one side passed");

    for before in &before {
        // GGUF has names of its own.
        let Some(after) = after.iter().find(|after| after.name == before.name) else {
            continue;
        };
        let name = &before.name;
        assert_eq!(before.shape, after.shape, "{name:?}");
        if let (Some(before), Some(after)) = (&before.stats, &after.stats) {
            // Sums are left out, since their rounding may depend on the layout.
            assert_eq!(before.min, after.min, "{name:?}");
            assert_eq!(before.max, after.max, "{name:?}");
            assert_eq!(before.zeros, after.zeros, "{name:?}");
            assert_eq!(before.nan, after.nan, "{name:?}");
            assert_eq!(before.inf, after.inf, "{name:?}");
        }
    }
}

/// The file's tensors, if it is safetensors and no quantization scheme has joined any of them.
fn plain_tensors<'a>(side: &Side<'a>) -> Option<SafeTensors<'a>> {
    let mut tensors = side.checkpoint.catalog().tensors().iter();
    if tensors.any(|tensor| matches!(tensor.dtype(), Dtype::Encoded(_))) {
        return None;
    }
    SafeTensors::deserialize(side.bytes).ok()
}
