//! GPTQ, as AutoGPTQ, GPTQModel and auto-round write it: codes packed down the input axis.

use serde_json::Value;

use super::affine::Affine;
use super::parts::{Parts, Weight, bit_width, codes, unknown};
use super::{Config, Scheme};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::text::json::is_set;
use crate::view::{self, View};

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["gptq", "auto-round"],
    anchors: &["qweight"],
    parts: &["qzeros", "scales", "g_idx"],
    leaf: "weight",
    decode,
    note: None,
};

/// A module's `bits` and `group_size`: its own, where the config overrides them.
pub(super) fn module_settings<'a>(
    config: &'a Config,
    module: &str,
) -> Result<(&'a Value, Option<u64>)> {
    let settings = &config.settings;
    let mut own = settings["extra_config"].get(module);
    let patterns = ["dynamic", "extra_config"]
        .into_iter()
        .filter_map(|key| settings[key].as_object())
        .flatten();
    for (pattern, overrides) in patterns.filter(|(pattern, _)| {
        !pattern.starts_with("-:") && pattern.contains([':', '*', '\\', '^', '$'])
    }) {
        if own.is_none() && config.matches(pattern.trim_start_matches("+:"), module)? {
            own = Some(overrides);
        }
    }
    let plain = |pattern: &&String| module.starts_with(&**pattern);
    let own = own.or_else(|| {
        settings["dynamic"]
            .as_object()
            .and_then(|dynamic| dynamic.get(dynamic.keys().find(plain)?))
    });
    let setting = |keys: [&str; 2]| {
        own.and_then(|own| own.get(keys[0]))
            .or(keys.iter().find_map(|key| settings.get(key)))
            .unwrap_or(&Value::Null)
    };
    // A group size of −1 is one group.
    Ok((
        setting(["bits", "w_bit"]),
        setting(["group_size", "q_group_size"])
            .as_u64()
            .filter(|&size| size > 0),
    ))
}

/// Whether zero points are stored minus one, as the first version of the format has them.
fn stores_zeros_less_one(config: &Config) -> Result<bool> {
    let keys: &[&str] = if config.word("quant_method") == "gptq" {
        &["checkpoint_format", "format"]
    } else {
        &["packing_format", "backend"]
    };
    let format = keys
        .iter()
        .map(|key| config.word(key))
        .find(|format| !format.is_empty())
        .unwrap_or_default();
    if let Some(option) = ["is_marlin_format", "rotation", "adapter"]
        .into_iter()
        .find(|&option| is_set(&config.settings[option]))
    {
        return Err(unknown(format_args!("the option {option}")));
    }
    if !matches!(&*config.word("pack_dtype"), "" | "int32" | "torch.int32") {
        return Err(unknown("a pack_dtype other than int32"));
    }
    match &*format {
        "gptq" | "auto_round:auto_gptq" => Ok(true),
        "" if keys[1] == "format" => Ok(true),
        "gptq_v2" | "auto_round" | "auto_round:gptqmodel" => Ok(false),
        _ => Err(unknown(format_args!("the format \"{format}\""))),
    }
}

/// Zero points with the one added back. It was taken off whole words, so a borrow may have crossed fields.
fn zeros_plus_one(words: View, outputs: u64, bits: u64) -> View {
    if bits == 3 {
        return view::map_bytes(codes(words, outputs, bits), |zeros| {
            zeros.iter_mut().for_each(|zero| *zero = (*zero + 1) % 8)
        });
    }
    let ones = u32::MAX / ((1 << bits) - 1);
    let restore = move |bytes: &mut [u8]| {
        bytemuck::cast_slice_mut::<u8, u32>(bytes)
            .iter_mut()
            .for_each(|word| *word = word.wrapping_add(ones))
    };
    codes(view::map_bytes(words, restore), outputs, bits)
}

fn decode(config: &Config, parts: &mut Parts) -> Result<Weight> {
    let less_one = stores_zeros_less_one(config)?;
    let (bits, group_size) = module_settings(config, parts.module())?;
    let bits = bit_width(bits, &[2, 3, 4, 8])?;
    let (packed, zeros, scales, order) = (
        parts.required("qweight")?,
        parts.required("qzeros")?,
        parts.required("scales")?,
        parts.optional("g_idx"),
    );
    if is_set(&config.settings["desc_act"])
        && group_size.is_some()
        && !is_set(&config.settings["static_groups"])
    {
        parts.required("g_idx")?;
    }
    let (words, outputs) = parts.matrix(packed)?;
    let inputs = order.map_or(words * 32 / bits, |order| order.descriptor.elements());
    let group_size = group_size.unwrap_or(inputs).max(1);
    let grid = [inputs.div_ceil(group_size), outputs];

    let stored = [(inputs * bits).div_ceil(32), outputs];
    let values = codes(
        view::transposed(parts.typed(packed, &[Dtype::I32], &stored)?, &stored),
        inputs,
        bits,
    );
    let zeros = parts.words(zeros, &grid[..1], outputs, bits)?;
    let zeros = if less_one {
        zeros_plus_one(zeros, outputs, bits)
    } else {
        codes(zeros, outputs, bits)
    };
    let mut affine = Affine::new(
        values,
        inputs,
        (1, group_size),
        view::transposed(parts.shaped(scales, &grid)?, &grid),
    );
    affine.zeros = Some(view::transposed(zeros, &grid));
    if let Some(order) = order {
        affine.order = Some((
            parts.typed(order, &[Dtype::I32], &[inputs])?,
            order.name().to_owned(),
        ));
    }
    Ok(Weight {
        dtype: format!("GPTQ_INT{bits}"),
        shape: vec![outputs, inputs],
        values: affine.view(),
    })
}
