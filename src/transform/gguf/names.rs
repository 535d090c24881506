//! The names of tensors in the two formats.

use super::architectures::{self, Architecture, Change, HEAD, Module};
use crate::catalog::Catalog;

/// A name such as `blk.3.attn_q.weight` or `token_embd.weight`, taken apart.
#[derive(Clone, Copy)]
pub(super) struct GgufName<'a> {
    /// The number of its block, if it is in one.
    pub block: Option<&'a str>,
    /// All that follows that number.
    path: &'a str,
    pub module: &'a str,
    /// What follows the module, with its dot. It may be empty.
    pub leaf: &'a str,
}

/// What the table says of a GGUF tensor.
pub(super) struct Entry<'a> {
    module: &'static Module,
    block: Option<&'a str>,
    leaf: &'a str,
    pub change: Change,
}

impl<'a> GgufName<'a> {
    pub fn parse(name: &'a str) -> Self {
        let in_block = name
            .strip_prefix("blk.")
            .and_then(|rest| rest.split_once('.'));
        let path = in_block.map_or(name, |(_, path)| path);
        let (module, leaf) = path.split_at(path.rfind('.').unwrap_or(path.len()));
        Self {
            block: in_block.map(|(block, _)| block),
            path,
            module,
            leaf,
        }
    }

    /// The same name with another module in it.
    pub fn with_module(self, module: &str) -> String {
        match self.block {
            Some(block) => format!("blk.{block}.{module}{}", self.leaf),
            None => format!("{module}{}", self.leaf),
        }
    }

    pub fn look_up(self, architecture: &Architecture) -> Option<Entry<'a>> {
        let find = |key: &str| match self.block {
            Some(_) => architecture.block_module(key),
            None => architectures::outer_module(key),
        };
        let (module, leaf) = match find(self.path) {
            Some(parameter) => (parameter, ""),
            None => (find(self.module)?, self.leaf),
        };
        Some(Entry {
            module,
            block: self.block,
            leaf,
            change: change_to_leaf(module, leaf),
        })
    }
}

/// A module's other tensors, such as `input_scale`, are only renamed.
fn change_to_leaf(module: &Module, leaf: &str) -> Change {
    match leaf {
        ".weight" | "" => module.change,
        ".bias" if module.change != Change::Norm => module.change,
        _ => Change::Nothing,
    }
}

/// What the converter does to the tensor of this Hugging Face name. `None` if it is not in the table.
pub(super) fn change_of(name: &str, architecture: &Architecture) -> Option<Change> {
    let mut prefixes = KNOWN_PREFIXES.iter();
    let mut path = match prefixes.find(|known| known.is_in_backbone(name)) {
        Some(known) => &name[known.backbone.len()..],
        None => name,
    };
    if let Some(numbered) = path.strip_prefix("layers.") {
        (_, path) = numbered.split_once('.')?;
    }
    for module in architecture.modules() {
        if let Some(leaf @ (".weight" | ".bias" | "")) = path.strip_prefix(module.hugging_face) {
            return Some(change_to_leaf(module, leaf));
        }
    }
    None
}

/// Where a Hugging Face checkpoint has the backbone, and where the head.
#[derive(Clone, Copy)]
pub(super) struct Prefixes {
    backbone: &'static str,
    head: &'static str,
}

/// Those that the converter accepts, the usual ones first.
const KNOWN_PREFIXES: [Prefixes; 5] = [
    prefixes("model.", ""),
    // The language model within a multimodal one.
    prefixes("model.language_model.", ""),
    prefixes("language_model.model.", "language_model."),
    prefixes("language_model.", ""),
    // A bare backbone, as embedding models are saved.
    prefixes("", ""),
];

/// How the names within a backbone start.
const BACKBONE_STARTS: [&str; 3] = ["layers.", "embed_tokens.", "norm."];

const fn prefixes(backbone: &'static str, head: &'static str) -> Prefixes {
    Prefixes { backbone, head }
}

impl Prefixes {
    pub fn of(catalog: &Catalog) -> Self {
        for known in KNOWN_PREFIXES {
            let mut tensors = catalog.tensors().iter();
            if tensors.any(|tensor| known.is_in_backbone(tensor.name())) {
                return known;
            }
        }
        KNOWN_PREFIXES[0]
    }

    fn is_in_backbone(self, name: &str) -> bool {
        let Some(path) = name.strip_prefix(self.backbone) else {
            return false;
        };
        BACKBONE_STARTS.iter().any(|start| path.starts_with(start))
    }

    /// The Hugging Face name of `path` within a block.
    pub fn in_block(self, block: &str, path: &str) -> String {
        format!("{}layers.{block}.{path}", self.backbone)
    }

    pub fn hugging_face_name(self, entry: &Entry) -> String {
        let module = entry.module.hugging_face;
        let path = format!("{module}{}", entry.leaf);
        match entry.block {
            Some(block) => self.in_block(block, &path),
            None if module == HEAD.hugging_face => format!("{}{path}", self.head),
            None => format!("{}{path}", self.backbone),
        }
    }
}
