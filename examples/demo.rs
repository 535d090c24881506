//! Makes a small model and a flawed fine-tune of it, and compares them: `cargo run --example demo`.
//!
//! Given a folder, it also saves the two there, for trying the command line.

use std::collections::BTreeMap;
use std::error::Error;

use half::bf16;
use safetensors::tensor::TensorView;
use stdiff::{Checkpoint, Format, Options, Style};

type Model = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

fn main() -> Result<(), Box<dyn Error>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |shape: &[usize]| {
        (
            shape.to_vec(),
            (0..shape.iter().product())
                .map(|_| (rng.f32() - 0.5) / 8.0)
                .collect(),
        )
    };
    let mut base = Model::from([
        ("embed.weight".into(), random(&[500, 64])),
        ("lm_head.weight".into(), random(&[500, 64])),
    ]);
    for layer in 0..12 {
        for (module, shape) in [
            ("attn", &[64, 64][..]),
            ("mlp", &[256, 64]),
            ("norm", &[64]),
        ] {
            base.insert(format!("layers.{layer}.{module}.weight"), random(shape));
        }
    }

    let mut tuned = base.clone();
    tuned.remove("lm_head.weight");
    tuned.insert("classifier.weight".into(), random(&[2, 64]));
    for layer in 0..12 {
        for (module, rate) in [("attn", 0.01 * (layer + 1) as f32), ("mlp", 0.03)] {
            let (shape, values) = tuned
                .get_mut(&format!("layers.{layer}.{module}.weight"))
                .ok_or("no such layer")?;
            values
                .iter_mut()
                .zip(random(shape).1)
                .for_each(|(value, step): (_, f32)| *value += rate * step);
            if (layer, module) == (7, "mlp") {
                values[130] = f32::NAN;
            }
        }
    }

    let (before, after) = (
        open("base.safetensors", &base)?,
        open("tuned.safetensors", &tuned)?,
    );
    let mut style = Style::default();
    style.width = 100;
    Ok(
        stdiff::compare(&before, &after, &Options::default())?.write(
            Format::Text,
            &style,
            std::io::stdout(),
        )?,
    )
}

fn open(name: &str, model: &Model) -> Result<Checkpoint, Box<dyn Error>> {
    let data: Vec<Vec<u8>> = model
        .values()
        .map(|(_, values)| {
            values
                .iter()
                .flat_map(|&x| bf16::from_f32(x).to_le_bytes())
                .collect()
        })
        .collect();
    let views = model.iter().zip(&data).map(|((name, (shape, _)), data)| {
        Ok((
            name,
            TensorView::new(safetensors::Dtype::BF16, shape.clone(), data)?,
        ))
    });
    let bytes = safetensors::serialize(
        views.collect::<Result<Vec<_>, safetensors::SafeTensorError>>()?,
        None,
    )?;
    if let Some(folder) = std::env::args_os().nth(1) {
        std::fs::write(std::path::Path::new(&folder).join(name), &bytes)?;
    }
    Ok(Checkpoint::from_bytes(name, bytes)?)
}
