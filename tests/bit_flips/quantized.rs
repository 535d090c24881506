//! Every part of every quantized fixture: codes, scales, zero points, tables and indices.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use stdiff::Checkpoint;
use tempfile::TempDir;

use crate::flip::{compare, fixture_path, flipped, is_sign_of_zero, range_in, sample_bits};

const WEIGHTS_FILE: &str = "model.safetensors";
const NF4_STATE: &str = "proj.weight.quant_state.bitsandbytes__nf4";
const WORD_BITS: usize = 32;
/// Besides the first bit and the last.
const FLIPS_PER_PART: usize = 2;
/// Some `absmax` is over 2^-5 in each fixture, so any higher bit of a zero survives the product.
const UNDERFLOWING_BITS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Failed,
    Refused,
}

/// Which bits of a part carry no value.
enum Slack {
    None,
    /// The signs of the zeros among floats of this many bits.
    SignsOfZero {
        width: usize,
    },
    /// The low half of the last byte, after an odd number of 4-bit codes.
    LastNibble,
    /// What is left of each row of words after `used` bits.
    EndsOfRows {
        words: usize,
        used: usize,
    },
    /// What is left of each column of words after `used` bits.
    EndsOfColumns {
        columns: usize,
        used: usize,
    },
    /// What fills up the tiles of a grid of one-byte scales. It is zero, and no scale is.
    TilePadding,
    /// The entries that no code selects, and the bits that the scale's rounding loses.
    NestedTable(NestedScales),
}

impl Slack {
    fn of(case: &str, name: &str, tensors: &SafeTensors) -> Self {
        let part = tensors.tensor(name).unwrap();
        let (_, ending) = name.rsplit_once('.').unwrap();
        // The router of mlx-mxfp4 has integer codes.
        let is_codes = !name.starts_with("router.")
            && (matches!(ending, "weight" | "weight_packed") || ending.ends_with("_blocks"));
        match (case, ending) {
            ("bnb-nf4-odd", "weight") => Self::LastNibble,
            ("bnb-nf4-bf16-storage", "weight") => Self::None,
            // These weights have 20 rows, and that of 3 bits has 72 columns.
            ("ct-pack3-asym", "weight_packed") => Self::EndsOfRows {
                words: part.shape()[1],
                used: 72 * 3,
            },
            ("ct-pack3-asym", "weight_zero_point") => Self::EndsOfColumns {
                columns: part.shape()[1],
                used: 20 * 3,
            },
            ("ct-pack4-asym", "weight_zero_point") => Self::EndsOfColumns {
                columns: part.shape()[1],
                used: 20 * 4,
            },
            ("comfy-nvfp4" | "comfy-mxfp8", "weight_scale") => Self::TilePadding,
            (_, "nested_quant_map") => Self::NestedTable(NestedScales::of(tensors)),
            _ if is_codes && case.contains("fp4") => Self::SignsOfZero { width: 4 },
            _ if is_codes && case.contains("mxfp8") => Self::SignsOfZero { width: 8 },
            _ => Self::of_dtype(part.dtype()),
        }
    }

    fn of_dtype(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F8_E4M3 | Dtype::F8_E5M2 | Dtype::F16 | Dtype::BF16 | Dtype::F32 => {
                Self::SignsOfZero {
                    width: dtype.bitsize(),
                }
            }
            _ => Self::None,
        }
    }

    fn contains(&self, data: &[u8], bit: usize) -> bool {
        let word = bit / WORD_BITS;
        match self {
            Self::None => false,
            Self::SignsOfZero { width } => is_sign_of_zero(data, *width, bit),
            Self::LastNibble => bit / 8 == data.len() - 1 && bit % 8 < 4,
            Self::EndsOfRows { words, used } => bit % (words * WORD_BITS) >= *used,
            Self::EndsOfColumns { columns, used } => {
                word / columns * WORD_BITS + bit % WORD_BITS >= *used
            }
            Self::TilePadding => data[bit / 8] == 0,
            Self::NestedTable(scales) => {
                !scales.codes.contains(&(word as u8))
                    || scales.scale(data, word) == scales.scale(&flipped(data, bit), word)
            }
        }
    }
}

/// What turns the table of bitsandbytes' double quantization into scales. The fixture has one block.
struct NestedScales {
    codes: Vec<u8>,
    absmax: f32,
    offset: f32,
}

impl NestedScales {
    fn of(tensors: &SafeTensors) -> Self {
        let part = |name: &str| tensors.tensor(name).unwrap().data();
        let state: Value = serde_json::from_slice(part(NF4_STATE)).unwrap();
        Self {
            codes: part("proj.weight.absmax").to_vec(),
            absmax: float_at(part("proj.weight.nested_absmax"), 0),
            offset: state["nested_offset"].as_f64().unwrap() as f32,
        }
    }

    fn scale(&self, table: &[u8], code: usize) -> f32 {
        float_at(table, code) * self.absmax + self.offset
    }
}

fn float_at(floats: &[u8], index: usize) -> f32 {
    let (floats, _) = floats.as_chunks();
    f32::from_le_bytes(floats[index])
}

/// Whether the flip turns a table's zero into a float so small that scaling may round it back.
fn may_underflow(table: &[u8], bit: usize) -> bool {
    float_at(table, bit / WORD_BITS) == 0.0 && bit % WORD_BITS < UNDERFLOWING_BITS
}

/// A fixture, and a folder for its altered copies.
struct Case {
    name: String,
    file: Vec<u8>,
    checkpoint: Checkpoint,
    copy: TempDir,
}

impl Case {
    fn open(name: &str) -> Self {
        let folder = fixture_path("quantized").join(name);
        let copy = TempDir::new().unwrap();
        for entry in folder.read_dir().unwrap() {
            let file = entry.unwrap().file_name();
            fs::copy(folder.join(&file), copy.path().join(&file)).unwrap();
        }
        let case = Self {
            name: name.to_owned(),
            file: fs::read(folder.join(WEIGHTS_FILE)).unwrap(),
            checkpoint: Checkpoint::open(&folder).unwrap(),
            copy,
        };
        assert_eq!(case.compare_with(&case.file), Outcome::Passed, "{name}");
        case
    }

    fn compare_with(&self, file: &[u8]) -> Outcome {
        fs::write(self.copy.path().join(WEIGHTS_FILE), file).unwrap();
        let after = Checkpoint::open(self.copy.path());
        match after.and_then(|after| compare(&self.checkpoint, &after)) {
            Ok(report) if report.gate.passed => Outcome::Passed,
            Ok(_) => Outcome::Failed,
            Err(_) => Outcome::Refused,
        }
    }

    fn flip(&self, part: &TensorView, bit: usize) -> Outcome {
        let start = range_in(&self.file, part.data()).start;
        self.compare_with(&flipped(&self.file, start * 8 + bit))
    }

    /// Flips bits in one part of each kind.
    fn check_parts(&self, rng: &mut Rng) {
        let tensors = SafeTensors::deserialize(&self.file).unwrap();
        let mut names = tensors.names();
        names.sort_unstable();
        rng.shuffle(&mut names);
        let mut kinds = BTreeSet::new();
        for name in names {
            let (_, ending) = name.rsplit_once('.').unwrap();
            let dtype = tensors.tensor(name).unwrap().dtype();
            // The state is JSON, of which most is no number. It has a test of its own.
            let is_state = name.contains(".quant_state.");
            let is_empty_marker = ending == "scaled_fp8";
            if !is_state && !is_empty_marker && kinds.insert(format!("{ending} {dtype}")) {
                self.check_part(name, &tensors, rng);
            }
        }
    }

    fn check_part(&self, name: &str, tensors: &SafeTensors, rng: &mut Rng) {
        let part = tensors.tensor(name).unwrap();
        let data = part.data();
        let slack = Slack::of(&self.name, name, tensors);
        let layout_endings = [".g_idx", ".weight_shape", ".weight_format", ".comfy_quant"];
        let is_layout = layout_endings.iter().any(|ending| name.ends_with(ending));

        let mut bits = sample_bits(0..data.len(), FLIPS_PER_PART, rng);
        // Chance alone would seldom hit the slack.
        bits.extend((0..data.len() * 8).find(|&bit| slack.contains(data, bit)));
        for bit in bits {
            if name.ends_with(".quant_map") && may_underflow(data, bit) {
                continue;
            }
            let outcome = self.flip(&part, bit);

            let is_right = match outcome {
                Outcome::Passed => slack.contains(data, bit),
                Outcome::Failed => !slack.contains(data, bit),
                Outcome::Refused => is_layout,
            };
            assert!(
                is_right,
                "{outcome:?}: bit {bit} of {name} in {}",
                self.name
            );
        }
    }
}

#[test]
fn a_flip_in_any_part_of_any_scheme_fails_unless_the_bit_is_slack() {
    let mut cases = 0;
    for entry in fixture_path("quantized").read_dir().unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_dir() {
            let case = Case::open(entry.file_name().to_str().unwrap());
            case.check_parts(&mut Rng::with_seed(0));
            cases += 1;
        }
    }
    assert!(cases > 40, "fixtures are missing");
}

#[test]
fn a_flip_in_the_offset_of_a_double_quantization_fails() {
    const KEY: &str = "\"nested_offset\": 0.";
    let case = Case::open("bnb-nf4-double");
    let tensors = SafeTensors::deserialize(&case.file).unwrap();
    let state = tensors.tensor(NF4_STATE).unwrap();
    let decimals = str::from_utf8(state.data()).unwrap().find(KEY).unwrap() + KEY.len();

    // The offset is an `f32`, which holds about seven of them.
    for digit in decimals..decimals + 7 {
        assert_eq!(case.flip(&state, digit * 8), Outcome::Failed);
    }
}

#[test]
fn the_last_bit_of_a_nested_table_counts_where_it_moves_the_scale() {
    let case = Case::open("bnb-nf4-double");
    let tensors = SafeTensors::deserialize(&case.file).unwrap();
    let table = tensors.tensor("proj.weight.nested_quant_map").unwrap();
    let scales = NestedScales::of(&tensors);
    let codes = scales.codes.clone();
    let slack = Slack::NestedTable(scales);
    for code in codes {
        let bit = usize::from(code) * WORD_BITS;

        let passed = case.flip(&table, bit) == Outcome::Passed;

        assert_eq!(passed, slack.contains(table.data(), bit), "entry {code}");
    }
}
