//! Knows ONNX, which has no magic number, by the fields that a model starts with.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::schema::model;
use super::wire::{Kind, Wire};
use crate::error::Result;
use crate::store::{Memory, Store};

/// The tag of `ir_version`, which every protobuf library writes first.
const FIRST_BYTE: u8 = 0x08;
/// There have been 14 in nine years.
const IR_VERSIONS: RangeInclusive<u64> = 1..=64;

/// Whether the file `name`, which starts with `head` and has no other format's magic, is ONNX.
///
/// A name is enough for a file that starts as a model may, so that the reader says what is wrong.
pub(in crate::checkpoint::format) fn is_model(name: &str, head: &[u8]) -> bool {
    let store: Arc<dyn Store> = Arc::new(Memory {
        name: String::new(),
        bytes: head.to_vec(),
    });
    let mut wire = Wire::new(&store);
    let whole = 0..store.len();
    if name.to_lowercase().ends_with(".onnx") {
        return head.first() == Some(&FIRST_BYTE)
            || (!is_text(head) && starts_with_model_field(&mut wire, whole));
    }
    leads_up_to_graph(&mut wire, whole).unwrap_or(false)
}

fn starts_with_model_field(wire: &mut Wire, mut head: Range<u64>) -> bool {
    let Ok(tag) = wire.tag(&mut head) else {
        return false;
    };
    let is_model_field = matches!(
        tag.number,
        model::PRODUCER_NAME | model::GRAPH | model::OPSET_IMPORT | model::METADATA_PROPS
    );
    is_model_field && tag.kind == Kind::Delimited
}

/// Core ML's and TensorFlow's files also start with a version, but have a message where the
/// producer's name would be.
fn leads_up_to_graph(wire: &mut Wire, mut rest: Range<u64>) -> Result<bool> {
    let Some(first) = wire.next_field(&mut rest)? else {
        return Ok(false);
    };
    if first.number != model::IR_VERSION || !IR_VERSIONS.contains(&wire.number(&first)?) {
        return Ok(false);
    }
    loop {
        // These two may go on past the head.
        let next = wire.tag(&mut rest.clone())?;
        if matches!(next.number, model::DOC_STRING | model::GRAPH) {
            return Ok(next.kind == Kind::Delimited);
        }
        let Some(field) = wire.next_field(&mut rest)? else {
            return Ok(false);
        };
        let fits = match field.number {
            model::PRODUCER_NAME | model::PRODUCER_VERSION | model::DOMAIN => {
                is_text(&wire.bytes(field.delimited()?)?)
            }
            model::MODEL_VERSION => field.kind == Kind::Varint,
            model::OPSET_IMPORT | model::METADATA_PROPS => field.kind == Kind::Delimited,
            _ => false,
        };
        if !fits {
            return Ok(false);
        }
    }
}

fn is_text(bytes: &[u8]) -> bool {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    !bytes.iter().any(is_binary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_known_without_its_name() {
        assert!(is_model("blob", b"\x08\x08\x12\x07pytorch\x3a\xff\xff\x03"));
        assert!(is_model("blob", b"\x08\x08\x3a\x10"));
    }

    #[test]
    fn other_messages_that_start_with_a_number_are_not_models() {
        let lone_tensor = b"\x08\x03\x10\x01\x4a\x0c";
        let saved_model = b"\x08\x01\x12\x04\x0a\x02\x10\x01\x3a\x00";
        let header_length = b"\x08\x01\0\0\0\0\0\0";
        for head in [&lone_tensor[..], saved_model, header_length] {
            assert!(!is_model("blob", head), "{head:?}");
        }
    }

    #[test]
    fn a_name_does_not_make_text_a_model() {
        assert!(!is_model("model.onnx", b"Bad gateway\n"));
    }
}
