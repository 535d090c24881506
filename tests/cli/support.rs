//! Small checkpoints in a temporary folder, and the program run on them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::Value;

#[derive(Clone)]
pub struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

pub type Model = BTreeMap<String, Tensor>;

pub fn typed<T: bytemuck::Pod>(dtype: Dtype, values: &[T]) -> Tensor {
    Tensor {
        dtype,
        shape: vec![values.len()],
        bytes: bytemuck::cast_slice(values).to_vec(),
    }
}

pub fn floats(values: &[f32]) -> Tensor {
    typed(Dtype::F32, values)
}

/// Bell-shaped values with a standard deviation of about 0.02.
pub fn random(seed: u64, shape: &[usize]) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values: Vec<f32> = (0..shape.iter().product())
        .map(|_| ((0..3).map(|_| rng.f64() - 0.5).sum::<f64>() * 0.04) as f32)
        .collect();
    floats(&values).shaped(shape)
}

impl Tensor {
    pub fn shaped(self, shape: &[usize]) -> Self {
        Self {
            shape: shape.to_vec(),
            ..self
        }
    }

    pub fn values(&self) -> Vec<f32> {
        let halves = || self.bytes.chunks(2).map(bytemuck::pod_read_unaligned);
        match self.dtype {
            Dtype::BF16 => halves()
                .map(|bits| bf16::from_bits(bits).to_f32())
                .collect(),
            Dtype::F16 => halves().map(|bits| f16::from_bits(bits).to_f32()).collect(),
            _ => self
                .bytes
                .chunks(4)
                .map(bytemuck::pod_read_unaligned)
                .collect(),
        }
    }

    pub fn to(&self, dtype: Dtype) -> Self {
        let values = self.values().into_iter();
        let bytes = match dtype {
            Dtype::BF16 => values
                .flat_map(|value| bf16::from_f32(value).to_le_bytes())
                .collect(),
            Dtype::F16 => values
                .flat_map(|value| f16::from_f32(value).to_le_bytes())
                .collect(),
            _ => values.flat_map(f32::to_le_bytes).collect(),
        };
        Self {
            dtype,
            shape: self.shape.clone(),
            bytes,
        }
    }

    /// Each value from its position and its old value, rounded to the same dtype.
    pub fn map(&self, mut change: impl FnMut(usize, f32) -> f32) -> Self {
        let values: Vec<f32> = self
            .values()
            .into_iter()
            .enumerate()
            .map(|(at, value)| change(at, value))
            .collect();
        floats(&values).shaped(&self.shape).to(self.dtype)
    }

    /// After a dense update of about this share of its size.
    pub fn tuned(&self, seed: u64, share: f32) -> Self {
        let update = random(seed + 1000, &self.shape).values();
        self.map(|at, value| value + share * update[at])
    }
}

pub fn model<const N: usize>(tensors: [(&str, Tensor); N]) -> Model {
    tensors
        .into_iter()
        .map(|(name, tensor)| (name.to_owned(), tensor))
        .collect()
}

pub fn one(tensor: Tensor) -> Model {
    model([("w", tensor)])
}

pub fn with<const N: usize>(base: &Model, tensors: [(&str, Tensor); N]) -> Model {
    base.clone().into_iter().chain(model(tensors)).collect()
}

pub fn llama(layers: usize) -> Model {
    let mut shapes = vec![
        ("model.embed_tokens.weight".to_owned(), vec![40, 16]),
        ("model.norm.weight".to_owned(), vec![16]),
    ];
    for layer in 0..layers {
        let modules = [
            ("self_attn.q_proj", &[16, 16][..]),
            ("self_attn.v_proj", &[8, 16]),
            ("mlp.up_proj", &[32, 16]),
            ("input_layernorm", &[16]),
        ];
        shapes.extend(modules.map(|(module, shape)| {
            (
                format!("model.layers.{layer}.{module}.weight"),
                shape.to_vec(),
            )
        }));
    }
    shapes
        .into_iter()
        .zip(0..)
        .map(|((name, shape), seed)| (name, random(seed, &shape)))
        .collect()
}

pub fn tuned(model: &Model, share: f32) -> Model {
    model
        .iter()
        .zip(0..)
        .map(|((name, tensor), seed)| (name.clone(), tensor.tuned(seed, share)))
        .collect()
}

pub fn serialized(model: &Model, metadata: &[(&str, &str)]) -> Vec<u8> {
    let views = model.iter().map(|(name, tensor)| {
        (
            name,
            TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes).unwrap(),
        )
    });
    let metadata = metadata
        .iter()
        .map(|(key, value)| (key.to_string(), value.to_string()))
        .collect();
    safetensors::serialize(views, Some(metadata).filter(|_| !model.is_empty())).unwrap()
}

/// A safetensors file with any header.
pub fn raw(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        data,
    ]
    .concat()
}

pub fn fixtures(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(folder)
}

/// A folder that the program runs in.
pub struct Desk {
    pub path: PathBuf,
    pub env: Vec<(&'static str, String)>,
    _temporary: tempfile::TempDir,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            path: folder.path().to_owned(),
            env: Vec::new(),
            _temporary: folder,
        }
    }

    /// In a folder of fixtures, which is not to be written to.
    pub fn in_fixtures(folder: &str) -> Self {
        Self {
            path: fixtures(folder),
            ..Self::new()
        }
    }

    /// With the checkpoints `a` and `b`.
    pub fn pair(before: &Model, after: &Model) -> Self {
        let desk = Self::new();
        desk.save("a", before).save("b", after);
        desk
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path.join(name)).unwrap()
    }

    pub fn save(&self, name: &str, model: &Model) -> &Self {
        self.write(name, serialized(model, &[]))
    }

    /// As `save_pretrained` does.
    pub fn save_sharded(&self, folder: &str, model: &Model, shards: usize) -> &Self {
        let file = |shard: usize| format!("model-{:05}-of-{shards:05}.safetensors", shard + 1);
        for shard in 0..shards {
            self.save(
                &format!("{folder}/{}", file(shard)),
                &model
                    .clone()
                    .into_iter()
                    .skip(shard)
                    .step_by(shards)
                    .collect(),
            );
        }
        let homes: BTreeMap<_, _> = model
            .keys()
            .enumerate()
            .map(|(at, name)| (name, file(at % shards)))
            .collect();
        self.write(
            &format!("{folder}/model.safetensors.index.json"),
            serde_json::json!({"weight_map": homes}).to_string(),
        )
    }

    /// `program` here, with the binary on its PATH and nothing else of the caller's environment.
    pub fn command(&self, program: &str) -> Command {
        let binary = Path::new(env!("CARGO_BIN_EXE_stdiff"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            binary
                .parent()
                .map(Path::to_owned)
                .into_iter()
                .chain(std::env::split_paths(&path)),
        )
        .unwrap();
        let mut command = Command::new(if program == "stdiff" {
            binary
        } else {
            Path::new(program)
        });
        command
            .current_dir(&self.path)
            .env_clear()
            .env("PATH", path)
            .env("HF_HOME", self.path.join("hf"))
            .envs(self.env.clone());
        command.envs(
            std::env::vars()
                .filter(|(name, _)| ["SYSTEMROOT", "TEMP"].contains(&&*name.to_uppercase())),
        );
        command
    }

    /// Arguments are split at spaces.
    pub fn run(&self, args: &str) -> Outcome {
        let output = self
            .command("stdiff")
            .args(args.split_whitespace())
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let code = output
            .status
            .code()
            .filter(|code| (0..=2).contains(code))
            .unwrap_or_else(|| panic!("{args}: {}\n{stderr}", output.status));
        Outcome {
            code,
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn exits(&self, code: i32, args: &str) -> String {
        let outcome = self.run(args);
        assert_eq!(
            outcome.code, code,
            "{args}\n{}{}",
            outcome.stdout, outcome.stderr
        );
        outcome.stdout
    }

    /// Exit 2, no report, and a message with these words and a next step.
    #[track_caller]
    pub fn refuses(&self, args: &str, words: &[&str]) -> String {
        let Outcome {
            code,
            stdout,
            stderr,
        } = self.run(args);
        assert_eq!((code, &*stdout), (2, ""), "{args}\n{stderr}");
        assert!(
            words
                .iter()
                .chain(&["next: "])
                .all(|word| stderr.contains(word)),
            "{words:?} not all in {stderr}"
        );
        stderr
    }

    #[track_caller]
    pub fn json(&self, args: &str) -> Json {
        let outcome = self.run(&format!("{args} --format json"));
        let report: Value = serde_json::from_str(&outcome.stdout)
            .unwrap_or_else(|_| panic!("{args}: {}", outcome.stderr));
        assert!(report["gate"].is_null() || report["gate"]["passed"] == (outcome.code == 0));
        Json(report)
    }
}

pub struct Json(pub Value);

impl Json {
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    #[track_caller]
    pub fn row(&self, name: &str) -> &Value {
        self.list("tensors")
            .iter()
            .find(|row| row["name"] == name)
            .unwrap_or_else(|| panic!("no tensor {name}"))
    }

    /// Such as "1 added, 2 changed".
    pub fn counts(&self) -> String {
        let keys = [
            "added",
            "changed",
            "not_compared",
            "removed",
            "renamed",
            "reshaped",
            "retyped",
            "unchanged",
        ];
        let counts = keys
            .iter()
            .filter(|key| self.0["summary"][key] != 0)
            .map(|key| format!("{} {key}", self.0["summary"][key]));
        counts.collect::<Vec<_>>().join(", ")
    }

    /// Each as "tensor rule", in order.
    pub fn violations(&self) -> Vec<String> {
        let violations = self.0["gate"]["violations"].as_array().unwrap().iter();
        let lines = violations.map(|found| {
            format!(
                "{} {}",
                found["tensor"].as_str().unwrap_or("-"),
                found["rule"].as_str().unwrap()
            )
        });
        lines.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Each as "id tensor", in order.
    pub fn findings(&self) -> Vec<String> {
        let lines = self.list("findings").iter().flat_map(|finding| {
            finding["tensors"].as_array().unwrap().iter().map(|name| {
                format!(
                    "{} {}",
                    finding["id"].as_str().unwrap(),
                    name.as_str().unwrap()
                )
            })
        });
        lines.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!(
        found
            .as_f64()
            .is_some_and(|found| (found - expected).abs()
                <= tolerance * expected.abs().max(f64::MIN_POSITIVE)),
        "{found} is not {expected}"
    );
}
