//! One hash of what a model computes: its operators, their settings, and how they are wired to each
//! other and to the tensors. The tensors' values are no part of it.
//!
//! Nor are the names of nodes and of the values between them, which an exporter makes up.

use foldhash::HashMap;
use twox_hash::XxHash3_128;

use super::model::{Attribute, Graph, Model, Node, Port};

/// What initializers go by in reports, where that is not their name in the file.
pub(super) type NewNames = HashMap<String, String>;

pub(super) fn of(model: &Model, new_names: &NewNames) -> u128 {
    let mut digest = Digest {
        hasher: XxHash3_128::default(),
        new_names,
        scopes: Vec::new(),
        values_seen: 0,
    };
    digest.hash(model.remainder_hash);
    digest.graph(&model.graph);
    for side_graph in &model.side_graphs {
        digest.text(&side_graph.name);
        digest.graph(&side_graph.graph);
        digest.attributes(&side_graph.defaults);
    }
    digest.hasher.finish_128()
}

/// What stands for a value in the hash.
#[derive(Clone, Copy)]
enum HashedAs {
    Name,
    /// How many values were computed before it.
    Ordinal(usize),
}

struct Digest<'a> {
    hasher: XxHash3_128,
    new_names: &'a NewNames,
    /// The values of the graph at hand and of those around it, the outermost first.
    scopes: Vec<HashMap<&'a str, HashedAs>>,
    values_seen: usize,
}

impl<'a> Digest<'a> {
    fn graph(&mut self, graph: &'a Graph) {
        self.scopes.push(HashMap::default());
        for record in &graph.initializers {
            self.define(record.name(), HashedAs::Name);
        }
        for input in &graph.inputs {
            self.define(&input.name, HashedAs::Name);
        }
        self.ports(&graph.inputs);
        self.count(graph.nodes.len());
        for node in &graph.nodes {
            self.node(node);
        }
        self.ports(&graph.outputs);
        self.scopes.pop();
    }

    fn ports(&mut self, ports: &[Port]) {
        self.count(ports.len());
        for port in ports {
            self.value(&port.name);
            self.hash(port.type_hash);
        }
    }

    fn node(&mut self, node: &'a Node) {
        self.text(&node.operator.full_name());
        self.count(node.inputs.len());
        for input in &node.inputs {
            self.value(input);
        }
        self.attributes(&node.attributes);

        // Its tensors are named after its output, so that name says which of them it uses.
        let is_named = node.attributes.iter().any(Attribute::may_hold_tensors);
        self.count(node.outputs.len());
        for output in &node.outputs {
            if is_named || output.is_empty() {
                self.define(output, HashedAs::Name);
            } else {
                self.define(output, HashedAs::Ordinal(self.values_seen));
                self.values_seen += 1;
            }
            self.value(output);
        }
    }

    fn attributes(&mut self, attributes: &'a [Attribute]) {
        let mut attributes = Vec::from_iter(attributes);
        attributes.sort_by_key(|attribute| &attribute.name);
        self.count(attributes.len());
        for attribute in attributes {
            self.text(&attribute.name);
            self.hash(attribute.settings_hash);
            self.count(attribute.tensors.len());
            self.count(attribute.graphs.len());
            for graph in &attribute.graphs {
                self.graph(graph);
            }
        }
    }

    fn define(&mut self, name: &'a str, hashed_as: HashedAs) {
        let scope = self.scopes.last_mut().expect("a value is in a graph");
        scope.insert(name, hashed_as);
    }

    fn value(&mut self, name: &str) {
        let hashed_as = self.scopes.iter().rev().find_map(|scope| scope.get(name));
        if let Some(&HashedAs::Ordinal(ordinal)) = hashed_as {
            self.hasher.write(b"#");
            self.count(ordinal);
        } else {
            self.hasher.write(b"'");
            self.text(self.new_names.get(name).map_or(name, String::as_str));
        }
    }

    fn text(&mut self, text: &str) {
        self.count(text.len());
        self.hasher.write(text.as_bytes());
    }

    fn count(&mut self, count: usize) {
        self.hasher.write(&(count as u64).to_le_bytes());
    }

    fn hash(&mut self, hash: u128) {
        self.hasher.write(&hash.to_le_bytes());
    }
}
