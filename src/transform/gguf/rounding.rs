//! Values that the converter computed, where its rounding may differ from ours.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::view::{self, Values, View};

/// What a GGUF should hold in one place.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    /// What stands for it, unless the GGUF's own value is within the bounds.
    pub value: f32,
    pub lowest: f32,
    pub highest: f32,
}

impl Expected {
    pub fn exactly(value: f32) -> Self {
        Self::within(value, 0.0)
    }

    /// If `value` is not finite, a bound is NaN, and nothing is within them.
    pub fn within(value: f32, relative_error: f32) -> Self {
        let error = value.abs() * relative_error;
        Self {
            value,
            lowest: value - error,
            highest: value + error,
        }
    }
}

/// The values of the GGUF's tensor, if they can be set beside those of a tensor of `shape`.
pub(super) fn stored_values(converted: Option<&Tensor>, shape: &[u64]) -> Option<View> {
    let converted = converted.filter(|converted| converted.shape() == shape)?;
    converted.values().cloned()
}

/// What `expect` gives for each position and value of `source`. Where the `stored` value is that
/// but for rounding, it is the stored one, so that the two sides are equal there.
pub(super) fn expected_values(
    source: View,
    stored: Option<View>,
    expect: impl Fn(u64, f32) -> Expected + Send + Sync + 'static,
) -> View {
    match stored {
        Some(stored) => Arc::new(UpToRounding {
            source,
            stored,
            expect,
        }),
        None => view::derived(source, Dtype::F32, move |source, start, out| {
            let out: &mut [f32] = cast_slice_mut(out);
            source.read_f32(start, out)?;
            for (position, value) in (start..).zip(out) {
                *value = expect(position, *value).value;
            }
            Ok(())
        }),
    }
}

struct UpToRounding<F> {
    source: View,
    stored: View,
    expect: F,
}

impl<F: Fn(u64, f32) -> Expected + Send + Sync> Values for UpToRounding<F> {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let out: &mut [f32] = cast_slice_mut(out);
        self.source.read_f32(start, out)?;
        let stored = self.stored.take_f32(start, out.len())?;
        for (index, &stored) in stored.cast::<f32>().iter().enumerate() {
            let expected = (self.expect)(start + index as u64, out[index]);
            let is_right = (expected.lowest..=expected.highest).contains(&stored);
            out[index] = if is_right { stored } else { expected.value };
        }
        Ok(())
    }

    fn announce(&self) {
        self.source.announce();
        self.stored.announce();
    }
}
