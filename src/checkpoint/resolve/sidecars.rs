//! The files that are loaded with the weights and hold none: configs, tokenizers and chat templates.

use super::file_names::{self, MODEL_CONFIG, MODULES_INDEX, PIPELINE_INDEX, ROUTER_CONFIG};
use super::listing::Listing;
use crate::checkpoint::Contents;
use crate::error::Result;

/// The names that are asked for in a folder that cannot be listed.
const USUAL_NAMES: &[&str] = &[
    MODEL_CONFIG,
    "adapter_config.json",
    "generation_config.json",
    "hf_quant_config.json",
    "quantize_config.json",
    // Tokenizers and processors.
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "merges.txt",
    "preprocessor_config.json",
    "processor_config.json",
    "sentencepiece.bpe.model",
    "special_tokens_map.json",
    "spiece.model",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
    "vocab.txt",
    // diffusers.
    PIPELINE_INDEX,
    "guider_config.json",
    "scheduler_config.json",
    // sentence-transformers.
    MODULES_INDEX,
    ROUTER_CONFIG,
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
];

/// Rarer names, and the starts and ends of others. Only a listing shows these.
const RARE_NAMES: [&str; 4] = ["bpe.codes", "normalizer.json", "params.json", "tekken.json"];
const NAME_STARTS: [&str; 4] = ["sentencepiece", "spm", "tokenizer", "vocab"];
const NAME_ENDS: [&str; 7] = [
    "_config.json",
    "_vocab.json",
    ".jinja",
    ".model",
    ".spm",
    ".tiktoken",
    ".tokenizer",
];

/// Tokenizers whose extensions are also those of weights.
const NAMED_LIKE_WEIGHTS: [&str; 3] = ["tokenizer.bin", "tokenizer.pkl", "vocab.pkl"];

/// Where transformers keeps each chat template but the default one.
const TEMPLATES_FOLDER: &str = "additional_chat_templates/";

/// Opens the folder's sidecars. They are read when they are compared, as a tokenizer may have tens
/// of megabytes that a look at one checkpoint has no use for.
pub(super) fn add(listing: &Listing, contents: &mut Contents) -> Result<()> {
    contents.is_folder = true;
    add_files(listing, names_in(listing)?, "", contents)?;

    let prefix = listing.dir.path_of(TEMPLATES_FOLDER);
    let templates = Listing::of(listing.dir.at(&prefix))?;
    add_files(
        &templates,
        templates.matching(is_sidecar),
        TEMPLATES_FOLDER,
        contents,
    )?;

    if let Some(store) = contents.sidecars.get(MODEL_CONFIG) {
        contents
            .configs
            .insert(MODEL_CONFIG.to_owned(), store.text()?);
        contents.stores.push(store.clone());
    }
    Ok(())
}

fn add_files(
    listing: &Listing,
    names: Vec<String>,
    prefix: &str,
    contents: &mut Contents,
) -> Result<()> {
    let stores = listing.open_all(&names)?;
    for (name, store) in names.iter().zip(stores) {
        contents.sidecars.insert(format!("{prefix}{name}"), store);
    }
    Ok(())
}

fn names_in(listing: &Listing) -> Result<Vec<String>> {
    if listing.len().is_some() {
        return Ok(listing.matching(is_sidecar));
    }
    let candidates: Vec<String> = USUAL_NAMES.iter().map(|&name| name.to_owned()).collect();
    listing.existing(&candidates)
}

fn is_sidecar(file: &str) -> bool {
    if NAMED_LIKE_WEIGHTS.contains(&file) {
        return true;
    }
    if file_names::may_hold_weights(file) {
        return false;
    }
    USUAL_NAMES.contains(&file)
        || RARE_NAMES.contains(&file)
        || NAME_STARTS.iter().any(|start| file.starts_with(start))
        || NAME_ENDS.iter().any(|end| file.ends_with(end))
}
