//! MLX: codes packed along each row, in an affine or a microscaling mode.
//!
//! | part           | dtype       | shape                                           |
//! |----------------|-------------|-------------------------------------------------|
//! | `weight`       | U32         | `[…, out, in · bits / 32]`                      |
//! | `scales`       | float or U8 | `[…, out, in / group_size]`                     |
//! | `biases`       | float       | as `scales`, in the affine mode only            |
//! | `global_scale` | float       | `[experts]`, optional for stacked nvfp4 experts |
//!
//! With `g = i / group_size`:
//!
//! ```text
//! affine:        w[o, i] = weight[o, i] · scales[o, g] + biases[o, g]
//! microscaling:  w[o, i] = weight[o, i] · scales[o, g]
//! ```
//!
//! Affine codes are unsigned integers. In the other modes both the codes and the scales are small
//! floats, and a global scale multiplies each expert by `global_scale / (6 · 448)`.
//!
//! For a module that the config does not list, mlx-lm takes the settings from the shapes of its parts
//! and its number of inputs. The parts alone give only `bits · group_size`.

use serde_json::Value;

use super::widths::input_width;
use super::{Scheme, Weight, always};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::codes::{WORD_BITS, as_floats, unpack};
use crate::checkpoint::quantized::config::{Config, bit_width, positive};
use crate::checkpoint::quantized::decode_error::{DecodeResult, opaque, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::shape::{Rows, Size};
use crate::text::json::is_set;
use crate::view::{self, View};

/// MLX's configs name no method, so this name is ours.
pub(crate) const METHOD: &str = "mlx";

pub(super) const SCHEME: Scheme = Scheme {
    methods: &[METHOD],
    anchors: &["scales"],
    other_parts: &["weight", "biases", "global_scale"],
    weight_ending: "weight",
    applies: always,
    decode,
    note: None,
};

/// The largest E2M1 code at the largest E4M3 scale.
const NVFP4_MAX: f32 = 6.0 * 448.0;
/// The only ones that MLX has kernels for.
const AFFINE_GROUP_SIZES: [u64; 3] = [32, 64, 128];

/// One value of the setting `mode`.
struct Mode {
    name: &'static str,
    widths: &'static [u64],
    default_bits: u64,
    default_group_size: u64,
    /// `None` for the affine mode.
    microscaling: Option<Microscaling>,
}

/// The small floats that a mode's codes and scales are.
struct Microscaling {
    codes: Dtype,
    scales: Dtype,
}

static MODES: [Mode; 4] = [
    Mode {
        name: "affine",
        widths: &[2, 3, 4, 5, 6, 8],
        default_bits: 4,
        default_group_size: 64,
        microscaling: None,
    },
    Mode {
        name: "mxfp4",
        widths: &[4],
        default_bits: 4,
        default_group_size: 32,
        microscaling: Some(Microscaling {
            codes: Dtype::F4,
            scales: Dtype::F8E8M0,
        }),
    },
    Mode {
        name: "mxfp8",
        widths: &[8],
        default_bits: 8,
        default_group_size: 32,
        microscaling: Some(Microscaling {
            codes: Dtype::F8E4M3,
            scales: Dtype::F8E8M0,
        }),
    },
    Mode {
        name: "nvfp4",
        widths: &[4],
        default_bits: 4,
        default_group_size: 16,
        microscaling: Some(Microscaling {
            codes: Dtype::F4,
            scales: Dtype::F8E4M3,
        }),
    },
];

fn decode(config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let mut settings = Settings::of(config, parts.module())?;
    let weight = parts.claim_required("weight")?;
    let scales = parts.claim_required("scales")?;
    if !config.settings[parts.module()].is_object() {
        settings = settings.of_unlisted(weight, scales, config, parts)?;
    }
    let Settings {
        mode,
        bits,
        group_size,
        has_global_scale,
    } = settings;

    let words = parts.rows(weight.shape())?;
    let rows = words.with_columns(words.columns * WORD_BITS / bits);
    if !rows.columns.is_multiple_of(group_size) {
        return Err(parts.disagree(format_args!(
            "rows should hold whole groups of {group_size} codes of {bits} bits"
        )));
    }
    let codes = unpack(parts.words(weight, rows, bits)?, rows.columns, bits);
    let block = Size::group(group_size);
    let grid = rows.with_columns(rows.columns / group_size);

    let Some(floats) = &mode.microscaling else {
        let biases = parts.claim_required("biases")?;
        let scales = parts.shaped(scales, &grid.shape())?;
        let mut affine = Affine::new(codes, rows.columns, block, scales);
        affine.biases = Some(parts.shaped(biases, &grid.shape())?);
        return Ok(Weight {
            dtype: format!("MLX_INT{bits}"),
            shape: rows.shape(),
            values: affine.into_view(),
        });
    };

    let codes = as_floats(codes, &floats.codes);
    let mut scales = parts.scales(scales, &grid.shape(), &floats.scales)?;
    if has_global_scale {
        scales = apply_global_scale(scales, grid, mode, parts)?;
    }
    Ok(Weight {
        dtype: mode.name.to_uppercase(),
        shape: rows.shape(),
        values: Affine::new(codes, rows.columns, block, scales).into_view(),
    })
}

/// Multiplies each expert's scales by the factor that its `global_scale` gives.
fn apply_global_scale(
    scales: View,
    grid: Rows,
    mode: &Mode,
    parts: &mut Parts,
) -> DecodeResult<View> {
    let global_scale = parts.claim_required("global_scale")?;
    let is_one_stack = grid.stack().len() == 1;
    if mode.name != "nvfp4" || !is_one_stack {
        return Err(undecodable("a global scale outside stacked nvfp4 experts"));
    }
    // It holds each expert's largest magnitude, which the largest code at the largest scale stands for.
    let largest = parts.shaped(global_scale, grid.stack())?;
    let factors = view::map_floats(largest, |values| {
        for value in values {
            *value /= NVFP4_MAX;
        }
    });
    Ok(Affine::new(scales, grid.columns, grid.matrix(), factors).into_view())
}

/// How one module is quantized.
struct Settings {
    mode: &'static Mode,
    bits: u64,
    group_size: u64,
    has_global_scale: bool,
}

impl Settings {
    fn of(config: &Config, module: &str) -> DecodeResult<Self> {
        // A module's own settings stand alone: what they leave out has MLX's default, not the model's.
        let own = &config.settings[module];
        let settings = if own.is_object() {
            own
        } else {
            &config.settings
        };
        let name = settings["mode"].as_str().unwrap_or("affine");
        let Some(mode) = MODES.iter().find(|mode| mode.name == name) else {
            return Err(undecodable(format_args!("the mode \"{name}\"")));
        };
        let bits = match &settings["bits"] {
            Value::Null => mode.default_bits,
            bits => bit_width(bits, mode.widths)?,
        };
        Ok(Self {
            mode,
            bits,
            group_size: positive(&settings["group_size"]).unwrap_or(mode.default_group_size),
            has_global_scale: is_set(&settings["global_scale"]),
        })
    }

    /// The settings of a module that has none of its own, where `self` are the model's.
    fn of_unlisted(
        self,
        weight: &Tensor,
        scales: &Tensor,
        config: &Config,
        parts: &mut Parts,
    ) -> DecodeResult<Self> {
        let words = parts.rows(weight.shape())?;
        let row = StoredRow {
            bits: words.columns * WORD_BITS,
            groups: parts.rows(scales.shape())?.columns,
            has_byte_scales: scales.dtype().bits() == Some(u8::BITS),
        };
        let mut inferred = None;
        if let Some(inputs) = input_width(&config.model, parts.module())
            && let Some(settings) = row.settings_for(inputs)
        {
            parts.state_shape(words.with_columns(inputs).shape());
            inferred = Some(settings);
        }

        if !row.fits(&self) {
            return inferred.ok_or_else(|| opaque("a layer whose bits the config does not give"));
        }
        // Either the config's settings or our idea of the layer's width is wrong.
        if inferred.is_some_and(|inferred| inferred.bits != self.bits) {
            return Err(opaque(
                "a layer whose width does not fit the bits that the config gives",
            ));
        }
        Ok(self)
    }
}

/// What the parts say of one row of a weight.
struct StoredRow {
    /// Of all its codes together.
    bits: u64,
    groups: u64,
    has_byte_scales: bool,
}

impl StoredRow {
    fn fits(&self, settings: &Settings) -> bool {
        let group_bits = settings.bits.saturating_mul(settings.group_size);
        self.groups.checked_mul(group_bits) == Some(self.bits)
            && self.has_byte_scales == settings.mode.microscaling.is_some()
    }

    /// The settings with which the row holds this many codes, if MLX has such.
    fn settings_for(&self, inputs: u64) -> Option<Settings> {
        let bits = self.bits / inputs;
        let group_size = inputs.checked_div(self.groups)?;
        let mode = MODES.iter().find(|mode| {
            let is_of_mode = match mode.microscaling {
                Some(_) => self.has_byte_scales && group_size == mode.default_group_size,
                None => !self.has_byte_scales && AFFINE_GROUP_SIZES.contains(&group_size),
            };
            is_of_mode && mode.widths.contains(&bits)
        })?;
        let settings = Settings {
            mode,
            bits,
            group_size,
            has_global_scale: false,
        };
        let is_exact = bits * inputs == self.bits && self.fits(&settings);
        is_exact.then_some(settings)
    }
}
