//! What a model says of itself, and an outline of its graph, as metadata.

use std::collections::BTreeMap;

use super::digest::{self, NewNames};
use super::model::{Entry, Model, Port};
use crate::checkpoint::format::summary::ListSummary;
use crate::checkpoint::format::tally::Tally;
use crate::error::Result;
use crate::text::plural;

pub(crate) const GRAPH_KEY: &str = "onnx.graph";

pub(super) fn of(model: &Model, tally: &mut Tally) -> Result<BTreeMap<String, String>> {
    let mut metadata: BTreeMap<String, String> = BTreeMap::new();
    let mut add = |key: String, value: &str| -> Result<()> {
        tally.count_metadata(&key, value)?;
        metadata
            .entry(key)
            .and_modify(|held| held.extend(["\n", value]))
            .or_insert_with(|| value.to_owned());
        Ok(())
    };

    add(GRAPH_KEY.to_owned(), &graph(model, &NewNames::default()))?;
    add("onnx.operators".to_owned(), &operators(model))?;
    add("onnx.inputs".to_owned(), &inputs(model))?;
    add("onnx.outputs".to_owned(), &names(&model.graph.outputs))?;
    for Entry { key, value } in &model.header {
        add(format!("onnx.{key}"), value)?;
    }
    for Entry { key, value } in &model.opsets {
        add(format!("onnx.opset.{key}"), value)?;
    }
    for Entry { key, value } in &model.properties {
        // The graph's hash is made again once weights have new names, and must not replace this.
        let prefix = if key == GRAPH_KEY { "metadata." } else { "" };
        add(format!("{prefix}{key}"), value)?;
    }
    Ok(metadata)
}

/// The value of [`GRAPH_KEY`], where some initializers go by `new_names`.
pub(super) fn graph(model: &Model, new_names: &NewNames) -> String {
    let nodes: usize = model.graphs().iter().map(|graph| graph.nodes.len()).sum();
    let hash = digest::of(model, new_names);
    format!("{}, hash {hash:032x}", plural(nodes, "node"))
}

/// How often each operator occurs, a line each, so that a report shows which came and went.
fn operators(model: &Model) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for node in model.graphs().iter().flat_map(|graph| &graph.nodes) {
        *counts.entry(node.operator.full_name()).or_default() += 1;
    }
    let lines = counts.iter().map(|(name, count)| format!("{count} {name}"));
    Vec::from_iter(lines).join("\n")
}

/// Those that a caller has to give. Old models list every initializer as an input too.
fn inputs(model: &Model) -> String {
    let graph = &model.graph;
    let initializers = graph.initializers.iter().map(|record| record.name());
    let initializers: foldhash::HashSet<&str> = initializers.collect();
    let is_required = |port: &&Port| !initializers.contains(port.name.as_str());
    names(graph.inputs.iter().filter(is_required))
}

fn names<'a>(ports: impl IntoIterator<Item = &'a Port>) -> String {
    let mut list = ListSummary::default();
    for port in ports {
        list.push(port.name.clone());
    }
    list.finish()
}
