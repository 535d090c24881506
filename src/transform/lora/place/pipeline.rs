//! Finds the weight that a path in one model of a diffusion pipeline stands for.

use foldhash::HashMap;

use super::lookup::Found;
use super::unet::Unet;
use crate::checkpoint::Tensor;
use crate::transform::lora::components::{self, ComponentPath, Spelling};
use crate::transform::lora::module::{Module, ModulePath};

/// The prefix of a checkpoint that is one model.
const NO_PREFIX: &str = "";

/// The weights of each model of a checkpoint, by the prefix of their names.
pub(super) struct Pipeline<'a> {
    models: HashMap<&'static str, Model<'a>>,
}

impl<'a> Pipeline<'a> {
    /// The models among `tensors` that `modules` may belong to.
    pub fn new(tensors: &'a [Tensor], modules: &[Module]) -> Self {
        let mut models = HashMap::default();
        let mut components_named = 0;
        for component in components::all() {
            let is_in_component = |module: &Module| match &module.path {
                ModulePath::InComponent(path) => std::ptr::eq(path.component, component),
                ModulePath::InModel(_) => false,
            };
            if modules.iter().any(is_in_component) {
                components_named += 1;
                for &prefix in component.in_checkpoint {
                    models.insert(prefix, Model::new(tensors, prefix));
                }
            }
        }
        // Names without a prefix do not say which model they are, and two text encoders have the same.
        if components_named == 1 {
            models.insert(NO_PREFIX, Model::new(tensors, NO_PREFIX));
        }
        Self { models }
    }

    pub fn find_weight(&self, path: &ComponentPath) -> Found {
        let mut found = Found::Nothing;
        for prefix in path.component.in_checkpoint.iter().chain(&[NO_PREFIX]) {
            if let Some(model) = self.models.get(prefix) {
                found = found.and(model.find_weight(path));
            }
        }
        found
    }
}

struct Model<'a> {
    by_path: HashMap<&'a str, Found>,
    by_flattened_path: HashMap<String, Found>,
    unet: Option<Unet>,
    /// For a UNet in the original naming.
    by_translated_path: HashMap<String, Found>,
}

impl<'a> Model<'a> {
    fn new(tensors: &'a [Tensor], prefix: &str) -> Self {
        let mut by_path: HashMap<&str, Found> = HashMap::default();
        let mut by_flattened_path: HashMap<String, Found> = HashMap::default();
        for (index, tensor) in tensors.iter().enumerate() {
            let name = tensor.name().strip_prefix(prefix);
            let Some(path) = name.and_then(|name| name.strip_suffix(".weight")) else {
                continue;
            };
            let path = without_text_model(path);
            let found = by_path.entry(path).or_default();
            *found = found.and(Found::One(index));
            let found = by_flattened_path.entry(flatten(path)).or_default();
            *found = found.and(Found::One(index));
        }

        let paths: Vec<&str> = by_flattened_path.keys().map(String::as_str).collect();
        let unet = Unet::of(&paths);
        let mut by_translated_path: HashMap<String, Found> = HashMap::default();
        for (path, &weight) in &by_flattened_path {
            if let Some(translated) = unet.and_then(|unet| unet.translate(path)) {
                let found = by_translated_path.entry(translated).or_default();
                *found = found.and(weight);
            }
        }
        Self {
            by_path,
            by_flattened_path,
            unet,
            by_translated_path,
        }
    }

    fn find_weight(&self, ComponentPath { spelling, path, .. }: &ComponentPath) -> Found {
        let path = without_text_model(path);
        let found = match spelling {
            Spelling::Dotted => self.by_path.get(path),
            Spelling::Flattened => self.by_flattened_path.get(path),
        };
        let found = found.or_else(|| self.find_in_other_naming(&flatten(path)));
        found.copied().unwrap_or_default()
    }

    fn find_in_other_naming(&self, path: &str) -> Option<&Found> {
        match self.unet?.translate(path) {
            Some(translated) => self.by_flattened_path.get(&translated),
            None => self.by_translated_path.get(path),
        }
    }
}

fn flatten(path: &str) -> String {
    path.replace('.', "_")
}

/// transformers 5 dropped this level from CLIP's text encoder, so either side may lack it.
fn without_text_model(path: &str) -> &str {
    let rest = path.strip_prefix("text_model");
    rest.and_then(|rest| rest.strip_prefix(['.', '_']))
        .unwrap_or(path)
}
