//! A diffusers pipeline: a `model_index.json`, and a folder for each component that it lists.

use serde_json::{Map, Value};

use super::components::{Components, Needs};
use super::dir::Dir;
use super::file_names::{MODEL_CONFIG, PIPELINE_INDEX};
use super::listing::Listing;
use super::{layout, manifest, roles};
use crate::error::Result;

/// Parts of a class that holds several models, and loads them from `NAME`, `NAME_1`, `NAME_2`, ….
const MULTI_MARKS: [&str; 2] = ["MultiControlNet", "MultiAdapter"];

pub(super) fn components(listing: &Listing) -> Result<Components> {
    listed_components(listing).map_err(|error| error.in_file(listing.dir.label(PIPELINE_INDEX)))
}

fn listed_components(listing: &Listing) -> Result<Components> {
    let entries: Map<String, Value> = manifest::read(listing, PIPELINE_INDEX)?;
    let mut components = Components::new(PIPELINE_INDEX);
    for (name, entry) in &entries {
        // A component is listed as [library, class]; one that the pipeline lacks as [null, null].
        let Some(class) = entry[1].as_str() else {
            continue;
        };
        if name.starts_with('_') {
            continue;
        }
        let path = manifest::subfolder(name)?;
        components.add(&path, roles::needs(listing.dir, &path, class)?)?;
        if MULTI_MARKS.iter().any(|mark| class.contains(mark)) {
            add_further_models(listing.dir, name, &mut components)?;
        }
    }
    Ok(components)
}

/// As the loader does, this stops at the first number that has no folder.
fn add_further_models(pipeline: Dir, name: &str, components: &mut Components) -> Result<()> {
    for number in 1_usize.. {
        let path = manifest::subfolder(&format!("{name}_{number}"))?;
        let prefix = pipeline.path_of(&path);
        if !exists(&Listing::of(pipeline.at(&prefix))?)? {
            break;
        }
        components.add(&path, Needs::Weights)?;
    }
    Ok(())
}

fn exists(model: &Listing) -> Result<bool> {
    match model.len() {
        Some(files) => Ok(files > 0),
        None => Ok(model.has(MODEL_CONFIG)? || layout::find(model, None)?.is_some()),
    }
}
