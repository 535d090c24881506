//! Makes a small model and a flawed fine-tune of it, and compares them.
//!
//! ```sh
//! cargo run --example demo [FOLDER]
//! ```
//!
//! Given a folder, it also saves the two there, for trying the command line. Only `main` uses
//! stdiff; the rest makes the models. The README shows the output, and a test keeps the two equal.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::{env, fs, io};

use fastrand::Rng;
use half::bf16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError};
use stdiff::{Checkpoint, Format, Options, Style};

const BASE_FILE: &str = "base.safetensors";
const TUNED_FILE: &str = "tuned.safetensors";

const LAYERS: usize = 12;
const VOCABULARY: usize = 500;
const HIDDEN: usize = 64;

fn main() -> Result<(), Box<dyn Error>> {
    let mut rng = Rng::with_seed(1);
    let base = base_model(&mut rng);
    let tuned = flawed_fine_tune(&base, &mut rng);
    let base_bytes = to_safetensors(&base)?;
    let tuned_bytes = to_safetensors(&tuned)?;

    if let Some(folder) = env::args_os().nth(1) {
        let folder = Path::new(&folder);
        fs::write(folder.join(BASE_FILE), &base_bytes)?;
        fs::write(folder.join(TUNED_FILE), &tuned_bytes)?;
    }

    // For a checkpoint on disk, call `Checkpoint::open(path)`.
    let before = Checkpoint::from_bytes(BASE_FILE, base_bytes)?;
    let after = Checkpoint::from_bytes(TUNED_FILE, tuned_bytes)?;
    let report = stdiff::compare(&before, &after, &Options::default())?;

    let mut style = Style::default();
    style.width = 100;
    report.write(Format::Text, &style, io::stdout())?;
    Ok(())
}

type Model = BTreeMap<String, Tensor>;

fn base_model(rng: &mut Rng) -> Model {
    let mut model = Model::new();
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

/// The head is replaced, attention moves more in later layers, and one value diverges.
fn flawed_fine_tune(base: &Model, rng: &mut Rng) -> Model {
    let mut model = base.clone();
    model.remove("lm_head.weight");
    let classifier = Tensor::random(&[2, HIDDEN], rng);
    model.insert("classifier.weight".to_owned(), classifier);

    for layer in 0..LAYERS {
        let attention_drift = 0.01 * (layer + 1) as f32;
        weight_mut(&mut model, layer, "attn").train(attention_drift, rng);
        weight_mut(&mut model, layer, "mlp").train(0.03, rng);
    }

    let diverged = weight_mut(&mut model, 7, "mlp");
    diverged.values[2 * HIDDEN + 2] = f32::NAN;
    model
}

fn weight_name(layer: usize, module: &str) -> String {
    format!("layers.{layer}.{module}.weight")
}

fn weight_mut<'a>(model: &'a mut Model, layer: usize, module: &str) -> &'a mut Tensor {
    let name = weight_name(layer, module);
    model.get_mut(&name).expect("every layer has every module")
}

/// The model as a safetensors file, in BF16.
fn to_safetensors(model: &Model) -> Result<Vec<u8>, SafeTensorError> {
    // A view borrows its bytes, so all of them are made first.
    let data: Vec<Vec<u8>> = model.values().map(Tensor::bf16_bytes).collect();
    let mut views = Vec::new();
    for ((name, tensor), bytes) in model.iter().zip(&data) {
        let view = TensorView::new(Dtype::BF16, tensor.shape.clone(), bytes)?;
        views.push((name, view));
    }
    safetensors::serialize(views, None)
}

#[derive(Clone)]
struct Tensor {
    shape: Vec<usize>,
    values: Vec<f32>,
}

impl Tensor {
    fn random(shape: &[usize], rng: &mut Rng) -> Self {
        let count: usize = shape.iter().product();
        Self {
            shape: shape.to_vec(),
            values: (0..count).map(|_| random_weight(rng)).collect(),
        }
    }

    /// Stands in for training: moves the tensor by about `drift` times its norm.
    fn train(&mut self, drift: f32, rng: &mut Rng) {
        for value in &mut self.values {
            *value += drift * random_weight(rng);
        }
    }

    fn bf16_bytes(&self) -> Vec<u8> {
        let rounded = self.values.iter().copied().map(bf16::from_f32);
        rounded.flat_map(bf16::to_le_bytes).collect()
    }
}

/// A value between -1/16 and 1/16.
fn random_weight(rng: &mut Rng) -> f32 {
    (rng.f32() - 0.5) / 8.0
}
