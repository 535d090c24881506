//! The checkpoints that the manual's examples compare. Most have a flaw for stdiff to find.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use safetensors::Dtype;
use serde_json::json;

use crate::Result;
use crate::model::{Model, weight_name};
use crate::tensor::Tensor;

pub const BEFORE_FILE: &str = "before.safetensors";
pub const AFTER_FILE: &str = "after.safetensors";

const LAYERS: usize = 12;
const VOCABULARY: usize = 500;
const HIDDEN: usize = 64;

/// Each sample draws its own numbers, so that a change to one leaves the others as they are.
enum Seed {
    Base = 1,
    FlawedFineTune,
    FineTune,
    Adapter,
    Run,
}

impl Seed {
    fn rng(self) -> Rng {
        Rng::with_seed(self as u64)
    }
}

pub fn save_all(root: &Path) -> Result<()> {
    let folder = Folder { root };
    folder.write(BEFORE_FILE, base().to_safetensors()?)?;
    folder.write(AFTER_FILE, flawed_fine_tune().to_safetensors()?)?;

    folder.save("base", &base(), BASE_CONFIG)?;
    folder.save("tuned", &fine_tune(), TUNED_CONFIG)?;
    folder.write("stdiff.toml", FINE_TUNE_POLICY)?;

    folder.save("f16", &in_f16(), BASE_CONFIG)?;
    folder.save("draft", &port(&["mlp"]), BASE_CONFIG)?;
    folder.save("port", &port(&["mlp", "attn"]), BASE_CONFIG)?;
    folder.write("port.toml", PORT_POLICY)?;

    folder.save("int8", &quantized(), QUANTIZED_CONFIG)?;

    save_adapter_and_merge(&folder)?;
    save_shards(&folder)?;
    save_embedding_as_npy(&folder)?;
    save_run(&folder)
}

struct Folder<'a> {
    root: &'a Path,
}

impl Folder<'_> {
    fn save(&self, name: &str, model: &Model, config: &str) -> Result<()> {
        let weights = model.to_safetensors()?;
        self.write(&format!("{name}/model.safetensors"), weights)?;
        self.write(&format!("{name}/config.json"), config)
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.root))?;
        Ok(fs::write(path, contents)?)
    }
}

const BASE_CONFIG: &str = r#"{"hidden_size": 64, "eos_token_id": 0}"#;

pub fn base() -> Model {
    let rng = &mut Seed::Base.rng();
    let mut model = Model::default();
    for module in ["embed", "lm_head"] {
        let weight = Tensor::random(&[VOCABULARY, HIDDEN], rng);
        model.insert(format!("{module}.weight"), weight);
    }
    for layer in 0..LAYERS {
        let attention = Tensor::random(&[HIDDEN, HIDDEN], rng);
        let mlp = Tensor::random(&[4 * HIDDEN, HIDDEN], rng);
        let norm = Tensor::random(&[HIDDEN], rng);
        model.insert(weight_name(layer, "attn"), attention);
        model.insert(weight_name(layer, "mlp"), mlp);
        model.insert(weight_name(layer, "norm"), norm);
    }
    model
}

/// Attention moves more in later layers, and the MLPs move alike.
fn trained(rng: &mut Rng) -> Model {
    const ATTENTION_DRIFT_PER_LAYER: f32 = 0.01;
    const MLP_DRIFT: f32 = 0.03;

    let mut model = base();
    for layer in 0..LAYERS {
        let attention_drift = ATTENTION_DRIFT_PER_LAYER * (layer + 1) as f32;
        model.weight(layer, "attn").train(attention_drift, rng);
        model.weight(layer, "mlp").train(MLP_DRIFT, rng);
    }
    model
}

/// The head is replaced, and one value diverges.
pub fn flawed_fine_tune() -> Model {
    const DIVERGED_LAYER: usize = 7;
    const DIVERGED_ELEMENT: usize = 2 * HIDDEN + 2;

    let rng = &mut Seed::FlawedFineTune.rng();
    let mut model = trained(rng);
    model.tensors.remove("lm_head.weight");
    model.insert("classifier.weight", Tensor::random(&[2, HIDDEN], rng));
    model.weight(DIVERGED_LAYER, "mlp").values[DIVERGED_ELEMENT] = f32::NAN;
    model
}

const TUNED_CONFIG: &str = r#"{"hidden_size": 64, "eos_token_id": 499}"#;

const FINE_TUNE_POLICY: &str = r#"max-rel-l2 = "5%"

[[rule]]
match = ["lm_head.*", "*.norm.*"]
frozen = true

[[rule]]
match = "*.attn.*"
expect-changed = true
max-rel-l2 = "20%"
"#;

/// Of the embedding, only two chat tokens are trained.
fn fine_tune() -> Model {
    const CHAT_TOKENS: [usize; 2] = [498, 499];
    const TOKEN_DRIFT: f32 = 0.5;

    let rng = &mut Seed::FineTune.rng();
    let mut model = trained(rng);
    let embedding = model.tensor("embed.weight");
    for token in CHAT_TOKENS {
        embedding.train_row(token, TOKEN_DRIFT, rng);
    }
    model
}

fn in_f16() -> Model {
    let mut model = base();
    for tensor in model.tensors.values_mut() {
        tensor.dtype = Dtype::F16;
    }
    model
}

const PORT_POLICY: &str = r#"[[map]]
from = "layers.{n}.attn.weight"
rearrange = "out in -> in out"

[[map]]
from = "layers.{n}.mlp.weight"
rearrange = "out in -> in out"
"#;

/// For a runtime that keeps its matrices as `[in, out]`.
fn port(transposed_modules: &[&str]) -> Model {
    let mut model = base();
    for layer in 0..LAYERS {
        for module in transposed_modules {
            model.weight(layer, module).transpose();
        }
    }
    model
}

const QUANTIZED_CONFIG: &str = r#"{
  "hidden_size": 64,
  "eos_token_id": 0,
  "quantization_config": {
    "quant_method": "compressed-tensors",
    "format": "int-quantized",
    "config_groups": {
      "group_0": {
        "targets": ["Linear"],
        "weights": {"type": "int", "num_bits": 8, "strategy": "channel", "symmetric": true}
      }
    }
  }
}"#;

/// The MLPs are in 8 bits, but one of them uses only the range of 4.
fn quantized() -> Model {
    const COARSE_LAYER: usize = 4;
    const LARGEST_INT4: f32 = 7.0;
    const LARGEST_INT8: f32 = 127.0;

    let mut model = base();
    for layer in 0..LAYERS {
        let largest_code = match layer {
            COARSE_LAYER => LARGEST_INT4,
            _ => LARGEST_INT8,
        };
        let scale = model.weight(layer, "mlp").quantize(largest_code);
        model.insert(weight_name(layer, "mlp") + "_scale", scale);
    }
    model
}

/// A LoRA of the attention, and a merge of it that skips one layer.
fn save_adapter_and_merge(folder: &Folder) -> Result<()> {
    const RANK: usize = 4;
    const SKIPPED_LAYER: usize = 9;

    let rng = &mut Seed::Adapter.rng();
    let mut adapter = Model::default();
    let mut merged = base();
    for layer in 0..LAYERS {
        let down = Tensor::random(&[RANK, HIDDEN], rng);
        let up = Tensor::random(&[HIDDEN, RANK], rng);
        if layer != SKIPPED_LAYER {
            merged.weight(layer, "attn").add_product(&up, &down);
        }
        let module = format!("base_model.model.layers.{layer}.attn");
        adapter.insert(format!("{module}.lora_A.weight"), down);
        adapter.insert(format!("{module}.lora_B.weight"), up);
    }

    let config = format!(r#"{{"peft_type": "LORA", "r": {RANK}, "lora_alpha": {RANK}}}"#);
    let weights = adapter.to_safetensors()?;
    folder.write("adapter/adapter_config.json", config)?;
    folder.write("adapter/adapter_model.safetensors", weights)?;
    folder.save("merged", &merged, BASE_CONFIG)
}

/// The base in two shards, beside a file that is no part of the model.
fn save_shards(folder: &Folder) -> Result<()> {
    let mut first = base();
    let tensors = first.tensors.split_off("layers.5");
    let second = Model { tensors };

    let mut weight_map = BTreeMap::new();
    for (number, shard) in (1..).zip([first, second]) {
        let file = format!("model-{number:05}-of-00002.safetensors");
        folder.write(&format!("sharded/{file}"), shard.to_safetensors()?)?;
        for name in shard.tensors.into_keys() {
            weight_map.insert(name, file.clone());
        }
    }
    let index = json!({"weight_map": weight_map}).to_string();
    folder.write("sharded/model.safetensors.index.json", index)?;

    let optimizer = Model::default().to_safetensors()?;
    folder.write("sharded/optimizer.safetensors", optimizer)?;
    folder.write("sharded/config.json", BASE_CONFIG)
}

fn save_embedding_as_npy(folder: &Folder) -> Result<()> {
    const MAGIC_AND_VERSION: &[u8] = b"\x93NUMPY\x01\x00";

    let mut embedding = base().tensor("embed.weight").clone();
    embedding.dtype = Dtype::F32;
    let shape = format!("({VOCABULARY}, {HIDDEN})");
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n");

    let mut file = MAGIC_AND_VERSION.to_vec();
    file.extend(u16::try_from(header.len())?.to_le_bytes());
    file.extend(header.as_bytes());
    file.extend(embedding.bytes());
    folder.write("embed.npy", file)
}

/// A training run in which one MLP jumps at one step.
fn save_run(folder: &Folder) -> Result<()> {
    const STEPS: [usize; 5] = [100, 200, 300, 400, 500];
    const DRIFT_PER_STEP: f32 = 0.01;
    const SPIKE_STEP: usize = 400;
    const SPIKE_LAYER: usize = 6;
    const SPIKE_DRIFT: f32 = 0.4;

    let rng = &mut Seed::Run.rng();
    let mut model = base();
    for step in STEPS {
        for tensor in model.tensors.values_mut() {
            tensor.train(DRIFT_PER_STEP, rng);
        }
        if step == SPIKE_STEP {
            model.weight(SPIKE_LAYER, "mlp").train(SPIKE_DRIFT, rng);
        }
        folder.save(&format!("run/checkpoint-{step}"), &model, BASE_CONFIG)?;
    }
    Ok(())
}
