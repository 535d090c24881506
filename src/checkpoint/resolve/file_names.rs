//! What the name of a file says about it, by the conventions of the libraries that save models.

use std::sync::LazyLock;

use regex::Regex;

/// Lists the components of a diffusers pipeline.
pub(super) const PIPELINE_INDEX: &str = "model_index.json";
/// Lists the modules of a sentence transformer.
pub(super) const MODULES_INDEX: &str = "modules.json";
/// Lists the modules within a sentence transformer's router.
pub(super) const ROUTER_CONFIG: &str = "router_config.json";
pub(super) const MODEL_CONFIG: &str = "config.json";

/// The usual names, in the order in which loaders prefer their formats.
pub(super) const USUAL_NAMES: [UsualNames; 2] = [
    UsualNames {
        extension: "safetensors",
        stems: &["model", "diffusion_pytorch_model", "adapter_model"],
    },
    UsualNames {
        extension: "bin",
        stems: &["pytorch_model", "diffusion_pytorch_model", "adapter_model"],
    },
];

const READABLE_EXTENSIONS: [&str; 8] = [
    "safetensors",
    "bin",
    "pt",
    "pth",
    "ckpt",
    "gguf",
    "npz",
    "npy",
];
/// Weights in formats that we do not read, or that do not compete with those above for a folder.
const FOREIGN_EXTENSIONS: &[&str] = &[
    "caffemodel",
    "dduf",
    "distcp",
    "engine",
    "ggml",
    "h5",
    "hdf5",
    "jit",
    "joblib",
    "keras",
    "mlmodel",
    "msgpack",
    "nemo",
    "onnx",
    "onnx_data",
    "ort",
    "ot",
    "pb",
    "pdiparams",
    "pdparams",
    "pickle",
    "pkl",
    "pt2",
    "pte",
    "ptl",
    "sft",
    "tflite",
    "torchscript",
];
/// Marks of weights whose extension says nothing: `model.pth.tar`, the data beside an ONNX graph,
/// and TensorFlow's `variables.data-00000-of-00001`.
const FOREIGN_MARKS: [&str; 4] = [".pt.tar", ".pth.tar", ".onnx.data", ".data-0"];

/// The names that transformers, diffusers and PEFT give to weights of one format.
pub(super) struct UsualNames {
    extension: &'static str,
    stems: &'static [&'static str],
}

impl UsualNames {
    /// The names of weights that are in one file, such as `model.fp16.safetensors`.
    pub fn single_files(&self, variant: Option<&str>) -> Vec<String> {
        let extension = self.extension;
        let tag = variant_tag(variant);
        self.stems
            .iter()
            .map(|stem| format!("{stem}{tag}.{extension}"))
            .collect()
    }

    /// The names of shard indexes, such as `model.safetensors.index.fp16.json`.
    pub fn indexes(&self, variant: Option<&str>) -> Vec<String> {
        let suffixes = self.index_suffixes(variant);
        let mut names = Vec::new();
        for stem in self.stems {
            for suffix in &suffixes {
                names.push(format!("{stem}{suffix}"));
            }
        }
        names
    }

    /// What follows the stem in the name of a shard index.
    pub fn index_suffixes(&self, variant: Option<&str>) -> Vec<String> {
        let extension = self.extension;
        match variant {
            None => vec![format!(".{extension}.index.json")],
            Some(variant) => vec![
                format!(".{extension}.index.{variant}.json"),
                // Older versions of diffusers wrote this one.
                format!(".{extension}.{variant}.index.json"),
            ],
        }
    }
}

fn variant_tag(variant: Option<&str>) -> String {
    match variant {
        Some(variant) => format!(".{variant}"),
        None => String::new(),
    }
}

fn extension(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Of the usual names: whether it is PEFT's.
pub(super) fn is_adapter(file: &str) -> bool {
    file.starts_with("adapter_model.")
}

/// How a loader has to be called in order to find a file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Loader<'a> {
    library: &'static str,
    variant: Option<&'a str>,
}

/// The loader that looks for a file of this name, and finds the weights in it or through it.
pub(super) fn loader_of(file: &str) -> Option<Loader<'_>> {
    let is_usual_with = |&variant: &Option<&str>| {
        let usual = USUAL_NAMES
            .iter()
            .flat_map(|names| [names.single_files(variant), names.indexes(variant)]);
        usual.flatten().any(|name| name == file)
    };
    // Any part of the name may be a variant's tag.
    let mut variants = file.split('.').map(Some).chain([None]);
    let Some(variant) = variants.find(is_usual_with) else {
        let takes_any_index = Loader {
            library: "other",
            variant: None,
        };
        return file.ends_with(".index.json").then_some(takes_any_index);
    };
    Some(Loader {
        library: library_of(file),
        variant,
    })
}

/// Of the usual names: the library that gives it.
pub(super) fn library_of(file: &str) -> &'static str {
    match file.split('.').next() {
        Some("diffusion_pytorch_model") => "diffusers",
        Some("adapter_model") => "peft",
        _ => "transformers",
    }
}

pub(super) fn is_safetensors(file: &str) -> bool {
    extension(file) == "safetensors"
}

pub(super) fn is_onnx(file: &str) -> bool {
    extension(file) == "onnx"
}

/// What Optimum and transformers.js call an ONNX model, and the spelling of other formats' variants.
pub(super) fn usual_onnx_names(variant: Option<&str>) -> Vec<String> {
    match variant {
        None => vec!["model.onnx".to_owned()],
        Some(tag) => vec![format!("model_{tag}.onnx"), format!("model.{tag}.onnx")],
    }
}

/// Whether the extension is that of a format that we read, and that holds weights alone.
pub(crate) fn is_readable(file: &str) -> bool {
    READABLE_EXTENSIONS.contains(&extension(file))
}

/// Whether a path is named like a file that can be opened as a checkpoint: weights, or an index.
pub(crate) fn is_file_name(path: &str) -> bool {
    is_readable(path) || is_onnx(path) || extension(path) == "json"
}

/// Whether the name is that of weights, in a format that we read or in another.
pub(super) fn may_hold_weights(file: &str) -> bool {
    let file = file.to_lowercase();
    is_readable(&file)
        || FOREIGN_EXTENSIONS.contains(&extension(&file))
        || FOREIGN_MARKS.iter().any(|mark| file.contains(mark))
}

/// Among hidden names are `.git`, and the `._model.safetensors` that macOS leaves on other disks.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}

/// Whether `name`, in the folder `path`, is where git or the Hub's client records how this copy was
/// made. Two copies of one model differ there.
pub(super) fn is_record_of_copy(path: &str, name: &str) -> bool {
    let is_in_cache = path == ".cache/" || path.ends_with("/.cache/");
    name == ".git" || (is_in_cache && name == "huggingface")
}

/// Whether it is what a trainer saves beside the weights. Only words that count or date the save may
/// follow the name, as in `rng_state_3.pth`: `scaler_head.safetensors` is a part of a model.
pub(super) fn is_trainer_state(file: &str) -> bool {
    static TRAINER_STATE: LazyLock<Regex> = LazyLock::new(|| {
        let counters =
            r"(?:[-_.]?(?:\d|of|rank|step|epoch|iter|states?|dict|best|last|latest|final))*";
        // MLX saves an optimizer in the formats of weights. The rest is only ever pickled.
        let optimizer = format!(r"optimizers?{counters}\.\w+");
        let stem = "(?:scheduler|scaler|rng_state|random_states|training_args|trainer_state)";
        let pickled = format!(r"{stem}{counters}\.(?:pt|pth|bin|ckpt)");
        Regex::new(&format!("^(?:{optimizer}|{pickled})$")).expect("a valid regex")
    });
    TRAINER_STATE.is_match(file)
}

/// The `fp16` of `model.fp16.safetensors`, in any of the places where savers put it. They take any
/// word for a variant, so this also gives the `decoder` of `model.decoder.safetensors`.
pub(super) fn variant_of(file: &str) -> Option<&str> {
    static WITH_VARIANT: LazyLock<Regex> = LazyLock::new(|| {
        let stem = "(?:model|pytorch_model|diffusion_pytorch_model|adapter_model)";
        let shard = r"(?:-\d+-of-\d+)?";
        let pattern = format!(r"^{stem}{shard}\.(\w+){shard}\.(?:safetensors|bin)$");
        Regex::new(&pattern).expect("a valid regex")
    });
    let (_, [variant]) = WITH_VARIANT.captures(file)?.extract();
    Some(variant)
}

/// Whether a tag speaks only of precision or of averaging, as `fp8_e4m3fn` and `non_ema` do.
pub(super) fn is_known_variant(tag: &str) -> bool {
    static KNOWN_WORD: LazyLock<Regex> = LazyLock::new(|| {
        let precision = r"(?:b?f|fp|mxfp|nvfp|nf|b?float|u?int|q)\d+|\d+bit|e\dm\d\w*|half|scaled";
        let averaging = "(?:no|non)?ema(?:only)?|no|non|pruned";
        Regex::new(&format!("(?i)^(?:{precision}|{averaging})$")).expect("a valid regex")
    });
    tag.split('_').all(|word| KNOWN_WORD.is_match(word))
}

/// Whether a file is of this variant or, given none, is of no variant.
pub(super) fn is_of_variant(file: &str, variant: Option<&str>) -> bool {
    match variant {
        Some(variant) => {
            variant_of(file) == Some(variant) || file.contains(&format!(".{variant}."))
        }
        None => variant_of(file).is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_may_stand_before_or_after_the_shard_number() {
        for file in [
            "model.fp16.safetensors",
            "model.fp16-00001-of-00002.safetensors",
            "diffusion_pytorch_model-00001-of-00002.fp16.bin",
        ] {
            assert_eq!(variant_of(file), Some("fp16"), "{file}");
        }
        assert_eq!(variant_of("model-00001-of-00002.safetensors"), None);
    }
}
