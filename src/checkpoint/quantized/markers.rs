//! What a file for ComfyUI says of its own layers, outside their parts.
//!
//! Older files have a tensor `scaled_fp8`, which marks all the layers under its prefix. Newer ones may
//! give each layer's settings in the header.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;
use twox_hash::XxHash3_128;

use super::schemes::comfy;
use super::siblings::{leaf_of, module_of};
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::text::json;

const HEADER_KEY: &str = "_quantization_metadata";
const OLD_MARKER: &str = "scaled_fp8";
/// Its length says how ComfyUI is to multiply, and it holds nothing.
const OLD_MARKER_LENS: [u64; 2] = [0, 2];
/// Bounds the look-ups for one name. A marker's prefix is that of a whole model, and is short.
const MAX_PREFIX_DEPTH: usize = 8;
/// What may precede a diffusion model's names in a file. The header may have it or lack it.
const MODEL_PREFIXES: [&str; 5] = [
    "model.diffusion_model.",
    "diffusion_model.",
    "model.model.",
    "model.",
    "net.",
];

#[derive(Default)]
pub(super) struct Markers {
    pub has_header: bool,
    /// The header's settings, by layer.
    layers: HashMap<String, Value>,
    /// Of the header's whole text.
    header_hash: u128,
    /// The old markers, by their prefixes.
    old_markers: BTreeMap<String, Tensor>,
}

impl Markers {
    pub fn are_in(contents: &Contents) -> bool {
        contents.metadata.contains_key(HEADER_KEY) || contents.tensors.iter().any(is_old_marker)
    }

    /// Reads them. The old markers are taken out, as they are no tensors of the model.
    pub fn take(contents: &mut Contents) -> Result<Self> {
        let mut markers = Self::default();
        if let Some(text) = contents.metadata.get(HEADER_KEY) {
            markers.has_header = true;
            markers.header_hash = XxHash3_128::oneshot(text.as_bytes());
            markers.add_header(text)?;
        }
        for marker in contents
            .tensors
            .extract_if(.., |tensor| is_old_marker(tensor))
        {
            let prefix = module_of(marker.name()).to_owned();
            markers.old_markers.insert(prefix, marker);
        }
        Ok(markers)
    }

    /// The settings that the header gives a module.
    pub fn layer(&self, module: &str) -> Option<&Value> {
        if self.layers.is_empty() {
            return None;
        }
        if let Some(settings) = self.layers.get(module) {
            return Some(settings);
        }
        MODEL_PREFIXES
            .iter()
            .find_map(|prefix| match module.strip_prefix(prefix) {
                Some(bare) => self.layers.get(bare),
                None => self.layers.get(&format!("{prefix}{module}")),
            })
    }

    /// Whether an old marker covers a module.
    pub fn marks(&self, module: &str) -> bool {
        self.covering(module).next().is_some()
    }

    /// All that the markers may be saying of a module.
    pub fn layout_of(&self, module: &str) -> String {
        let is_marked = self.marks(module);
        match self.layer(module) {
            Some(settings) if !settings.is_null() => format!("{is_marked} {settings}"),
            // The header may describe it under a name that we did not match.
            _ => format!("{is_marked} {:x}", self.header_hash),
        }
    }

    /// Lists with each weight's parts the markers that cover it, so that the loss of one shows.
    /// An old marker that covers no weight is an ordinary tensor again.
    pub fn record_in(&self, tensors: &mut Vec<Tensor>) {
        let mut listed = HashSet::default();
        for weight in tensors.iter_mut() {
            let Some(parts) = weight.history.parts.as_mut().map(Arc::make_mut) else {
                continue;
            };
            let name = weight.descriptor.name();
            let module = module_of(name).trim_end_matches('.');
            // ComfyUI takes a layer's settings from either place.
            if self.layer(module).is_some() || parts.has(comfy::SETTINGS) {
                parts.markers.insert("ComfyUI's settings".to_owned());
            }
            for marker in self.covering(name) {
                let text = format!("{OLD_MARKER} {} {:?}", marker.dtype(), marker.shape());
                parts.markers.insert(text);
                listed.insert(marker.name());
            }
        }
        for marker in self.old_markers.values() {
            if !listed.contains(marker.name()) {
                tensors.push(marker.clone());
            }
        }
    }

    /// The old markers whose prefixes start `name`.
    fn covering<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Tensor> {
        let dots = name.match_indices('.').take(MAX_PREFIX_DEPTH);
        let prefixes = dots.map(|(dot, _)| &name[..=dot]).chain([""]);
        prefixes.filter_map(|prefix| self.old_markers.get(prefix))
    }

    fn add_header(&mut self, text: &str) -> Result<()> {
        if let Ok(header) = json::parse(text) {
            self.add_layers(header);
            return Ok(());
        }
        // Shards that list different layers have a line each.
        for line in text.lines() {
            let header = json::parse(line).map_err(|error| {
                let cause = format!("the header's {HEADER_KEY} is not valid JSON: {error}");
                let advice = "the checkpoint is damaged; --raw compares the tensors as stored";
                Error::new(ErrorKind::Invalid, cause, advice)
            })?;
            self.add_layers(header);
        }
        Ok(())
    }

    fn add_layers(&mut self, mut header: Value) {
        let Some(Value::Object(layers)) = header.get_mut("layers").map(Value::take) else {
            return;
        };
        for (layer, settings) in layers {
            match self.layers.get_mut(&layer) {
                // Shards that disagree on a layer leave it without a format.
                Some(earlier) if *earlier != settings => *earlier = Value::Null,
                Some(_) => {}
                None => {
                    self.layers.insert(layer, settings);
                }
            }
        }
    }
}

fn is_old_marker(tensor: &Tensor) -> bool {
    tensor.name().ends_with(OLD_MARKER)
        && leaf_of(tensor.name()) == OLD_MARKER
        && OLD_MARKER_LENS.contains(&tensor.descriptor.elements())
}
