//! Takes apart the tensors in which the converter has joined the rows of several modules.

use super::architectures::JOINED;
use super::mapping::Mapping;
use super::names::GgufName;
use super::reshape;
use crate::checkpoint::{Renamer, Tensor};
use crate::error::Result;

struct Part {
    /// The GGUF name that it would have by itself.
    name: String,
    /// What reports call it.
    label: String,
    rows: u64,
}

/// Replaces each joined tensor by its parts, under their GGUF names.
pub(super) fn split(tensors: Vec<Tensor>, mapping: &mut Mapping) -> Result<Vec<Tensor>> {
    let mut result = Vec::new();
    for tensor in tensors {
        let Some(parts) = claim_parts(&tensor, mapping) else {
            result.push(tensor);
            continue;
        };
        let mut start = 0;
        for Part { name, label, rows } in parts {
            let mut part = reshape::slice(&tensor, &label, start..start + rows)?;
            part.rename(&name, Renamer::Format);
            result.push(part);
            start += rows;
        }
        mapping
            .first_cut
            .get_or_insert(tensor.descriptor.shared_name());
    }
    Ok(result)
}

/// `None` unless the other side has every part, and their rows add up to the tensor's.
fn claim_parts(tensor: &Tensor, mapping: &mut Mapping) -> Option<Vec<Part>> {
    let whole = GgufName::parse(tensor.name());
    let joined = JOINED.iter().find(|joined| joined.gguf == whole.module)?;
    let mut parts = Vec::new();
    for module in joined.parts {
        let name = whole.with_module(module);
        let entry = GgufName::parse(&name).look_up(mapping.architecture)?;
        let partner = mapping
            .other
            .get(&mapping.prefixes.hugging_face_name(&entry))?;
        parts.push(Part {
            label: whole.with_module(&format!("{}.{module}", whole.module)),
            rows: *partner.shape().first()?,
            name,
        });
    }
    let rows: u64 = parts.iter().map(|part| part.rows).sum();
    if tensor.shape().first() != Some(&rows) || mapping.stays_as_stored(tensor) {
        return None;
    }
    let names: Vec<&str> = parts.iter().map(|part| part.name.as_str()).collect();
    mapping.claim(&names).then_some(parts)
}
