//! Holds our reader against the `safetensors` crate, as the reference writer and reader.

use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::*;
use crate::store::Memory;

const CRATE_DTYPES: [safetensors::Dtype; 22] = {
    use safetensors::Dtype::*;
    [
        BOOL,
        F4,
        F6_E2M3,
        F6_E3M2,
        U8,
        I8,
        F8_E5M2,
        F8_E4M3,
        F8_E8M0,
        F8_E4M3FNUZ,
        F8_E5M2FNUZ,
        I16,
        U16,
        F16,
        BF16,
        I32,
        U32,
        F32,
        C64,
        F64,
        I64,
        U64,
    ]
};

fn read_bytes(file: &[u8]) -> Result<Contents> {
    let store: Arc<dyn Store> = Arc::new(Memory {
        name: "file".into(),
        bytes: file.to_vec(),
    });
    read(&store)
}

/// A file with any header, and `data_len` zeros after it.
fn file_of(header: &str, data_len: usize) -> Vec<u8> {
    let length = (header.len() as u64).to_le_bytes();
    [&length, header.as_bytes(), &vec![0; data_len]].concat()
}

fn entry(dtype: &str, elements: usize, offsets: Range<usize>) -> Value {
    json!({"dtype": dtype, "shape": [elements], "data_offsets": [offsets.start, offsets.end]})
}

/// What the crate writes for a scalar, an empty tensor, and a matrix of each dtype.
fn file_from_the_crate() -> Vec<u8> {
    let data: Vec<u8> = (0..=u8::MAX).collect();
    let view = |dtype: safetensors::Dtype, shape: &[usize]| {
        let bytes = shape.iter().product::<usize>() * dtype.bitsize() / 8;
        TensorView::new(dtype, shape.to_vec(), &data[..bytes]).unwrap()
    };
    let mut tensors = vec![
        ("scalar".to_owned(), view(safetensors::Dtype::F32, &[])),
        ("empty".to_owned(), view(safetensors::Dtype::F32, &[0, 3])),
    ];
    for dtype in CRATE_DTYPES {
        tensors.push((format!("matrix.{dtype}"), view(dtype, &[3, 4])));
    }
    let metadata = [("format".to_owned(), "pt".to_owned())];
    safetensors::serialize(tensors, Some(metadata.into())).unwrap()
}

#[test]
fn each_of_the_crates_dtypes_is_one_of_ours_with_the_same_width() {
    for dtype in CRATE_DTYPES {
        let ours = dtype_named(&dtype.to_string());
        assert_eq!(ours.bits(), Some(dtype.bitsize() as u32), "{dtype}");
    }
}

#[test]
fn what_the_crate_writes_is_well_formed_and_keeps_its_metadata() {
    let contents = read_bytes(&file_from_the_crate()).unwrap();
    assert_eq!(contents.malformed, [""; 0]);
    assert_eq!(contents.metadata["format"], "pt");
}

#[test]
fn we_find_the_tensors_that_the_crate_finds() {
    let file = file_from_the_crate();
    let reference = SafeTensors::deserialize(&file).unwrap();
    let contents = read_bytes(&file).unwrap();
    assert_eq!(contents.tensors.len(), reference.len());
    for ours in &contents.tensors {
        let theirs = reference.tensor(ours.name()).unwrap();
        let shape: Vec<usize> = ours.shape().iter().map(|&len| len as usize).collect();
        let storage = ours.descriptor.storage().unwrap();
        let data = &file[storage.offset as usize..][..storage.length as usize];
        assert_eq!(ours.dtype().name(), theirs.dtype().to_string());
        assert_eq!(shape, theirs.shape());
        assert_eq!(data, theirs.data());
    }
}

/// Tries every way to place two tensors of up to two elements in up to four bytes of data.
#[test]
fn we_find_fault_with_just_the_layouts_that_the_crate_refuses() {
    const MAX_DATA_LEN: usize = 4;
    let mut entries = Vec::new();
    for start in 0..=MAX_DATA_LEN {
        for end in 0..=MAX_DATA_LEN {
            for elements in 0..=2 {
                entries.push(entry("U8", elements, start..end));
            }
        }
    }
    for first in &entries {
        for second in &entries {
            let header = json!({"first": first, "second": second}).to_string();
            for data_len in 0..=MAX_DATA_LEN {
                let file = file_of(&header, data_len);
                let we_accept = read_bytes(&file).is_ok_and(|read| read.malformed.is_empty());
                let crate_accepts = SafeTensors::deserialize(&file).is_ok();
                assert_eq!(we_accept, crate_accepts, "{header}, {data_len} bytes");
            }
        }
    }
}

#[test]
fn an_empty_tensor_inside_another_is_malformed_for_the_crates_reason() {
    let header = json!({"full": entry("F32", 2, 0..8), "empty": entry("F32", 0, 4..4)});
    let contents = read_bytes(&file_of(&header.to_string(), 8)).unwrap();
    assert_eq!(
        contents.malformed,
        ["file: invalid offset for tensor `empty`, which loaders reject"]
    );
    assert_eq!(contents.tensors.len(), 2);
}

#[test]
fn a_misplaced_empty_tensor_is_found_on_either_side_of_a_batchs_end() {
    for count in reference::BATCH_TENSORS - 1..=reference::BATCH_TENSORS + 1 {
        let data_len = 2 * count;
        let mut header = json!({});
        for start in (0..data_len).step_by(2) {
            header[format!("t{start}")] = entry("U8", 2, start..start + 2);
        }
        for offset in [data_len - 1, data_len] {
            header["empty"] = entry("U8", 0, offset..offset);
            let file = file_of(&header.to_string(), data_len);
            let we_accept = read_bytes(&file).unwrap().malformed.is_empty();
            assert_eq!(we_accept, offset == data_len, "{count} {offset}");
            assert_eq!(we_accept, SafeTensors::deserialize(&file).is_ok());
        }
    }
}

#[test]
fn a_fault_that_we_find_is_not_repeated_in_the_crates_words() {
    let header = json!({"late": entry("F32", 1, 4..8)});
    let contents = read_bytes(&file_of(&header.to_string(), 8)).unwrap();
    assert_eq!(
        contents.malformed,
        ["file: 4 bytes between tensors, which loaders reject"]
    );
}

#[test]
fn an_unknown_dtype_is_no_fault_though_the_crate_refuses_it() {
    let header = json!({"odd": entry("F8_FUTURE", 3, 0..2), "plain": entry("U8", 2, 2..4)});
    let file = file_of(&header.to_string(), 4);
    assert!(SafeTensors::deserialize(&file).is_err());
    assert_eq!(read_bytes(&file).unwrap().malformed, [""; 0]);
}

#[test]
fn an_unknown_dtype_does_not_hide_a_fault_in_the_offsets() {
    let header = json!({"odd": entry("F8_FUTURE", 2, 0..2), "empty": entry("U8", 0, 1..1)});
    let contents = read_bytes(&file_of(&header.to_string(), 2)).unwrap();
    assert_eq!(contents.malformed.len(), 1);
}

#[test]
fn a_repeated_name_is_an_error_though_the_crate_accepts_it() {
    let entry = entry("U8", 1, 0..1);
    let file = file_of(&format!(r#"{{"w":{entry},"w":{entry}}}"#), 1);
    assert!(SafeTensors::deserialize(&file).is_ok());
    assert!(read_bytes(&file).is_err());
}

/// A file of one tensor, whose entry has a field `x` with this JSON.
fn file_with_extra_field(json: &str) -> Vec<u8> {
    let entry = format!(r#"{{"dtype":"U8","shape":[1],"data_offsets":[0,1],"x":{json}}}"#);
    file_of(&format!(r#"{{"w":{entry}}}"#), 1)
}

#[test]
fn we_find_fault_with_just_the_extra_fields_that_the_crate_refuses() {
    let mut values = Vec::from(
        [
            "null",
            "1e308",
            "1e-999",
            "1e999",
            "[-1e999]",
            r#"1,"x":2"#,
            r#"{"a":1e999,"a":1}"#,
            r#""\ud83d\ude00""#,
            r#""\ud83d""#,
            r#"{"\ude00":1}"#,
        ]
        .map(String::from),
    );
    values.push("9".repeat(400));
    // serde_json stops at 128 levels, of which the header and the entry are two.
    for depth in 124..=128 {
        values.push("[".repeat(depth) + &"]".repeat(depth));
    }
    for value in values {
        let file = file_with_extra_field(&value);
        let we_accept = read_bytes(&file).unwrap().malformed.is_empty();
        let crate_accepts = SafeTensors::deserialize(&file).is_ok();
        assert_eq!(we_accept, crate_accepts, "{value}");
    }
}

#[test]
fn a_bad_extra_field_is_named_by_its_tensor() {
    let contents = read_bytes(&file_with_extra_field("1e999")).unwrap();
    assert_eq!(
        contents.malformed,
        [r#"file: tensor "w" has a bad extra field (number out of range), which loaders reject"#]
    );
}
