//! GGUF's block types, from the real blocks in the two blocks.gguf.

use anamnesis::{F32Out, GgufType};
use fastrand::Rng;

use crate::flip::{Original, READ_BYTES, is_sign_of_zero, read_fixture, sample_bits};

/// The common types, with their ids in ggml. formats/blocks.gguf has a tensor of each name.
const TYPES: [BlockType; 13] = [
    block_type("Q4_0", 2),
    block_type("Q4_1", 3),
    block_type("Q5_0", 6),
    block_type("Q5_1", 7),
    block_type("Q8_0", 8),
    block_type("Q2_K", 10),
    block_type("Q3_K", 11),
    block_type("Q4_K", 12),
    block_type("Q5_K", 13),
    block_type("Q6_K", 14),
    block_type("IQ4_NL", 20),
    block_type("IQ4_XS", 23),
    block_type("MXFP4", 39),
];
/// The types in gguf/blocks.gguf. Several of these have more than one way to write a value.
const RARER_TYPES: [RarerType; 11] = [
    rarer_type("IQ2_XXS", 16, GgufType::IQ2_XXS),
    rarer_type("IQ2_XS", 17, GgufType::IQ2_XS),
    rarer_type("IQ3_XXS", 18, GgufType::IQ3_XXS),
    rarer_type("IQ1_S", 19, GgufType::IQ1_S),
    rarer_type("IQ3_S", 21, GgufType::IQ3_S),
    rarer_type("IQ2_S", 22, GgufType::IQ2_S),
    rarer_type("IQ1_M", 29, GgufType::IQ1_M),
    rarer_type("TQ1_0", 34, GgufType::TQ1_0),
    rarer_type("TQ2_0", 35, GgufType::TQ2_0),
    rarer_type("NVFP4", 40, GgufType::NVFP4),
    rarer_type("Q1_0", 41, GgufType::Q1_0),
];
const ELEMENTS_IN_FIXTURE: usize = 512;
/// An MXFP4 block is a byte of scale, and then 32 floats of 4 bits.
const MXFP4_BLOCK_BYTES: usize = 17;
/// The default of `general.alignment`.
const ALIGNMENT: usize = 32;
const FLIPS_PER_TYPE: usize = 60;

struct BlockType {
    name: &'static str,
    id: u32,
}

const fn block_type(name: &'static str, id: u32) -> BlockType {
    BlockType { name, id }
}

struct RarerType {
    block_type: BlockType,
    gguf_type: GgufType,
}

const fn rarer_type(name: &'static str, id: u32, gguf_type: GgufType) -> RarerType {
    RarerType {
        block_type: block_type(name, id),
        gguf_type,
    }
}

/// A file whose one tensor is some copies of the fixture's blocks.
struct Blocks {
    name: &'static str,
    original: Original,
    data_start: usize,
}

impl Blocks {
    fn new(fixture: &Original, block_type: &BlockType, copies: usize) -> Self {
        let tensor = fixture.checkpoint.catalog().get(block_type.name).unwrap();
        let storage = tensor.storage().unwrap();
        let blocks = &fixture.bytes[storage.offset as usize..][..storage.length as usize];

        let mut file = b"GGUF".to_vec();
        file.extend(3_u32.to_le_bytes()); // The version.
        file.extend(1_u64.to_le_bytes()); // Tensors.
        file.extend(0_u64.to_le_bytes()); // Metadata keys.
        file.extend(1_u64.to_le_bytes()); // The length of the name.
        file.push(b'w');
        file.extend(1_u32.to_le_bytes()); // The rank.
        file.extend(((ELEMENTS_IN_FIXTURE * copies) as u64).to_le_bytes());
        file.extend(block_type.id.to_le_bytes());
        file.extend(0_u64.to_le_bytes()); // The offset.
        let data_start = file.len().next_multiple_of(ALIGNMENT);
        file.resize(data_start, 0);
        file.extend(blocks.repeat(copies));
        Self {
            name: block_type.name,
            original: Original::new(block_type.name, file),
            data_start,
        }
    }

    fn data(&self) -> &[u8] {
        &self.original.bytes[self.data_start..]
    }

    /// No scale in the fixture is zero, so the only bits without a value are MXFP4's signs of zero.
    fn carries_value(&self, bit: usize) -> bool {
        let is_mxfp4_code = self.name == "MXFP4" && !(bit / 8).is_multiple_of(MXFP4_BLOCK_BYTES);
        !(is_mxfp4_code && is_sign_of_zero(self.data(), 4, bit))
    }

    /// Whether the flip changes a value, as the decoder's crate reads the blocks all at once.
    fn changes_a_value(&self, gguf_type: GgufType, bit: usize) -> bool {
        let decode = |blocks: &[u8]| {
            let mut values = Vec::new();
            let append = |bytes: &[u8]| {
                values.extend(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes));
                Ok(())
            };
            anamnesis::dequantize_gguf_blocks::<F32Out, _>(
                blocks,
                gguf_type,
                ELEMENTS_IN_FIXTURE,
                append,
            )
            .unwrap();
            values
        };
        let mut flipped = self.data().to_vec();
        flipped[bit / 8] ^= 1 << (bit % 8);
        decode(self.data()) != decode(&flipped)
    }

    fn check_flips(&self, count: usize, rng: &mut Rng) {
        for bit in sample_bits(0..self.data().len(), count, rng) {
            let in_file = self.data_start * 8 + bit;
            if self.carries_value(bit) {
                assert_eq!(self.original.assert_flip_fails(in_file), ["w"]);
            } else {
                self.original.assert_flip_passes(in_file);
            }
        }
    }
}

#[test]
fn a_flip_in_a_block_of_any_type_fails() {
    let mut rng = Rng::with_seed(0);
    let fixture = Original::fixture("blocks.gguf");
    for block_type in &TYPES {
        Blocks::new(&fixture, block_type, 1).check_flips(FLIPS_PER_TYPE, &mut rng);
    }
}

#[test]
fn a_flip_in_blocks_that_decode_to_more_than_one_read_fails() {
    let mut rng = Rng::with_seed(0);
    let fixture = Original::fixture("blocks.gguf");
    let copies = READ_BYTES / (ELEMENTS_IN_FIXTURE * size_of::<f32>()) + 3;
    for block_type in &TYPES {
        Blocks::new(&fixture, block_type, copies).check_flips(1, &mut rng);
    }
}

#[test]
fn a_flip_in_a_rarer_type_fails_if_it_changes_a_value() {
    let mut rng = Rng::with_seed(0);
    let fixture = Original::new("blocks.gguf", read_fixture("gguf/blocks.gguf"));
    for RarerType {
        block_type,
        gguf_type,
    } in &RARER_TYPES
    {
        let blocks = Blocks::new(&fixture, block_type, 1);
        for bit in sample_bits(0..blocks.data().len(), FLIPS_PER_TYPE, &mut rng) {
            let in_file = blocks.data_start * 8 + bit;
            if blocks.changes_a_value(*gguf_type, bit) {
                blocks.original.assert_flip_fails(in_file);
            } else {
                blocks.original.assert_flip_passes(in_file);
            }
        }
    }
}

#[test]
fn a_flip_in_a_type_that_is_not_decoded_fails() {
    let fixture = Original::fixture("blocks.gguf");
    let unknown = Blocks::new(&fixture, &block_type("Q8_0", 999), 1);
    unknown.check_flips(4, &mut Rng::with_seed(0));
}
