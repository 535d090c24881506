//! Weights as ONNX Runtime's quantizer stores them: `(W_quantized − W_zero_point) · W_scale`.
//!
//! Any other tensor of codes is compared by its bytes, since how far codes moved says nothing of the weight.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use foldhash::{HashMap, HashSet};

use super::scales::Appliers;
use super::uses::{Use, Uses};
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::format::onnx::model::Node;
use crate::checkpoint::{Composite, Content, Tensor};
use crate::error::Result;
use crate::view::{Values, View};

const CODES: &str = "_quantized";
const SCALE: &str = "_scale";
const ZERO_POINT: &str = "_zero_point";
/// What the names of a weight's three tensors add to its own.
pub(super) const ENDINGS: [&str; 3] = [CODES, SCALE, ZERO_POINT];

/// The operators that take codes have one of these in their names.
const OPERATOR_MARKS: [&str; 8] = [
    "Bnb4",
    "Dequantize",
    "Integer",
    "NBits",
    "QAttention",
    "QGemm",
    "QLinear",
    "Quantize",
];

/// The dtypes whose codes and zero points are exact as `f32`, and so is their difference.
const CODE_DTYPES: [&str; 6] = ["I4", "I8", "I16", "U4", "U8", "U16"];

/// Of `DequantizeLinear`, where it does not say.
const DEFAULT_AXIS: i64 = 1;
/// A product's right operand has a scale for each column.
const LAST_AXIS: i64 = -1;

pub(super) fn name_of_codes(weight: &str) -> String {
    format!("{weight}{CODES}")
}

pub(super) fn decode(tensors: &mut Vec<Tensor>, uses: &Uses) -> Result<()> {
    let by_name: HashMap<&str, &Tensor> = tensors
        .iter()
        .map(|tensor| (tensor.name(), tensor))
        .collect();
    let mut decoded = Vec::with_capacity(tensors.len());
    let mut used_up = HashSet::default();
    for tensor in tensors.iter() {
        if let Some(parts) = Parts::of(tensor, &by_name)
            && let Some(weight) = parts.weight(uses)?
        {
            decoded.push(weight);
            used_up.extend(parts.used_up(uses));
        } else if holds_codes(tensor, uses) {
            decoded.push(as_bytes(tensor));
        } else {
            decoded.push(tensor.clone());
        }
    }
    decoded.retain(|tensor| !used_up.contains(tensor.name()));
    *tensors = decoded;
    Ok(())
}

fn holds_codes(tensor: &Tensor, uses: &Uses) -> bool {
    let is_narrow = tensor.dtype().bits().is_none_or(|bits| bits <= u8::BITS);
    let takes_codes = |each: &Use| {
        let operator = &each.node.operator.name;
        OPERATOR_MARKS.iter().any(|mark| operator.contains(mark))
    };
    let known_uses = uses.of_value(tensor.name()).unwrap_or_default();
    tensor.values().is_some()
        && !tensor.shape().is_empty()
        && (is_narrow || tensor.dtype().is_integer())
        && (tensor.name().ends_with(CODES) || known_uses.iter().any(takes_codes))
}

fn as_bytes(codes: &Tensor) -> Tensor {
    let reason =
        "it holds quantized codes that stdiff does not decode; --raw compares them as numbers";
    let composite = Composite::new(codes.name(), &[codes], "", reason.to_owned());
    let content = Content::Composite(Arc::new(composite));
    Tensor::new(codes.descriptor.clone(), content)
}

/// The three tensors of the weight `name`.
struct Parts<'a> {
    name: &'a str,
    codes: &'a Tensor,
    scales: &'a Tensor,
    zero_points: &'a Tensor,
}

impl<'a> Parts<'a> {
    fn of(codes: &'a Tensor, by_name: &HashMap<&str, &'a Tensor>) -> Option<Self> {
        let name = codes.name().strip_suffix(CODES)?;
        let part = |ending: &str| by_name.get(format!("{name}{ending}").as_str()).copied();
        let parts = Self {
            name,
            codes,
            scales: part(SCALE)?,
            zero_points: part(ZERO_POINT)?,
        };
        let fits = !name.is_empty()
            && !by_name.contains_key(name)
            && CODE_DTYPES.contains(&codes.dtype().name())
            && parts.zero_points.dtype() == codes.dtype()
            && matches!(parts.scales.dtype(), Dtype::F32 | Dtype::F16 | Dtype::BF16)
            && parts.scales.descriptor.elements() == parts.zero_points.descriptor.elements();
        fits.then_some(parts)
    }

    /// `None` unless the graph shows which scale each code has.
    fn weight(&self, uses: &Uses) -> Result<Option<Tensor>> {
        let Some(values) = self.values(uses) else {
            return Ok(None);
        };
        let dtype = Dtype::Encoded(format!("ONNX_{}", self.codes.dtype()).into());
        let parts = [self.codes, self.scales, self.zero_points];
        let bytes = parts.iter().map(|part| part.descriptor.bytes()).sum();
        let descriptor = TensorDescriptor::computed(self.name, dtype, self.codes.shape(), bytes)?;
        Ok(Some(Tensor::new(descriptor, Content::Values(values))))
    }

    /// The parts that need not be listed, since the weight's values show all that they do.
    fn used_up(&self, uses: &Uses) -> Vec<&'a str> {
        let appliers = Appliers::of(self.codes.name(), uses);
        let mut used_up = Vec::new();
        if appliers.are_all_that_use_scale(self.scales.name()) {
            used_up.push(self.scales.name());
        }
        if appliers.are_all_that_use_zero_point(self.zero_points.name()) {
            used_up.push(self.zero_points.name());
        }
        used_up
    }

    fn values(&self, uses: &Uses) -> Option<View> {
        let uses_of_codes = uses.of_value(self.codes.name())?;
        let mut dequantizers = uses_of_codes.iter().filter(|each| each.is_dequantized());
        if !dequantizers.all(|each| self.are_applied_by(each.node)) {
            return None;
        }
        let shape = self.codes.shape();
        let channels = self.scales.descriptor.elements();
        let run = if channels == 1 {
            // One scale for the tensor makes all of it one run.
            self.codes.descriptor.elements()
        } else {
            let axis = common_axis(uses_of_codes, shape.len())?;
            if self.scales.shape() != [shape[axis]] {
                return None;
            }
            shape[axis + 1..].iter().product()
        };
        Some(Arc::new(Dequantized {
            codes: self.codes.values()?.clone(),
            scales: self.scales.values()?.clone(),
            zero_points: self.zero_points.values()?.clone(),
            channels,
            run,
        }))
    }

    fn are_applied_by(&self, dequantizer: &Node) -> bool {
        let parts = [self.codes, self.scales, self.zero_points];
        dequantizer.inputs == parts.map(Tensor::name)
    }
}

/// The axis along which the scales run, if every use of the codes takes it to be the same one.
fn common_axis(uses: &[Use], rank: usize) -> Option<usize> {
    let axis_in = |each: &Use| {
        let axis = if each.is_dequantized() {
            each.node.integer("axis").unwrap_or(DEFAULT_AXIS)
        } else if each.is_right_operand() {
            LAST_AXIS
        } else {
            return None;
        };
        let from_start = if axis < 0 { axis + rank as i64 } else { axis };
        usize::try_from(from_start).ok().filter(|&axis| axis < rank)
    };
    let axis = axis_in(uses.first()?)?;
    let is_common = uses.iter().all(|each| axis_in(each) == Some(axis));
    is_common.then_some(axis)
}

/// The codes take each channel's scale in turn, for a run of elements, and then start over.
struct Dequantized {
    codes: View,
    scales: View,
    zero_points: View,
    channels: u64,
    run: u64,
}

impl Values for Dequantized {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let mut out: &mut [f32] = cast_slice_mut(out);
        self.codes.read_f32(start, out)?;
        let mut position = start;
        // Each round goes as far as the last channel.
        while !out.is_empty() {
            let first = position / self.run % self.channels;
            let runs = (position % self.run + out.len() as u64).div_ceil(self.run);
            let count = runs.min(self.channels - first) as usize;
            let scales = self.scales.take_f32(first, count)?;
            let zero_points = self.zero_points.take_f32(first, count)?;
            for (scale, zero) in scales.cast::<f32>().iter().zip(zero_points.cast::<f32>()) {
                let len = (self.run - position % self.run).min(out.len() as u64);
                let codes = out.split_off_mut(..len as usize).expect("it is that long");
                for code in codes {
                    *code = (*code - zero) * scale;
                }
                position += len;
            }
        }
        Ok(())
    }

    fn announce(&self) {
        self.scales.announce();
        self.zero_points.announce();
        self.codes.announce();
    }
}
