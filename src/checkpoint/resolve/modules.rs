//! A sentence-transformers model: a `modules.json`, and a folder for each module that it lists.

use std::collections::VecDeque;

use serde::Deserialize;

use super::components::{Components, Needs};
use super::dir::Dir;
use super::file_names::{MODEL_CONFIG, MODULES_INDEX, ROUTER_CONFIG};
use super::listing::Listing;
use super::manifest;
use crate::error::Result;
use crate::text::json::Entries;

const CLASSES_WITH_WEIGHTS: [&str; 12] = [
    "CLIPModel",
    "CNN",
    "Dense",
    "LSTM",
    "LayerNorm",
    "MLMTransformer",
    "SparseAutoEncoder",
    "SparseStaticEmbedding",
    "StaticEmbedding",
    "Transformer",
    "WeightedLayerPooling",
    "WordEmbeddings",
];
const CLASSES_WITH_CONFIG_ALONE: [&str; 6] = [
    "BoW",
    "Dropout",
    "LogitScore",
    "Pooling",
    "SpladePooling",
    "WordWeights",
];
/// It saves no file, so its folder is lost in git and on the Hub.
const CLASS_WITHOUT_FILES: &str = "Normalize";
/// A router lists modules of its own, which are in folders below it. `Asym` is its older name.
const ROUTER_CLASSES: [&str; 2] = ["Router", "Asym"];

#[derive(Deserialize)]
struct Module {
    /// From the folder of the file that lists it. It is empty for that folder itself.
    path: String,
    /// Such as `sentence_transformers.models.Dense`.
    #[serde(rename = "type")]
    import_path: String,
}

impl Module {
    fn class(&self) -> &str {
        self.import_path.rsplit('.').next().unwrap_or_default()
    }

    fn is_router(&self) -> bool {
        ROUTER_CLASSES.contains(&self.class())
    }

    fn needs(&self) -> Needs {
        let class = self.class();
        if CLASSES_WITH_WEIGHTS.contains(&class) {
            Needs::Weights
        } else if CLASSES_WITH_CONFIG_ALONE.contains(&class) {
            Needs::OneOf(&[MODEL_CONFIG])
        } else if self.is_router() {
            Needs::OneOf(&[ROUTER_CONFIG, MODEL_CONFIG])
        } else if class == CLASS_WITHOUT_FILES {
            Needs::Nothing
        } else {
            Needs::Unknown
        }
    }

    /// Its folder, as [`Components`] takes it, if the file that lists it is in `parent`.
    fn folder(&self, parent: &str) -> Result<String> {
        if matches!(self.path.as_str(), "" | "." | "./") {
            return Ok(parent.to_owned());
        }
        Ok(format!("{parent}{}", manifest::subfolder(&self.path)?))
    }
}

/// The modules that one file lists, and the folder that it is in.
struct ModuleList {
    parent: String,
    modules: Vec<Module>,
}

pub(super) fn components(listing: &Listing) -> Result<Components> {
    listed_components(listing).map_err(|error| error.in_file(listing.dir.label(MODULES_INDEX)))
}

fn listed_components(listing: &Listing) -> Result<Components> {
    let mut components = Components::new(MODULES_INDEX);
    // transformers loads the weights at the top, even if no module does.
    components.add("", Needs::Nothing)?;

    let mut lists = VecDeque::from([ModuleList {
        parent: String::new(),
        modules: manifest::read(listing, MODULES_INDEX)?,
    }]);
    let mut routers_seen = Vec::new();
    while let Some(list) = lists.pop_front() {
        for module in &list.modules {
            let folder = module.folder(&list.parent)?;
            components.add(&folder, module.needs())?;
            if module.is_router() && !routers_seen.contains(&folder) {
                lists.push_back(routed_modules(listing.dir, &folder)?);
                routers_seen.push(folder);
            }
        }
    }
    Ok(components)
}

fn routed_modules(root: Dir, folder: &str) -> Result<ModuleList> {
    #[derive(Deserialize)]
    struct Config {
        /// The import path of each module, by its folder.
        types: Entries<String>,
    }

    let prefix = root.path_of(folder);
    let listing = Listing::of(root.at(&prefix))?;
    // Older versions wrote the same under the usual name.
    let names = listing.existing(&[ROUTER_CONFIG, MODEL_CONFIG].map(String::from))?;
    let Some(name) = names.first() else {
        let why = format!("{MODULES_INDEX} names a router here");
        return Err(listing.dir.missing(ROUTER_CONFIG, &why));
    };
    let Config {
        types: Entries(types),
    } = manifest::read(&listing, name)?;
    let modules = types
        .into_iter()
        .map(|(path, import_path)| Module { path, import_path });
    Ok(ModuleList {
        parent: folder.to_owned(),
        modules: modules.collect(),
    })
}
