//! MLX: codes packed along each row, in an affine or a microscaling mode.

use super::affine::Affine;
use super::parts::{Parts, Weight, as_floats, bit_width, codes, unknown};
use super::{Config, Scheme};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::text::json::is_set;
use crate::view;

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["mlx"],
    anchors: &["scales"],
    parts: &["weight", "biases", "global_scale"],
    leaf: "weight",
    decode,
    note: None,
};

fn decode(config: &Config, parts: &mut Parts) -> Result<Weight> {
    // A module's own settings stand alone: what they leave out has MLX's default, not the model's.
    let settings = config
        .settings
        .get(parts.module())
        .filter(|own| own.is_object())
        .unwrap_or(&config.settings);
    let mode = settings["mode"].as_str().unwrap_or("affine");
    let (floats, default_bits, default_group) = match mode {
        "affine" => (None, 4, 64),
        "mxfp4" => (Some((Dtype::F4, Dtype::F8E8M0)), 4, 32),
        "mxfp8" => (Some((Dtype::F8E4M3, Dtype::F8E8M0)), 8, 32),
        "nvfp4" => (Some((Dtype::F4, Dtype::F8E4M3)), 4, 16),
        _ => return Err(unknown(format_args!("the mode \"{mode}\""))),
    };
    let known: &[u64] = if floats.is_some() {
        &[default_bits]
    } else {
        &[2, 3, 4, 5, 6, 8]
    };
    let bits = if settings["bits"].is_null() {
        default_bits
    } else {
        bit_width(&settings["bits"], known)?
    };
    let group = settings["group_size"]
        .as_u64()
        .filter(|&size| size > 0)
        .unwrap_or(default_group);

    let (packed, scales) = (parts.required("weight")?, parts.required("scales")?);
    let (rows, words) = parts.rows(packed)?;
    let columns = words * 32 / bits;
    if !columns.is_multiple_of(group) {
        return Err(parts.disagree(format_args!(
            "rows should hold whole groups of {group} codes of {bits} bits"
        )));
    }
    let (values, grid) = (
        codes(parts.words(packed, rows, columns, bits)?, columns, bits),
        [rows, &[columns / group]].concat(),
    );
    let (dtype, affine) = match floats {
        Some((code, scale)) => {
            let mut scales = parts.scales(scales, &grid, &scale)?;
            // Each expert's largest size, which the largest code at the largest scale stands for.
            if let (Some(largest), [experts, each], "nvfp4") = (
                is_set(&settings["global_scale"])
                    .then(|| parts.required("global_scale"))
                    .transpose()?,
                rows,
                mode,
            ) {
                let factors = view::map_floats(parts.shaped(largest, &[*experts])?, |sizes| {
                    sizes.iter_mut().for_each(|size| *size /= 6.0 * 448.0)
                });
                scales =
                    Affine::new(scales, columns / group, (*each, columns / group), factors).view();
            } else if is_set(&settings["global_scale"]) {
                return Err(unknown("a global scale outside stacked nvfp4 experts"));
            }
            (
                mode.to_uppercase(),
                Affine::new(as_floats(values, &code), columns, (1, group), scales),
            )
        }
        None => {
            let biases = parts.required("biases")?;
            let affine = Affine::new(values, columns, (1, group), parts.shaped(scales, &grid)?);
            (
                format!("MLX_INT{bits}"),
                Affine {
                    biases: Some(parts.shaped(biases, &grid)?),
                    ..affine
                },
            )
        }
    };
    Ok(Weight {
        dtype,
        shape: [rows, &[columns]].concat(),
        values: affine.view(),
    })
}
