//! Applies a method: puts each quantized weight in the place of its parts.

use std::cell::LazyCell;
use std::mem;

use foldhash::HashMap;

use super::config::Config;
use super::decode_error::{DecodeError, DecodeResult, opaque, undecodable};
use super::method::Method;
use super::parts::{NameIndex, Parts};
use super::schemes::{Scheme, Weight};
use super::siblings::{self, Siblings};
use super::undecoded::{self, Equality, Group, list_names};
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::Result;

/// Gives each of the method's schemes its turn. Parts that one leaves are there for the next.
pub(super) fn replace_all(contents: &mut Contents, method: &Method, config: &Config) -> Result<()> {
    for scheme in &method.schemes {
        let decoder = Decoder {
            method,
            scheme,
            config,
        };
        let weight_count = decoder.replace_parts(&mut contents.tensors)?;
        if weight_count > 0
            && let Some(note) = scheme.note
            && !contents.notes.iter().any(|earlier| earlier == note)
        {
            contents.notes.push(note.to_owned());
        }
    }
    Ok(())
}

/// Under a method, a matrix of bytes or integers that is left over holds codes, and is not taken at
/// face value.
pub(super) fn mark_lone_codes(tensors: &mut [Tensor], method: &Method, config: &Config) {
    let what = if method.is_known() {
        "a weight without its scales"
    } else {
        "this layout"
    };
    for tensor in tensors.iter_mut().filter(|tensor| holds_codes(tensor)) {
        let module = siblings::module_of(tensor.name()).trim_end_matches('.');
        let group = Group {
            stem: tensor.name(),
            parts: &[tensor],
            settings: &config.layout_of(module),
            equality: method.equality,
        };
        tensor.content = group.content(format!("{}: stdiff cannot decode {what}", method.name));
    }
}

fn holds_codes(tensor: &Tensor) -> bool {
    let is_weight_matrix = tensor.shape().len() > 1 && tensor.name().ends_with("weight");
    is_weight_matrix && (tensor.dtype().bits() == Some(8) || tensor.dtype().is_integer())
}

/// The stored tensors of one weight.
struct Stored<'a> {
    stem: &'a str,
    /// Those that the scheme knows by their endings.
    known: Vec<&'a Tensor>,
    /// The other scale-like siblings of its codes.
    strays: Vec<&'a Tensor>,
    /// The indices of both.
    indices: Vec<usize>,
}

impl<'a> Stored<'a> {
    fn find(scheme: &Scheme, stem: &'a str, names: &NameIndex<'a>, siblings: &Siblings) -> Self {
        let endings = scheme.endings();
        let known: Vec<usize> = endings.filter_map(|end| names.find(stem, end)).collect();
        let of_known = known.iter().filter_map(|index| siblings.get(index));
        let mut strays: Vec<usize> = of_known.flatten().copied().collect();
        strays.retain(|index| !known.contains(index));
        strays.sort_unstable();
        strays.dedup();
        Self {
            stem,
            known: known.iter().map(|&index| names.tensor(index)).collect(),
            strays: strays.iter().map(|&index| names.tensor(index)).collect(),
            indices: [known, strays].concat(),
        }
    }

    fn all(&self) -> Vec<&'a Tensor> {
        [&self.known[..], &self.strays].concat()
    }

    /// The part that holds the codes, as far as its name and size tell.
    fn main_part(&self) -> &'a Tensor {
        let parts = self.known.iter().copied();
        let main_part = parts.max_by_key(|part| LikenessToCodes::of(part, self.stem));
        main_part.expect("the anchor is among the parts")
    }
}

/// The signs that a part holds the codes. Each outweighs those below it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LikenessToCodes {
    is_no_scale: bool,
    is_named_weight: bool,
    bytes: u64,
}

impl LikenessToCodes {
    fn of(part: &Tensor, stem: &str) -> Self {
        let ending = &part.name()[stem.len()..];
        Self {
            is_no_scale: !siblings::is_scale_like(ending),
            is_named_weight: ending.ends_with("weight"),
            bytes: part.descriptor.bytes(),
        }
    }
}

/// One scheme, with the settings of one checkpoint.
struct Decoder<'a> {
    method: &'a Method,
    scheme: &'a Scheme,
    config: &'a Config,
}

impl Decoder<'_> {
    /// Each weight takes the place of its first anchor. Returns how many weights there were.
    fn replace_parts(&self, tensors: &mut Vec<Tensor>) -> Result<usize> {
        // Most schemes find no anchor, and need neither of these.
        let names = LazyCell::new(|| NameIndex::new(tensors));
        let siblings = LazyCell::new(|| siblings::find(tensors));
        let mut is_part = vec![false; tensors.len()];
        let mut weights = HashMap::default();
        for (index, tensor) in tensors.iter().enumerate() {
            if is_part[index] {
                continue;
            }
            let Some(stem) = self.scheme.stem(tensor.name()) else {
                continue;
            };
            let parts = Parts::new(&names, stem);
            if !(self.scheme.applies)(self.config, &parts) {
                continue;
            }
            let stored = Stored::find(self.scheme, stem, &names, &siblings);
            for &part_index in &stored.indices {
                is_part[part_index] = true;
            }
            weights.insert(index, self.weight(parts, &stored)?);
        }
        drop((names, siblings));

        let weight_count = weights.len();
        // Collecting reuses the list's memory, where a loop would fill a second list.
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
    fn weight(&self, mut parts: Parts, stored: &Stored) -> Result<Tensor> {
        let name = format!("{}{}", stored.stem, self.scheme.weight_ending);
        let all = stored.all();
        let bytes = undecoded::size_of_all(&all);
        let joined = |dtype: String, shape: &[u64], content| {
            let dtype = Dtype::Encoded(dtype.into());
            let descriptor = TensorDescriptor::computed(&name, dtype, shape, bytes)?;
            Ok(Tensor::of_parts(descriptor, content, stored.stem, &all))
        };
        let content = match self.decode(&mut parts, stored) {
            Ok(weight) => {
                return joined(weight.dtype, &weight.shape, Content::Values(weight.values));
            }
            Err(DecodeError::Damaged(error)) => return Err(error),
            Err(DecodeError::Undecodable(what)) => {
                self.undecoded(&what, self.method.equality, &parts, stored)
            }
            Err(DecodeError::Opaque(what)) => {
                self.undecoded(&what, Equality::ByBytes, &parts, stored)
            }
        };
        let codes = stored.main_part();
        let dtype = if self.method.is_stated {
            self.method.name.to_uppercase()
        } else {
            undecoded::scaled_dtype(codes)
        };
        let shape = parts.stated_shape().unwrap_or(codes.shape());
        joined(dtype, shape, content)
    }

    fn decode(&self, parts: &mut Parts, stored: &Stored) -> DecodeResult<Weight> {
        let weight = (self.scheme.decode)(self.config, parts)?;
        parts.state_shape(weight.shape.clone());
        // A part that the scheme's options do not account for may change what the codes mean.
        if let Some(part) = stored.known.iter().find(|part| !parts.was_claimed(part)) {
            let name = part.name();
            return Err(undecodable(format_args!("a weight with the part {name}")));
        }
        if !stored.strays.is_empty() {
            return Err(opaque("a weight with scales that its scheme lacks"));
        }
        Ok(weight)
    }

    /// `what` completes the sentence "stdiff cannot decode …".
    fn undecoded(&self, what: &str, equality: Equality, parts: &Parts, stored: &Stored) -> Content {
        let all = stored.all();
        let codes = stored.main_part();
        let mut others = all.clone();
        others.retain(|part| part.name() != codes.name());
        let method = &self.method.name;
        let reason = if !self.method.is_stated {
            undecoded::unclaimed_reason(&others)
        } else if others.is_empty() {
            format!("{method}: stdiff cannot decode {what}")
        } else {
            let others = list_names(&others);
            format!("{method}: stdiff cannot decode {what} (with {others})")
        };
        let group = Group {
            stem: stored.stem,
            parts: &all,
            settings: &self.config.layout_of(parts.module()),
            equality,
        };
        group.content(reason)
    }
}
