//! A diffusers pipeline: a `model_index.json`, and a folder for each component that it lists.

use serde_json::Value;

use super::dir::{Dir, confined_path};
use super::file_names::{MODEL_CONFIG, PIPELINE_INDEX};
use super::listing::Listing;
use super::{DecodeQuantized, layout, model, sidecars};
use crate::checkpoint::Contents;
use crate::error::{Error, Result};
use crate::text::json;

/// Reads the components as one checkpoint, with names such as `unet/conv_in.weight`.
///
/// A component that lacks `variant` is read in its plain form, but at least one has to have it.
pub(super) fn read(
    listing: &Listing,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let mut whole = Contents::default();
    sidecars::add(listing, &mut whole)?;

    let bad_index = |cause| Error::invalid(cause).in_file(listing.dir.label(PIPELINE_INDEX));
    let text = listing.open(PIPELINE_INDEX)?.text()?;
    let index = json::parse(&text).map_err(|error| bad_index(format!("bad JSON: {error}")))?;

    let mut found_as_asked = false;
    for name in component_names(&index) {
        let Some(name) = confined_path(name) else {
            let cause = format!("the component \"{name}\" is outside its folder");
            return Err(bad_index(cause));
        };
        let weights = add_component(listing.dir, &name, variant, decode_quantized, &mut whole)?;
        found_as_asked |= weights == Weights::AsAsked;
    }
    if !found_as_asked {
        return Err(layout::not_found(listing, variant));
    }
    Ok(whole)
}

fn component_names(index: &Value) -> Vec<&str> {
    let Some(entries) = index.as_object() else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for (key, value) in entries {
        // A component is listed as [library, class]; one that the pipeline lacks as [null, null].
        let has_class = value.get(1).is_some_and(Value::is_string);
        if has_class && !key.starts_with('_') {
            names.push(key.as_str());
        }
    }
    names
}

/// Which weights of a component were read.
#[derive(PartialEq)]
enum Weights {
    AsAsked,
    /// Its plain ones, because it lacks the variant.
    Plain,
    Absent,
}

fn add_component(
    pipeline: Dir,
    name: &str,
    variant: Option<&str>,
    decode_quantized: DecodeQuantized,
    whole: &mut Contents,
) -> Result<Weights> {
    let subfolder = format!("{name}/");
    let prefix = format!("{}{subfolder}", pipeline.prefix);
    let component = Listing::of(Dir {
        folder: pipeline.folder,
        prefix: &prefix,
    })?;

    if let Some(layout) = layout::find(&component, variant)? {
        whole.absorb(
            model::read(&component, layout, decode_quantized)?,
            &subfolder,
        );
        return Ok(Weights::AsAsked);
    }
    if let Some(variant) = variant
        && let Some(layout) = layout::find(&component, None)?
    {
        let note = format!("{name} has no variant \"{variant}\"; its plain weights were read");
        whole.notes.push(note);
        whole.absorb(
            model::read(&component, layout, decode_quantized)?,
            &subfolder,
        );
        return Ok(Weights::Plain);
    }

    // Tokenizers and schedulers have no weights, and name their configs differently.
    let is_model = component.has(MODEL_CONFIG)? || !component.weight_files().is_empty();
    if is_model {
        return Err(layout::not_found(&component, variant));
    }
    if component.is_empty() {
        let folder = component.dir.label("");
        let note = format!("{folder} is missing, though {PIPELINE_INDEX} lists it");
        whole.notes.push(note);
    }
    Ok(Weights::Absent)
}
