//! `--lora`, where one side is a GGUF that stores its norms plus one.

use super::file::Gguf;
use crate::support::{Model, Tensor, TestDir};

const NORM: &str = "model.norm.weight";
const QUERY: &str = "model.layers.0.self_attn.q_proj";

/// Writes a model with this norm as NAME.safetensors and as NAME.gguf.
fn save_in_both_formats(dir: &TestDir, name: &str, norm: &Tensor) {
    let query = Tensor::random(0, &[2, 2]);
    let converted = Gguf::of("gemma2")
        .with("output_norm.weight", &norm.map(|value| value + 1.0))
        .with("blk.0.attn_q.weight", &query);
    dir.write(&format!("{name}.gguf"), converted.to_bytes());
    let model = Model::new()
        .with(NORM, norm.clone())
        .with(&format!("{QUERY}.weight"), query);
    dir.save(&format!("{name}.safetensors"), &model);
}

/// A base, its merge, and an adapter whose one effect is a slightly different norm.
fn base_and_merge() -> TestDir {
    let base = Tensor::floats(&[0.5, -0.25, 0.125, 0.75]);
    let trained = base.map(|value| value + 1.0 / 64.0);
    let dir = TestDir::new();
    save_in_both_formats(&dir, "base", &base);
    save_in_both_formats(&dir, "merged", &trained);

    let zeros = Tensor::floats(&[0.0; 4]).reshape(&[2, 2]);
    let adapter = Model::new()
        .with(NORM, trained)
        .with(&format!("{QUERY}.lora_A.weight"), zeros.clone())
        .with(&format!("{QUERY}.lora_B.weight"), zeros)
        .renamed(|name| format!("base_model.model.{name}"));
    dir.save("adapter/adapter_model.safetensors", &adapter);
    let config = r#"{"peft_type": "LORA", "r": 2, "lora_alpha": 2, "modules_to_save": ["norm"]}"#;
    dir.write("adapter/adapter_config.json", config);
    dir
}

const GATE: &str = "--lora adapter --applied-within 0.05 --max-rel-l2 0.1";

#[test]
fn a_saved_norm_that_the_gguf_skipped_fails() {
    let dir = base_and_merge();

    dir.run(&format!("base.safetensors merged.gguf {GATE}"))
        .assert_success();
    let report = dir.json(&format!("base.safetensors base.gguf {GATE}"));
    assert_eq!(report.violations(), ["output_norm.weight applied-within"]);
}

#[test]
fn the_base_may_be_the_gguf() {
    let dir = base_and_merge();

    dir.run(&format!("base.gguf merged.safetensors {GATE}"))
        .assert_success();
    let report = dir.json(&format!("base.gguf base.safetensors {GATE}"));
    assert_eq!(report.violations(), [format!("{NORM} applied-within")]);
}
