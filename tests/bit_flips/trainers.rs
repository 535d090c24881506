//! The folders of distributed trainers. Here no layout is worked out: no two elements of the model are
//! equal, so a value's bytes tell where it is stored.

use std::fs;

use fastrand::Rng;
use stdiff::Checkpoint;

use crate::flip::{compare, copy_folder, fixture_path, flipped};

/// The model's floats are 1.5, 2.5 and so on; see scripts/fixtures/trainers.py.
const FLOATS: usize = 86;
/// How many of them are flipped in each case, in every file that has them.
const SAMPLE: usize = 12;

fn offsets_of(file: &[u8], value: f32) -> Vec<usize> {
    let words = file.windows(size_of::<f32>()).enumerate();
    let matches = words.filter(|(_, word)| *word == value.to_le_bytes());
    matches.map(|(offset, _)| offset).collect()
}

#[test]
fn a_flip_in_any_shard_or_replica_fails() {
    let rng = &mut Rng::with_seed(0);
    for case in [
        "dcp-rows",
        "dcp-mesh",
        "dcp-no-collectives",
        "dcp-safetensors",
        "dcp-training",
        "ranks-mesh",
        "ranks-replicas",
        "ranks-sharded-tensor",
        "zero3",
    ] {
        let original = fixture_path(&format!("trainers/{case}"));
        let before = Checkpoint::open(&original).unwrap();
        let copy = tempfile::tempdir().unwrap();
        let files = copy_folder(&original, copy.path());
        let passes = || {
            let after = Checkpoint::open(copy.path()).unwrap();
            compare(&before, &after).unwrap().gate.passed
        };
        assert!(passes(), "{case}");

        for number in rng.choose_multiple(1..=FLOATS, SAMPLE) {
            let value = number as f32 + 0.5;
            let mut copies = 0;
            for file in &files {
                let bytes = fs::read(file).unwrap();
                for offset in offsets_of(&bytes, value) {
                    let bit = offset * 8 + rng.usize(..32);
                    fs::write(file, flipped(&bytes, bit)).unwrap();
                    assert!(!passes(), "bit {bit} of {} passes", file.display());
                    fs::write(file, &bytes).unwrap();
                    copies += 1;
                }
            }
            assert!(copies > 0, "{case} lacks {value}");
        }
    }
}
