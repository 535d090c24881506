//! Applies a method: puts each quantized weight in the place of its parts.

use std::mem;

use foldhash::HashMap;

use super::config::Config;
use super::decode_error::{DecodeError, DecodeResult, undecodable};
use super::parts::{NameIndex, Parts};
use super::schemes::{self, Scheme, Weight, unknown};
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::Result;

/// Decodes what the method's schemes can, and marks every other quantized weight as not comparable.
pub(super) fn replace_all(contents: &mut Contents, method: &str, config: &Config) -> Result<()> {
    let schemes = schemes::of_method(method);
    if schemes.is_empty() {
        contents.notes.push(format!(
            "stdiff does not know the quantization scheme \"{method}\"; --raw compares its tensors as stored"
        ));
    }
    // Parts that the method's own schemes leave are another's.
    for &scheme in schemes.iter().chain([&&unknown::SCHEME]) {
        let decoder = Decoder {
            method,
            scheme,
            config,
        };
        let weight_count = decoder.replace_parts(&mut contents.tensors)?;
        if weight_count > 0
            && let Some(note) = scheme.note
        {
            contents.notes.push(note.to_owned());
        }
    }
    let leftover = if schemes.is_empty() {
        "this layout"
    } else {
        "a weight without its scales"
    };
    for tensor in &mut contents.tensors {
        if holds_codes(tensor) {
            tensor.content = unknown_content(method, leftover);
        }
    }
    Ok(())
}

/// A matrix of bytes or integers that is left over holds codes, and is not taken at face value.
fn holds_codes(tensor: &Tensor) -> bool {
    let is_weight_matrix = tensor.shape().len() > 1 && tensor.name().ends_with("weight");
    is_weight_matrix && (tensor.dtype().bits() == Some(8) || tensor.dtype().is_integer())
}

fn unknown_content(method: &str, what: &str) -> Content {
    Content::Unknown(format!("{method}: stdiff cannot decode {what}").into())
}

/// One scheme, with the settings of one checkpoint.
struct Decoder<'a> {
    method: &'a str,
    scheme: &'a Scheme,
    config: &'a Config,
}

impl Decoder<'_> {
    /// Each weight takes the place of its first anchor. Returns how many weights there were.
    fn replace_parts(&self, tensors: &mut Vec<Tensor>) -> Result<usize> {
        let names = NameIndex::new(tensors);
        let mut is_part = vec![false; tensors.len()];
        let mut weights = HashMap::default();
        for (index, tensor) in tensors.iter().enumerate() {
            if is_part[index] {
                continue;
            }
            let Some(stem) = self.scheme.stem(tensor.name()) else {
                continue;
            };
            let mut stored = Vec::new();
            for ending in self.scheme.endings() {
                if let Some(part_index) = names.find(stem, ending) {
                    is_part[part_index] = true;
                    stored.push(&tensors[part_index]);
                }
            }
            weights.insert(index, self.weight(&names, stem, &stored)?);
        }

        let weight_count = weights.len();
        *tensors = mem::take(tensors)
            .into_iter()
            .enumerate()
            .filter_map(|(index, tensor)| match weights.remove(&index) {
                Some(weight) => Some(weight),
                None if is_part[index] => None,
                None => Some(tensor),
            })
            .collect();
        Ok(weight_count)
    }

    /// The tensor that stands for the `stored` parts of one stem, whether or not it can be decoded.
    fn weight(&self, names: &NameIndex, stem: &str, stored: &[&Tensor]) -> Result<Tensor> {
        let name = format!("{stem}{}", self.scheme.weight_ending);
        let bytes = stored.iter().map(|part| part.descriptor.bytes()).sum();
        let describe = |dtype: String, shape: &[u64]| {
            TensorDescriptor::computed(&name, Dtype::Encoded(dtype.into()), shape, bytes)
        };
        match self.decode(Parts::new(names, stem), stored) {
            Ok(weight) => {
                let descriptor = describe(weight.dtype, &weight.shape)?;
                Ok(Tensor::new(descriptor, Content::Values(weight.values)))
            }
            Err(DecodeError::Undecodable(what)) => {
                let descriptor = describe(self.method.to_uppercase(), main_part(stored).shape())?;
                let content = unknown_content(self.method, &what);
                Ok(Tensor::new(descriptor, content))
            }
            Err(DecodeError::Damaged(error)) => Err(error),
        }
    }

    fn decode(&self, mut parts: Parts, stored: &[&Tensor]) -> DecodeResult<Weight> {
        let weight = (self.scheme.decode)(self.config, &mut parts)?;
        // A part that the scheme's options do not account for may change what the codes mean.
        if let Some(part) = stored.iter().find(|part| !parts.was_claimed(part)) {
            let name = part.name();
            return Err(undecodable(format_args!("a weight with the part {name}")));
        }
        Ok(weight)
    }
}

/// The part whose shape stands in for that of a weight that cannot be decoded.
fn main_part<'a>(stored: &[&'a Tensor]) -> &'a Tensor {
    stored
        .iter()
        .max_by_key(|part| (part.name().ends_with("weight"), part.descriptor.bytes()))
        .expect("the anchor is among the parts")
}
