//! What is kept of an ONNX file once it is parsed: its graphs, and where each tensor's values are.

use std::ops::Range;

use super::list::List;

#[derive(Default)]
pub(crate) struct Model {
    /// For messages.
    pub(super) file: String,
    /// Its producer, versions and the like, each under the name of its field.
    pub(super) header: Vec<Entry>,
    /// The version of each set of operators, by its domain.
    pub(super) opsets: Vec<Entry>,
    /// `metadata_props`.
    pub(super) properties: Vec<Entry>,
    pub(super) graph: Graph,
    /// Its functions, and the graphs that train it.
    pub(super) side_graphs: Vec<SideGraph>,
    /// Of the fields that may bear on what it computes, and are not kept otherwise.
    pub(super) remainder_hash: u128,
    /// How much of that is in fields that `onnx.proto` did not have when this was written.
    pub(super) unknown_bytes: u64,
}

#[derive(Default)]
pub(super) struct Entry {
    pub key: String,
    pub value: String,
}

/// A function or a training graph: one that is neither the main graph nor part of a node.
#[derive(Default)]
pub(super) struct SideGraph {
    pub name: String,
    pub graph: Graph,
    /// What a function takes for the attributes that its caller leaves out.
    pub defaults: Vec<Attribute>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub nodes: Vec<Node>,
    pub initializers: Vec<Record>,
    /// For a constant that `dynamo=True` computed: its name, and what from.
    pub folded_from: Vec<Entry>,
}

/// An input or an output of a graph.
#[derive(Default)]
pub(super) struct Port {
    pub name: String,
    /// Of its type and shape.
    pub type_hash: u128,
}

#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    pub operator: Operator,
    /// The names of values. An optional one that is left out has the empty name.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<Attribute>,
    /// Where in the model's code it came from, as `torch.export` recorded that.
    pub name_scopes: Option<String>,
    pub class_hierarchy: Option<String>,
}

#[derive(Default)]
pub(super) struct Operator {
    /// Empty for ONNX's own.
    pub domain: String,
    pub name: String,
    pub overload: String,
}

#[derive(Default)]
pub(super) struct Attribute {
    pub name: String,
    /// Its value, if that is one integer.
    pub integer: Option<i64>,
    /// Of all its values that are not among `tensors` and `graphs`.
    pub settings_hash: u128,
    pub tensors: Vec<Record>,
    pub graphs: Vec<Graph>,
}

/// A tensor, as the file describes it.
pub(super) enum Record {
    Dense(Dense),
    Sparse(Box<Sparse>),
}

pub(super) struct Dense {
    pub name: String,
    pub data_type: u64,
    pub shape: Vec<u64>,
    pub data: Data,
}

pub(super) struct Sparse {
    pub shape: Vec<u64>,
    pub values: Dense,
    /// One without values may have none.
    pub indices: Option<Dense>,
}

/// Where a tensor's values are.
pub(super) enum Data {
    /// Little-endian bytes of the model's file. The range is empty if there are no values.
    Raw(Range<u64>),
    /// In the field that its data type calls for.
    Typed(List),
    External(External),
}

/// Raw bytes in another file.
#[derive(Default)]
pub(super) struct External {
    /// From the model's folder, unchecked.
    pub location: String,
    pub offset: u64,
    pub length: Option<u64>,
}

impl Operator {
    /// Whether it is ONNX's own operator `name`.
    pub fn is(&self, name: &str) -> bool {
        self.domain.is_empty() && self.name == name
    }

    /// With its domain and overload, if it has them.
    pub fn full_name(&self) -> String {
        let mut name = self.name.clone();
        if !self.domain.is_empty() {
            name = format!("{}.{name}", self.domain);
        }
        if !self.overload.is_empty() {
            name = format!("{name}:{}", self.overload);
        }
        name
    }
}

impl Node {
    /// What its tensors are named after. Unlike its own name, an output's is required, and unique.
    pub fn label(&self) -> &str {
        let output = self.outputs.iter().find(|output| !output.is_empty());
        output.unwrap_or(&self.name)
    }

    /// The value of its attribute `name`, if that is one integer.
    pub fn integer(&self, name: &str) -> Option<i64> {
        let mut attributes = self.attributes.iter();
        attributes.find(|attribute| attribute.name == name)?.integer
    }
}

impl Attribute {
    /// Whether it has tensors, or graphs that may.
    pub fn may_hold_tensors(&self) -> bool {
        !self.tensors.is_empty() || !self.graphs.is_empty()
    }
}

impl Record {
    pub fn name(&self) -> &str {
        match self {
            Self::Dense(dense) => &dense.name,
            Self::Sparse(sparse) => &sparse.values.name,
        }
    }

    pub fn shape(&self) -> &[u64] {
        match self {
            Self::Dense(dense) => &dense.shape,
            Self::Sparse(sparse) => &sparse.shape,
        }
    }

    /// The tensors in which it is stored.
    pub fn parts(&self) -> Vec<&Dense> {
        match self {
            Self::Dense(dense) => vec![dense],
            Self::Sparse(sparse) => [&sparse.values]
                .into_iter()
                .chain(&sparse.indices)
                .collect(),
        }
    }
}

impl Graph {
    /// Every graph within its nodes, at any depth.
    fn subgraphs(&self) -> Vec<&Self> {
        let mut graphs = Vec::new();
        for attribute in self.nodes.iter().flat_map(|node| &node.attributes) {
            for subgraph in &attribute.graphs {
                graphs.push(subgraph);
                graphs.extend(subgraph.subgraphs());
            }
        }
        graphs
    }
}

impl Model {
    /// The main graph, and then the others.
    pub(super) fn graphs(&self) -> Vec<&Graph> {
        [vec![&self.graph], self.other_graphs()].concat()
    }

    /// The graphs within the main one's nodes, and the side graphs with those within theirs.
    pub(super) fn other_graphs(&self) -> Vec<&Graph> {
        let mut graphs = self.graph.subgraphs();
        for side_graph in &self.side_graphs {
            graphs.push(&side_graph.graph);
            graphs.extend(side_graph.graph.subgraphs());
        }
        graphs
    }
}
