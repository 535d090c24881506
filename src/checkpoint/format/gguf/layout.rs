//! Where ggml's loader expects each tensor: in the order of the records, with only padding between.

use super::header::Header;
use super::types::GgmlType;

/// What is wrong with the first tensor that lies anywhere else.
pub(super) fn first_misplaced(header: &Header) -> Option<String> {
    let mut expected = 0;
    // After a type whose size we do not know, `expected` is only the least offset.
    let mut is_exact = true;
    for record in &header.records {
        if !is_exact {
            let aligned = record.offset / header.alignment * header.alignment;
            expected = expected.max(aligned);
        }
        if record.offset != expected {
            return Some(format!(
                "\"{}\" is at offset {}, and llama.cpp requires {expected}",
                record.name, record.offset
            ));
        }
        let ggml_type = GgmlType::with_id(record.type_id);
        let bytes = ggml_type.and_then(|known| known.bytes_for(&record.shape).ok());
        let padded = bytes.unwrap_or(0).next_multiple_of(header.alignment);
        expected = expected.saturating_add(padded);
        is_exact = bytes.is_some();
    }
    None
}
