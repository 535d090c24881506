//! A tensor that is stored as several others, from which stdiff cannot compute its values.

use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::tensor::{Content, Tensor};
use crate::catalog::Dtype;
use crate::view::Segment;

/// A quantized weight that is not decoded, or a torch subclass. It can still equal another.
pub(crate) struct Composite {
    /// Why it has no values.
    pub reason: Arc<str>,
    /// A hash of all that gives the bytes their meaning: the parts' names, dtypes and shapes, and
    /// any settings.
    pub layout: u128,
    /// The bytes of all the parts. Two tensors of one layout are equal if these are. It is `None`
    /// where that does not follow.
    pub bytes: Option<Segment>,
    /// The parts that are floats. A NaN in one of them is a NaN in the tensor.
    pub floats: Segment,
}

impl Composite {
    /// `stem` starts the names of the parts, and may differ between two equal tensors. `settings`
    /// are any that lie outside the parts.
    pub fn new(stem: &str, parts: &[&Tensor], settings: &str, reason: String) -> Self {
        let mut parts = parts.to_vec();
        parts.sort_unstable_by_key(|part| part.name());

        let mut layout = XxHash3_128::default();
        layout.write(settings.as_bytes());
        for part in &parts {
            let ending = part.name().strip_prefix(stem).unwrap_or(part.name());
            layout.write(format!("\n{ending:?} {} {:?}", part.dtype(), part.shape()).as_bytes());
            layout.write(&part.descriptor.bytes().to_le_bytes());
            if let Content::Composite(inner) = &part.content {
                layout.write(&inner.layout.to_le_bytes());
            }
        }
        Self {
            reason: reason.into(),
            layout: layout.finish_128(),
            bytes: all_bytes(&parts),
            floats: all_floats(&parts),
        }
    }
}

/// `None` if the data of some part cannot be read.
fn all_bytes(parts: &[&Tensor]) -> Option<Segment> {
    let mut segments = Vec::new();
    for part in parts {
        let segment = match &part.content {
            Content::Values(values) => Segment {
                values: values.clone(),
                len: part.descriptor.elements(),
            },
            Content::Bytes(bytes) => Segment {
                values: bytes.clone(),
                len: part.descriptor.bytes(),
            },
            Content::Composite(inner) => inner.bytes.clone()?,
            Content::Digest(_) | Content::Unknown(_) => return None,
        };
        segments.push(segment.into_bytes());
    }
    Some(Segment::joined(segments, Dtype::U8))
}

fn all_floats(parts: &[&Tensor]) -> Segment {
    let mut segments = Vec::new();
    for part in parts {
        match &part.content {
            Content::Values(values) if !part.dtype().is_integer() => {
                let segment = Segment {
                    values: values.clone(),
                    len: part.descriptor.elements(),
                };
                segments.push(segment.into_reals());
            }
            Content::Composite(inner) => segments.push(inner.floats.clone()),
            _ => {}
        }
    }
    Segment::joined(segments, Dtype::F64)
}
