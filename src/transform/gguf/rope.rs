//! The tables of RoPE scaling factors, which the converter computes from `config.json`.
//!
//! The other side gains them whenever its config calls for them, so a GGUF that lacks one fails.

use std::f64::consts::TAU;
use std::sync::Arc;

use serde_json::Value;

use super::architectures::{Architecture, RopeTables};
use super::rounding::{self, Expected};
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Origin, Tensor};
use crate::error::Result;
use crate::store::Memory;
use crate::text::json;
use crate::transform::model_config::{CONFIG_FILE, ModelConfig};
use crate::view;

const LLAMA3_TABLE: &str = "rope_freqs.weight";
const LONG_TABLE: &str = "rope_factors_long.weight";
const SHORT_TABLE: &str = "rope_factors_short.weight";

/// Far more than any model's. It bounds the table that a config can ask for.
const MAX_HEAD_SIZE: u64 = 1 << 16;
/// The converter takes a few steps in `F32` to a wavelength, and a few more from it to its factor.
const STEPS_ERROR: f64 = 4.0 * f32::EPSILON as f64;

struct Table {
    name: &'static str,
    /// `None` if the config calls for the table, and its settings do not give one.
    factors: Option<Vec<Expected>>,
}

/// Adds to `source` the tables that its config calls for. Returns a note if there are any.
pub(super) fn add_tables(
    architecture: &Architecture,
    converted: &[Tensor],
    source: &mut Vec<Tensor>,
    origin: &Origin,
) -> Result<Option<String>> {
    let Some(kind) = architecture.rope_tables else {
        return Ok(None);
    };
    let Some(config) = ModelConfig::of(origin)? else {
        return Ok(note_on_missing_config(kind, converted, source));
    };
    let config = Config(config);
    let tables = match kind {
        RopeTables::Llama3 => llama3_tables(&config),
        RopeTables::LongRope => long_rope_tables(&config),
    };

    let mut names = Vec::new();
    for table in tables {
        if find(source, table.name).is_none() {
            names.push(table.name);
            source.push(table.into_tensor(converted)?);
        }
    }
    if names.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "{}: computed from the other side's {CONFIG_FILE}, as the GGUF converter does",
        names.join(", ")
    )))
}

/// Without a config, nothing tells whether the model needs a table, or what is in it.
fn note_on_missing_config(
    kind: RopeTables,
    converted: &[Tensor],
    source: &[Tensor],
) -> Option<String> {
    let table = match kind {
        RopeTables::Llama3 => LLAMA3_TABLE,
        RopeTables::LongRope => LONG_TABLE,
    };
    let is_mapped = converted
        .iter()
        .any(|tensor| tensor.history.renamed.is_some());
    if !is_mapped || find(source, table).is_some() {
        return None;
    }
    let doubt = match find(converted, table) {
        Some(_) => format!("{table} is computed from {CONFIG_FILE}"),
        None => format!("the GGUF has no {table}, which a model with RoPE scaling needs"),
    };
    Some(format!(
        "{doubt}; to check that, put the other side's {CONFIG_FILE} beside its weights"
    ))
}

fn find<'a>(tensors: &'a [Tensor], name: &str) -> Option<&'a Tensor> {
    tensors.iter().find(|tensor| tensor.name() == name)
}

impl Table {
    fn into_tensor(self, converted: &[Tensor]) -> Result<Tensor> {
        let Self { name, factors } = self;
        let Some(factors) = factors else {
            return unknown_table(name, converted);
        };
        let shape = [factors.len() as u64];
        let bytes: Vec<u8> = factors
            .iter()
            .flat_map(|factor| factor.value.to_le_bytes())
            .collect();
        let length = bytes.len() as u64;
        let descriptor = TensorDescriptor::computed(name, Dtype::F32, &shape, length)?;

        let store = Memory {
            name: CONFIG_FILE.to_owned(),
            bytes,
        };
        let computed = view::stored(Arc::new(store), 0..length, &Dtype::F32);
        let stored = rounding::stored_values(find(converted, name), &shape);
        let expect = move |position, _value| factors[position as usize];
        let values = rounding::expected_values(computed, stored, expect);
        Ok(Tensor::new(descriptor, Content::Values(values)))
    }
}

/// It fails whether the GGUF has the table or not.
fn unknown_table(name: &str, converted: &[Tensor]) -> Result<Tensor> {
    let descriptor = match find(converted, name) {
        Some(stored) => stored.descriptor.clone(),
        None => TensorDescriptor::computed(name, Dtype::F32, &[0], 0)?,
    };
    let reason = format!("the RoPE settings in {CONFIG_FILE} are incomplete or invalid");
    Ok(Tensor::new(descriptor, Content::Unknown(reason.into())))
}

/// Its methods give null for a setting that is not there.
struct Config(ModelConfig);

impl Config {
    fn setting(&self, key: &str) -> &Value {
        self.0.setting(key)
    }

    /// transformers 5 has them all in `rope_parameters`. Before, some were in `rope_scaling`, and
    /// the rest at the top. Where a config has both, it takes `rope_scaling`.
    fn rope_setting(&self, key: &str) -> &Value {
        let scaling = self.setting("rope_scaling");
        let parameters = if json::is_set(scaling) {
            scaling
        } else {
            self.setting("rope_parameters")
        };
        let parameters = parameters.get("full_attention").unwrap_or(parameters);
        parameters.get(key).unwrap_or(self.setting(key))
    }

    fn has_rope_type(&self, name: &str) -> bool {
        let stated = self.rope_setting("rope_type").as_str();
        let stated = stated.or(self.rope_setting("type").as_str());
        stated.is_some_and(|stated| stated.eq_ignore_ascii_case(name))
    }

    /// `None` if the setting is there, and is no number.
    fn rope_number(&self, key: &str, default: f64) -> Option<f64> {
        match self.rope_setting(key) {
            Value::Null => Some(default),
            value => value.as_f64(),
        }
    }

    fn head_size(&self) -> Option<u64> {
        if let Some(size) = self.setting("head_dim").as_u64() {
            return Some(size);
        }
        let heads = self.setting("num_attention_heads").as_u64()?;
        self.setting("hidden_size").as_u64()?.checked_div(heads)
    }
}

/// Llama 3.1 slows the long waves by `factor`, leaves the short ones, and blends those between.
struct Llama3Scaling {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_context: f64,
}

impl Llama3Scaling {
    fn factor_at(&self, wavelength: f64) -> f64 {
        let waves = self.original_context / wavelength;
        if waves > self.high_freq_factor {
            return 1.0;
        }
        if waves < self.low_freq_factor {
            return self.factor;
        }
        let smooth =
            (waves - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor);
        1.0 / ((1.0 - smooth) / self.factor + smooth)
    }

    /// The blend magnifies the rounding of a wavelength, so that is followed through it.
    fn expected_at(&self, wavelength: f64) -> Expected {
        let of_shorter = self.factor_at(wavelength * (1.0 - STEPS_ERROR));
        let of_longer = self.factor_at(wavelength * (1.0 + STEPS_ERROR));
        Expected {
            value: self.factor_at(wavelength) as f32,
            lowest: (of_shorter.min(of_longer) * (1.0 - STEPS_ERROR)) as f32,
            highest: (of_shorter.max(of_longer) * (1.0 + STEPS_ERROR)) as f32,
        }
    }
}

fn llama3_tables(config: &Config) -> Vec<Table> {
    if !config.has_rope_type("llama3") {
        return Vec::new();
    }
    vec![Table {
        name: LLAMA3_TABLE,
        factors: llama3_factors(config),
    }]
}

/// The defaults are the converter's.
fn llama3_factors(config: &Config) -> Option<Vec<Expected>> {
    let scaling = Llama3Scaling {
        factor: config.rope_number("factor", 8.0)?,
        low_freq_factor: config.rope_number("low_freq_factor", 1.0)?,
        high_freq_factor: config.rope_number("high_freq_factor", 4.0)?,
        original_context: config.rope_number("original_max_position_embeddings", 8192.0)?,
    };
    let base = config.rope_number("rope_theta", 10_000.0)?;
    let head_size = config.head_size().filter(|&size| size <= MAX_HEAD_SIZE)?;

    let mut factors = Vec::new();
    for index in (0..head_size).step_by(2) {
        // The power magnifies the rounding of its exponent, so that is rounded as the converter's is.
        let exponent = index as f32 / head_size as f32;
        factors.push(scaling.expected_at(TAU * base.powf(exponent.into())));
    }
    Some(factors)
}

/// The config lists these factors.
fn long_rope_tables(config: &Config) -> Vec<Table> {
    let long = config.rope_setting("long_factor");
    let short = config.rope_setting("short_factor");
    if long.is_null() && short.is_null() && !config.has_rope_type("longrope") {
        return Vec::new();
    }
    vec![
        Table {
            name: LONG_TABLE,
            factors: listed_factors(long),
        },
        Table {
            name: SHORT_TABLE,
            factors: listed_factors(short),
        },
    ]
}

fn listed_factors(list: &Value) -> Option<Vec<Expected>> {
    let mut factors = Vec::new();
    for factor in list.as_array()? {
        factors.push(Expected::exactly(factor.as_f64()? as f32));
    }
    (!factors.is_empty()).then_some(factors)
}
