//! Flipping a bit, and comparing the result with the original.

use std::fs;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use stdiff::{Checkpoint, Options, Report, Status};

/// How much of a tensor stdiff reads at a time.
pub const READ_BYTES: usize = 128 << 10;

pub fn fixture_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(path)
}

pub fn read_fixture(path: &str) -> Vec<u8> {
    fs::read(fixture_path(path)).unwrap()
}

/// Copies a folder, and returns the paths of the copies of its files.
pub fn copy_folder(from: &Path, to: &Path) -> Vec<PathBuf> {
    fs::create_dir_all(to).unwrap();
    let mut files = Vec::new();
    for entry in from.read_dir().unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            files.extend(copy_folder(&entry.path(), &copy));
        } else {
            fs::copy(entry.path(), &copy).unwrap();
            files.push(copy);
        }
    }
    files
}

/// Bits are counted from the lowest of the first byte.
pub fn flipped(bytes: &[u8], bit: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}

/// The first bit of some bytes, the last, and `count` more at random.
pub fn sample_bits(bytes: Range<usize>, count: usize, rng: &mut Rng) -> Vec<usize> {
    let all = bytes.start * 8..bytes.end * 8;
    let mut bits = vec![all.start, all.end - 1];
    for _ in 0..count {
        bits.push(rng.usize(all.clone()));
    }
    bits
}

/// Whether `bit` is the sign of a zero, among little-endian floats that are `width` bits wide.
pub fn is_sign_of_zero(floats: &[u8], width: usize, bit: usize) -> bool {
    let is_clear = |bit: usize| floats[bit / 8] & (1 << (bit % 8)) == 0;
    bit % width == width - 1 && (bit + 1 - width..bit).all(is_clear)
}

/// Where `part`, which borrows from `file`, lies in it.
pub fn range_in(file: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - file.as_ptr().addr();
    start..start + part.len()
}

pub fn compare(before: &Checkpoint, after: &Checkpoint) -> stdiff::Result<Report> {
    let mut options = Options::default();
    options.threads = Some(NonZeroUsize::MIN);
    stdiff::compare(before, after, &options)
}

/// A file that passes against a copy of itself, so that any failure is due to a flip.
pub struct Original {
    name: String,
    pub bytes: Vec<u8>,
    pub checkpoint: Checkpoint,
}

impl Original {
    pub fn new(name: &str, bytes: Vec<u8>) -> Self {
        let original = Self {
            name: name.to_owned(),
            checkpoint: Checkpoint::from_bytes(name, bytes.clone()).unwrap(),
            bytes,
        };
        let report = original.compare_with(original.bytes.clone()).unwrap();
        assert!(report.gate.passed, "{name} does not equal itself");
        original
    }

    pub fn fixture(name: &str) -> Self {
        Self::new(name, read_fixture(&format!("formats/{name}")))
    }

    pub fn compare_flipped(&self, bit: usize) -> stdiff::Result<Report> {
        self.compare_with(flipped(&self.bytes, bit))
    }

    /// Asserts that the flip fails the gate, and returns the names of the tensors that it changes.
    #[track_caller]
    pub fn assert_flip_fails(&self, bit: usize) -> Vec<String> {
        let report = self.compare_flipped(bit).unwrap();
        assert!(!report.gate.passed, "bit {bit} of {} passes", self.name);
        let tensors = report.diff.tensors.into_iter();
        let changed = tensors.filter(|tensor| tensor.status == Status::Changed);
        changed.map(|tensor| tensor.name).collect()
    }

    #[track_caller]
    pub fn assert_flip_passes(&self, bit: usize) {
        let report = self.compare_flipped(bit).unwrap();
        assert!(report.gate.passed, "bit {bit} of {} fails", self.name);
    }

    fn compare_with(&self, bytes: Vec<u8>) -> stdiff::Result<Report> {
        let after = Checkpoint::from_bytes(&self.name, bytes)?;
        compare(&self.checkpoint, &after)
    }
}
