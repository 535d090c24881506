//! Block types are decoded as ggml decodes them.

use super::file::{Gguf, Value};
use crate::support::{Model, Tensor, TestDir, assert_contains};

const Q8_1: u32 = 9;
const Q8_K: u32 = 15;
const NVFP4: u32 = 40;
const Q2_0: u32 = 42;
const HALF_AS_F16: [u8; 2] = [0x00, 0x38];

/// `a` is `expected`, under the name `w.weight`, and `b` is the GGUF.
fn dir_with(expected: Tensor, file: &Gguf) -> TestDir {
    let dir = TestDir::new();
    dir.save("a", &Model::new().with("w.weight", expected));
    dir.write("b", file.to_bytes());
    dir
}

#[track_caller]
fn assert_block_decodes(type_id: u32, block: &[u8], values: &[f32]) {
    let file = Gguf::of("test").with_blocks("w.weight", type_id, &[values.len()], block);

    dir_with(Tensor::floats(values), &file)
        .run("a b --allow retyped")
        .assert_success();
}

#[test]
fn real_blocks_equal_what_ggml_decodes_from_them() {
    TestDir::in_fixtures("gguf")
        .run("blocks.safetensors blocks.gguf --allow retyped --max-rel-l2 1e-7")
        .assert_success();
}

#[test]
fn q8_1_and_q8_k_are_their_scale_times_their_quants() {
    let quants: Vec<u8> = (0..=u8::MAX).rev().collect();
    let values: Vec<f32> = quants
        .iter()
        .map(|&quant| f32::from(quant as i8) / 2.0)
        .collect();

    // The zeros stand for the sums of the quants.
    let q8_1 = [&HALF_AS_F16, &[0; 2], &quants[..32]].concat();
    assert_block_decodes(Q8_1, &q8_1, &values[..32]);
    let q8_k = [&0.5_f32.to_le_bytes(), &quants[..], &[0; 32]].concat();
    assert_block_decodes(Q8_K, &q8_k, &values);
}

#[test]
fn q2_0_is_its_scale_times_each_code_less_one() {
    let block = [&HALF_AS_F16[..], &[0b11_10_01_00; 16]].concat();

    assert_block_decodes(Q2_0, &block, &[-0.5, 0.0, 0.5, 1.0].repeat(16));
}

/// A weight whose blocks decode to ones: they have four scales of 1, and then codes of 1.
fn nvfp4_ones(shape: &[usize]) -> Gguf {
    let block = [&[0x38; 4][..], &[0x22; 32]].concat();
    let count: usize = shape.iter().product();
    Gguf::of("test").with_blocks("w.weight", NVFP4, shape, &block.repeat(count / 64))
}

#[test]
fn each_nvfp4_expert_is_multiplied_by_its_own_scale() {
    let shape = [2, 1, 64];
    let file = nvfp4_ones(&shape).with("w.scale", &Tensor::floats(&[0.25, 3.0]));
    let expected = Tensor::floats(&[[0.25; 64], [3.0; 64]].concat()).reshape(&shape);
    let dir = dir_with(expected, &file);

    dir.run("a b --allow retyped").assert_success();
    assert_eq!(dir.json("b b --raw").counts(), "2 unchanged");
}

#[test]
fn a_check_on_a_scale_alone_is_refused() {
    let file = nvfp4_ones(&[64]).with("w.scale", &Tensor::floats(&[0.25]));
    let dir = dir_with(Tensor::floats(&[0.25; 64]), &file);

    dir.run("b b --frozen {w.scale,other}")
        .assert_refused(&["w.scale", "w.weight"]);
}

#[test]
fn an_nvfp4_scale_may_lie_in_another_part() {
    let parts = [
        nvfp4_ones(&[64]),
        Gguf::default().with("w.scale", &Tensor::floats(&[0.25])),
    ];
    let dir = dir_with(Tensor::floats(&[0.25; 64]), &parts[0]);
    for (index, part) in (0..).zip(parts) {
        let part = part
            .with_key("split.no", Value::U16(index))
            .with_key("split.count", Value::U16(2))
            .with_key("split.tensors.count", Value::I32(2));
        dir.write(
            &format!("c/m-0000{}-of-00002.gguf", index + 1),
            part.to_bytes(),
        );
    }

    dir.run("a c --allow retyped").assert_success();
}

#[test]
fn an_nvfp4_weight_whose_scale_does_not_fit_is_not_compared() {
    let file = nvfp4_ones(&[64]).with("w.scale", &Tensor::floats(&[1.0, 1.0]));

    let report = dir_with(Tensor::floats(&[1.0; 64]), &file).json("a b");

    assert_contains(&report.tensor("w.weight")["reason"].to_string(), "w.scale");
}

/// `a` has a weight of ones, and `b` has it with a scale of 2.
fn ones_with_scale(module: &str) -> TestDir {
    let ones = Tensor::floats(&[1.0; 4]);
    let weight = format!("{module}.weight");
    let file = Gguf::of("test")
        .with(&weight, &ones)
        .with(&format!("{module}.scale"), &Tensor::floats(&[2.0]));
    let dir = TestDir::new();
    dir.save("a", &Model::new().with(&weight, ones));
    dir.write("b", file.to_bytes());
    dir
}

#[test]
fn a_projection_of_any_type_is_multiplied_by_its_scale() {
    let report = ones_with_scale("blk.0.ffn_up").json("a b --allow added,retyped");

    assert_eq!(report.violations(), ["blk.0.ffn_up.weight changed"]);
    assert_eq!(
        report.tensor("blk.0.ffn_up.weight")["delta"]["max_abs"],
        1.0
    );
}

#[test]
fn any_other_weight_with_a_scale_is_compared_by_its_bytes_alone() {
    let dir = ones_with_scale("output");

    let report = dir.json("a b --allow added,retyped");

    assert_eq!(report.violations(), ["output.weight not-compared"]);
    dir.run("b b").assert_success();
}

#[test]
fn an_unknown_type_is_compared_by_its_bytes_alone() {
    let unknown = |byte: u8| Gguf::of("test").with_blocks("w.weight", 999, &[2], &[byte; 8]);
    let dir = dir_with(Tensor::floats(&[0.0; 2]), &unknown(0));
    dir.write("c", unknown(1).to_bytes());

    dir.run("b b").assert_success();
    dir.run("b c --atol 9").assert_gate_failed();
    let report = dir.json("a b --allow retyped");
    assert_eq!(report.violations(), ["w.weight not-compared"]);
}
