//! Which nodes take each value of a model.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::is_made_up;
use crate::checkpoint::format::onnx::model::{Model, Node};

/// A node, and which of its inputs a value is.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub node: &'a Node,
    pub position: usize,
}

/// It goes by names alone. Where two graphs repeat a name, each value seems to have the other's uses too.
#[derive(Default)]
pub(super) struct Uses<'a> {
    /// To be copied is no use.
    by_value: HashMap<&'a str, Vec<Use<'a>>>,
    /// The values that a graph hands out.
    outputs: HashSet<&'a str>,
    /// Those of the main graph.
    initializers: HashSet<&'a str>,
    /// The initializer that stands for each tensor that torch left out.
    originals: BTreeMap<&'a str, &'a str>,
}

impl<'a> Uses<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut uses = Self::default();
        let initializers = model.graph.initializers.iter();
        uses.initializers = initializers.map(|record| record.name()).collect();
        for port in model.graphs().iter().flat_map(|graph| &graph.outputs) {
            uses.outputs.insert(&port.name);
        }
        for node in &model.graph.nodes {
            if uses.is_copying(node) {
                uses.originals.insert(&node.outputs[0], &node.inputs[0]);
            } else {
                uses.add(node);
            }
        }
        // torch leaves tensors out only in the main graph, so no other has copies.
        for node in model.other_graphs().iter().flat_map(|graph| &graph.nodes) {
            uses.add(node);
        }
        uses
    }

    /// torch puts a node `Identity_3` in the place of a tensor that it leaves out, and gives the output
    /// that tensor's name. A value that the model's code computes has the path of a node instead.
    fn is_copying(&self, node: &Node) -> bool {
        let ([input], [output]) = (&node.inputs[..], &node.outputs[..]) else {
            return false;
        };
        let is_tensor_name = is_made_up(output) || (output.contains('.') && !output.contains('/'));
        node.operator.is("Identity")
            && node.name.starts_with("Identity_")
            && self.initializers.contains(input.as_str())
            && is_tensor_name
            && !self.outputs.contains(output.as_str())
    }

    fn add(&mut self, node: &'a Node) {
        for (position, input) in node.inputs.iter().enumerate() {
            let uses = self.by_value.entry(input).or_default();
            uses.push(Use { node, position });
        }
    }

    /// `None` for a value that also leaves its graph, since then not all of its uses are known.
    pub fn of_value(&self, name: &str) -> Option<&[Use<'a>]> {
        if self.outputs.contains(name) {
            return None;
        }
        Some(self.by_value.get(name).map_or(&[], Vec::as_slice))
    }

    /// `None` unless the value is known to have exactly one use.
    pub fn only_use_of(&self, name: &str) -> Option<Use<'a>> {
        match self.of_value(name)? {
            &[only] => Some(only),
            _ => None,
        }
    }

    /// The only use of what `node` computes.
    pub fn only_use_after(&self, node: &Node) -> Option<Use<'a>> {
        self.only_use_of(node.outputs.first()?)
    }

    /// Whether it is an initializer of the main graph, or a copy of one.
    pub fn is_stored(&self, name: &str) -> bool {
        self.initializers.contains(name) || self.originals.contains_key(name)
    }

    /// `None` unless `name` is a copy.
    pub fn original_of(&self, name: &str) -> Option<&'a str> {
        self.originals.get(name).copied()
    }

    /// One name for a tensor and all of its copies.
    pub fn original_or_self(&self, name: &'a str) -> &'a str {
        self.original_of(name).unwrap_or(name)
    }

    /// The name of each copy, with its original's.
    pub fn copies(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.originals
            .iter()
            .map(|(&copy, &original)| (copy, original))
    }
}

impl Use<'_> {
    /// Whether the value is the right operand of a product, or its codes are.
    pub fn is_right_operand(self) -> bool {
        position_of_right_operand(self.node) == Some(self.position)
    }

    /// Whether the value is the codes that the node turns into floats.
    pub fn is_dequantized(self) -> bool {
        self.node.operator.name == "DequantizeLinear" && self.position == 0
    }
}

/// What `node` multiplies by, if it is a product.
pub(super) fn right_operand(node: &Node) -> Option<&str> {
    let operand = node.inputs.get(position_of_right_operand(node)?)?;
    Some(operand)
}

fn position_of_right_operand(node: &Node) -> Option<usize> {
    match node.operator.name.as_str() {
        "MatMul" | "MatMulInteger" | "DynamicQuantizeMatMul" | "MatMulIntegerToFloat" => Some(1),
        "QLinearMatMul" => Some(3),
        _ => None,
    }
}
