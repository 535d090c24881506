//! Compressed shards share one temporary file.

use std::collections::BTreeMap;
use std::io::Cursor;

use serde_json::json;
use zip::{ZipArchive, ZipWriter};

use crate::support::{TestDir, read_fixture};

const SHARDS: usize = 40;
/// Fewer than one side has shards.
const MAX_OPEN_FILES: usize = 32;

/// An `.npz` of one array, which is too long to be inflated in memory.
fn shard(tensor: &str) -> Vec<u8> {
    let fixture = Cursor::new(read_fixture("formats/compressed.npz"));
    let mut source = ZipArchive::new(fixture).unwrap();
    let index = source.index_for_name("long.npy").unwrap();
    let member = source.by_index_raw(index).unwrap();
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    writer
        .raw_copy_file_rename(member, format!("{tensor}.npy"))
        .unwrap();
    writer.finish().unwrap().into_inner()
}

#[test]
fn there_may_be_more_shards_than_open_files() {
    let dir = TestDir::new();
    let mut weight_map = BTreeMap::new();
    for index in 0..SHARDS {
        let tensor = format!("w{index}");
        let file = format!("{index}.npz");
        dir.write(&file, shard(&tensor));
        weight_map.insert(tensor, file);
    }
    dir.write(
        "m.index.json",
        json!({"weight_map": weight_map}).to_string(),
    );

    let script =
        format!("ulimit -n {MAX_OPEN_FILES} && stdiff m.index.json m.index.json --threads 2");
    let output = dir.command("sh").args(["-c", &script]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
}
