//! Which nodes take each value of a model.

use foldhash::{HashMap, HashSet};

use crate::checkpoint::format::onnx::model::{Model, Node};

/// A node, and which of its inputs a value is.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub node: &'a Node,
    pub position: usize,
}

/// It goes by names alone. Where two graphs repeat a name, each value seems to have the other's uses too.
pub(super) struct Uses<'a> {
    by_value: HashMap<&'a str, Vec<Use<'a>>>,
    /// The values that a graph hands out.
    outputs: HashSet<&'a str>,
    /// Those of the main graph.
    initializers: HashSet<&'a str>,
}

impl<'a> Uses<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut by_value: HashMap<&str, Vec<Use>> = HashMap::default();
        let mut outputs = HashSet::default();
        for graph in model.graphs() {
            outputs.extend(graph.outputs.iter().map(|port| port.name.as_str()));
            for node in &graph.nodes {
                for (position, input) in node.inputs.iter().enumerate() {
                    let uses = by_value.entry(input).or_default();
                    uses.push(Use { node, position });
                }
            }
        }
        let initializers = model.graph.initializers.iter();
        Self {
            by_value,
            outputs,
            initializers: initializers.map(|record| record.name()).collect(),
        }
    }

    /// None for a value that also leaves its graph, since then not all of its uses are known.
    pub fn of_value(&self, name: &str) -> &[Use<'a>] {
        match self.by_value.get(name) {
            Some(uses) if !self.outputs.contains(name) => uses,
            _ => &[],
        }
    }

    pub fn is_initializer(&self, name: &str) -> bool {
        self.initializers.contains(name)
    }
}
