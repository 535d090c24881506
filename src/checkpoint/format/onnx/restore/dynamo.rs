//! What `dynamo=True` records of the code that a node or a constant came from.

use foldhash::HashMap;

use super::module::Module;
use crate::checkpoint::format::onnx::model::{Model, Node};

const LINEAR_CLASS: &str = "torch.nn.modules.linear.Linear";
const LINEAR_OPERATION: &str = "aten.linear.default";
const EMBEDDING_CLASS: &str = "torch.nn.modules.sparse.Embedding";
const EMBEDDING_OPERATION: &str = "aten.embedding.default";

/// How the name starts of the product that `linear` becomes: without a bias, and with one. A product
/// that the model's code asks for is `node_matmul`.
const LINEAR_NODE_NAMES: [&str; 2] = ["node_linear", "node_MatMul_"];

/// The operation that a node is part of, and the innermost module around it.
pub(super) struct Call<'a> {
    module: Module,
    class: &'a str,
    operation: &'a str,
}

impl<'a> Call<'a> {
    /// Both lists have an item for each module around the node, and then one for the operation.
    pub fn of(node: &'a Node) -> Option<Self> {
        let [.., path, _] = python_list(node.name_scopes.as_deref()?)?[..] else {
            return None;
        };
        let [.., class, operation] = python_list(node.class_hierarchy.as_deref()?)?[..] else {
            return None;
        };
        Some(Self {
            module: Module::new(path),
            class,
            operation,
        })
    }

    /// Its module, if the matrix that it multiplies by is that module's weight, transposed.
    ///
    /// Another class than `Linear` may give `linear` any matrix, so `folding` has to vouch for it.
    pub fn into_linear(self, folding: Option<&Folding>) -> Option<Module> {
        let is_of_own_weight = self.class == LINEAR_CLASS
            || folding.and_then(Folding::module).as_ref() == Some(&self.module);
        (self.operation == LINEAR_OPERATION && is_of_own_weight).then_some(self.module)
    }

    /// Its module, if that is an `Embedding` that looks rows up.
    pub fn into_embedding(self) -> Option<Module> {
        let is_lookup = self.class == EMBEDDING_CLASS && self.operation == EMBEDDING_OPERATION;
        is_lookup.then_some(self.module)
    }
}

/// The values that the exporter computed a constant from, those on the way included.
pub(super) struct Folding<'a> {
    sources: &'a str,
}

impl<'a> Folding<'a> {
    /// By the constant's name.
    pub fn all(model: &'a Model) -> HashMap<&'a str, Self> {
        let mut foldings = HashMap::default();
        for entry in &model.graph.folded_from {
            let sources = entry.value.as_str();
            foldings.insert(entry.key.as_str(), Self { sources });
        }
        foldings
    }

    /// For a product that a quantizer has replaced. That drops the [`Call`], and adds to the name.
    pub fn linear_of(&self, product: &Node) -> Option<Module> {
        let mut starts = LINEAR_NODE_NAMES.iter();
        if !starts.any(|start| product.name.starts_with(start)) {
            return None;
        }
        self.module()
    }

    /// The module whose weight it was computed from, in one step.
    fn module(&self) -> Option<Module> {
        match python_list(self.sources)?[..] {
            [source] => Module::of_parameter(source, "weight"),
            _ => None,
        }
    }
}

/// The items of `['a', 'b']`. `None` if one of them needed escapes.
fn python_list(text: &str) -> Option<Vec<&str>> {
    let items = text.strip_prefix("['")?.strip_suffix("']")?;
    let is_plain = !items.contains(['\\', '"']);
    is_plain.then(|| items.split("', '").collect())
}
