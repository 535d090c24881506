//! A damaged file cannot pass for whole, make stdiff panic, or make it trust an absurd size.

use stdiff::{Checkpoint, ErrorKind, Options, Report};

use crate::support::{TestDir, offset_of, read_fixture};

#[test]
fn data_after_the_end_is_malformed() {
    for name in ["legacy.bin", "llama.gguf", "one.npy"] {
        let file = read_fixture(&format!("formats/{name}"));
        let dir = TestDir::new();
        dir.write("a", &file);
        dir.write("b", file.repeat(2));

        assert_eq!(dir.json("a b").violations(), ["- malformed"], "{name}");
    }
}

#[test]
fn no_prefix_of_a_file_is_taken_for_the_whole() {
    /// A shorter prefix may not show which format it is.
    const SHORTEST_PREFIX: usize = 16;
    /// GGUF ends in padding, which holds no data.
    const GGUF_PADDING: usize = 32;

    for name in [
        "zip.bin",
        "legacy.bin",
        "stored.npz",
        "one.npy",
        "blocks.gguf",
        "zip.safetensors",
    ] {
        let file = read_fixture(&format!("formats/{name}"));
        for size in (SHORTEST_PREFIX..file.len() - GGUF_PADDING).step_by(13) {
            let Err(error) = Checkpoint::from_bytes(name, file[..size].to_vec()) else {
                panic!("{size} bytes of {name} were taken for a checkpoint");
            };
            assert_eq!(error.kind(), ErrorKind::Truncated, "{size} bytes of {name}");
        }
    }
}

#[test]
fn a_file_with_one_wrong_byte_is_refused_or_read_without_a_panic() {
    const TRIALS: usize = 150;
    /// The damage stays this near the start, where the headers are.
    const MAX_OFFSET: usize = 3000;

    let mut rng = fastrand::Rng::with_seed(0);
    for name in [
        "zip.bin",
        "deflated.bin",
        "legacy.bin",
        "module.pt",
        "compressed.npz",
        "one.npy",
        "blocks.gguf",
    ] {
        let file = read_fixture(&format!("formats/{name}"));
        let mut refusals = 0;
        for _ in 0..TRIALS {
            let mut damaged = file.clone();
            let offset = rng.usize(..file.len().min(MAX_OFFSET));
            damaged[offset] = rng.u8(..);
            if compare_with_itself(name, damaged).is_err() {
                refusals += 1;
            }
        }
        assert!(refusals > 0, "no damage to {name} was noticed");
    }
}

fn compare_with_itself(name: &str, file: Vec<u8>) -> stdiff::Result<Report> {
    let checkpoint = Checkpoint::from_bytes(name, file)?;
    stdiff::compare(&checkpoint, &checkpoint, &Options::default())
}

#[test]
fn a_gguf_tensor_count_past_the_file_is_refused() {
    let mut header = b"GGUF".to_vec();
    header.extend(3u32.to_le_bytes()); // The version.
    header.extend(u64::MAX.to_le_bytes()); // The number of tensors.
    header.extend(0u64.to_le_bytes()); // The number of metadata entries.
    let dir = TestDir::new();
    dir.write("counts", header);

    dir.run("inspect counts").assert_refused(&["truncated"]);
}

#[test]
fn a_big_endian_gguf_is_refused() {
    let dir = TestDir::new();
    dir.write("swapped", b"GGUF\0\0\0\x03");

    dir.run("inspect swapped").assert_refused(&["big-endian"]);
}

#[test]
fn an_archive_member_that_claims_gigabytes_is_refused() {
    /// The signature of an entry in a ZIP archive's central directory.
    const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";
    /// Where in that entry the member's uncompressed size is.
    const SIZE_FIELD: usize = 24;

    let mut archive = read_fixture("formats/compressed.npz");
    let offset = offset_of(&archive, DIRECTORY_ENTRY) + SIZE_FIELD;
    let three_gib = (3u32 << 30).to_le_bytes();
    archive[offset..][..three_gib.len()].copy_from_slice(&three_gib);
    let dir = TestDir::new();
    dir.write("bomb", archive);

    dir.run("inspect bomb").assert_refused(&["inflates"]);
}
