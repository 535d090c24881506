//! The folder in which a test saves its files and runs the binary.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;

use super::fixtures::fixture_path;
use super::json_report::JsonReport;
use super::model::Model;
use super::outcome::Outcome;
use super::tensor::Tensor;

const BINARY: &str = env!("CARGO_BIN_EXE_stdiff");

/// On Windows, a process needs these to open a socket or a temporary file.
const INHERITED_VARIABLES: [&str; 2] = ["SYSTEMROOT", "TEMP"];

/// A working directory for the binary. Every path that its methods take is relative to it.
///
/// The binary sees none of the developer's settings, and its `HF_HOME` is the subfolder `hf`. It
/// never asks a cloud's metadata service.
pub struct TestDir {
    root: PathBuf,
    env: Vec<(&'static str, String)>,
    /// Deletes the folder when the test ends. A folder of fixtures has none.
    temporary: Option<TempDir>,
}

/// Setting up.
impl TestDir {
    /// An empty temporary folder.
    pub fn new() -> Self {
        let temporary = TempDir::new().unwrap();
        Self {
            root: temporary.path().to_owned(),
            env: Vec::new(),
            temporary: Some(temporary),
        }
    }

    /// A temporary folder with `before` saved as the file `a`, and `after` as `b`.
    pub fn with_models(before: &Model, after: &Model) -> Self {
        let dir = Self::new();
        dir.save("a", before);
        dir.save("b", after);
        dir
    }

    /// As [`with_models`](Self::with_models), for two models of one tensor named `w`.
    pub fn with_tensors(before: &Tensor, after: &Tensor) -> Self {
        let before = Model::single(before.clone());
        let after = Model::single(after.clone());
        Self::with_models(&before, &after)
    }

    /// A folder of tests/fixtures, in place. It is for reading only.
    pub fn in_fixtures(folder: &str) -> Self {
        Self {
            root: fixture_path(folder),
            env: Vec::new(),
            temporary: None,
        }
    }

    /// Sets an environment variable for every later run.
    #[cfg(feature = "remote")]
    pub fn set_env(&mut self, name: &'static str, value: &str) {
        self.env.push((name, value.to_owned()));
    }
}

/// Files.
impl TestDir {
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Writes or replaces a file, and makes the folders above it.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        assert!(self.temporary.is_some(), "fixtures are for reading only");
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Writes `model` as one safetensors file.
    pub fn save(&self, path: &str, model: &Model) {
        self.write(path, model.to_bytes());
    }

    /// Writes `model` into `folder` as shards and an index, named as `save_pretrained` names them.
    pub fn save_sharded(&self, folder: &str, model: &Model, count: usize) {
        let mut weight_map = BTreeMap::new();
        for index in 0..count {
            let file = format!("model-{:05}-of-{count:05}.safetensors", index + 1);
            let shard = model.shard(index, count);
            self.save(&format!("{folder}/{file}"), &shard);
            for (name, _) in shard.iter() {
                weight_map.insert(name.to_owned(), file.clone());
            }
        }
        self.write(
            &format!("{folder}/model.safetensors.index.json"),
            json!({"weight_map": weight_map}).to_string(),
        );
    }
}

/// Running.
impl TestDir {
    /// Runs `stdiff ARGS` to its end.
    ///
    /// `args` is split at white space, and no shell sees it: `*` and `\` need no quotes. For an
    /// argument that holds a space, use [`stdiff`](Self::stdiff).
    #[track_caller]
    pub fn run(&self, args: &str) -> Outcome {
        let output = self.stdiff().args(args.split_whitespace()).output();
        Outcome::new(args, output.expect("the binary starts"))
    }

    /// Runs `stdiff ARGS --format json`, whether the gate passes or fails, and parses the report.
    #[track_caller]
    pub fn json(&self, args: &str) -> JsonReport {
        let outcome = self.run(&format!("{args} --format json"));
        JsonReport::new(&outcome)
    }

    /// The binary, ready to start here, for a test that needs more control than [`run`](Self::run).
    pub fn stdiff(&self) -> Command {
        self.command(BINARY)
    }

    /// Another program, ready to start here with `stdiff` on its `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root);
        command.env_clear();
        command.env("PATH", search_path_with_binary());
        command.env("HF_HOME", self.path("hf"));
        command.env("STDIFF_NO_INSTANCE_METADATA", "1");
        for name in INHERITED_VARIABLES {
            if let Some(value) = env::var_os(name) {
                command.env(name, value);
            }
        }
        command.envs(self.env.clone());
        command
    }
}

fn search_path_with_binary() -> OsString {
    let binary_folder = Path::new(BINARY).parent().unwrap();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let mut folders = vec![binary_folder.to_owned()];
    folders.extend(env::split_paths(&inherited));
    env::join_paths(folders).unwrap()
}
