//! Tells a pipeline's schedulers, tokenizers, processors and guiders from its models.
//!
//! Names alone cannot, since some models are called tokenizers too, such as those for audio.

use super::components::Needs;
use super::dir::Dir;
use super::file_names::MODEL_CONFIG;
use super::listing::Listing;
use super::manifest;
use crate::error::Result;

/// A kind of component that has no weights.
struct Role {
    /// How the names of its classes end.
    class_ends: &'static [&'static str],
    /// A part of its folder's name or of a rarer class, in lower case.
    mark: &'static str,
    /// It cannot be loaded without one of these.
    files: &'static [&'static str],
}

const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// A tokenizer loads from its vocabulary alone, and one that goes by bytes from its config alone.
const TOKENIZER_FILES: &[&str] = &[
    TOKENIZER_CONFIG,
    "sentencepiece.bpe.model",
    "spiece.model",
    "spm.model",
    "tekken.json",
    "tokenizer.json",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
];
const BYTE_TOKENIZERS: [&str; 3] = ["ByT5Tokenizer", "CanineTokenizer", "PerceiverTokenizer"];
const PROCESSOR_FILES: &[&str] = &[
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
];

const ROLES: [Role; 5] = [
    Role {
        class_ends: &["Scheduler"],
        mark: "schedul",
        files: &["scheduler_config.json"],
    },
    Role {
        class_ends: &["Tokenizer", "TokenizerFast", "TokenizersBackend"],
        mark: "tokenizer",
        files: TOKENIZER_FILES,
    },
    Role {
        class_ends: &["Processor", "ProcessorFast"],
        mark: "processor",
        files: PROCESSOR_FILES,
    },
    Role {
        class_ends: &["FeatureExtractor"],
        mark: "extractor",
        files: PROCESSOR_FILES,
    },
    Role {
        class_ends: &["Guidance"],
        mark: "guid",
        files: &["guider_config.json"],
    },
];

impl Role {
    fn has_class(&self, class: &str) -> bool {
        self.class_ends.iter().any(|end| class.ends_with(end))
    }

    /// The role that a component's names suggest. Its class counts for more than its folder.
    fn suggested(path: &str, class: &str) -> Option<&'static Self> {
        if let Some(role) = ROLES.iter().find(|role| role.has_class(class)) {
            return Some(role);
        }
        if class.contains("Model") {
            return None;
        }
        let words = format!("{path}{class}").to_lowercase();
        ROLES.iter().find(|role| words.contains(role.mark))
    }

    /// Whether a folder is of this role, though it has a model's config. A tokenizer or a processor
    /// is often copied with the config of the model that it serves.
    fn outweighs_config(&self, listing: &Listing, class: &str) -> Result<bool> {
        if !self.has_class(class) || manifest::configures_class(listing, class)? {
            return Ok(false);
        }
        if BYTE_TOKENIZERS.contains(&class) {
            return Ok(true);
        }
        for &file in self.files {
            // A model that tokenizes may have this file, but has no vocabulary.
            if file != TOKENIZER_CONFIG && listing.has(file)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// What the component of `class` has to have in its folder, `path`.
pub(super) fn needs(pipeline: Dir, path: &str, class: &str) -> Result<Needs> {
    let Some(role) = Role::suggested(path, class) else {
        return Ok(Needs::Weights);
    };
    let prefix = pipeline.path_of(path);
    let listing = Listing::of(pipeline.at(&prefix))?;
    if listing.has(MODEL_CONFIG)? && !role.outweighs_config(&listing, class)? {
        return Ok(Needs::Weights);
    }
    Ok(Needs::OneOf(role.files))
}
