//! Finds every tensor of a model, wherever it lies, and names it.
//!
//! | a tensor that is | goes by |
//! |---|---|
//! | an initializer | its name |
//! | a `Constant`'s value | the node's output |
//! | any other attribute | `OUTPUT.ATTRIBUTE`, and `.0`, `.1`, … after that if there are several |
//!
//! Subgraphs and functions may repeat a name. Each such tensor then has its scope before its name.

use std::rc::Rc;

use foldhash::HashMap;

use super::model::{Attribute, Graph, Model, Node, Record};
use crate::checkpoint::format::tally::{Tally, check_name};
use crate::error::Result;

pub(super) struct Listed<'a> {
    pub name: String,
    pub record: &'a Record,
    /// The way to its graph: empty for the main one, or ending in `/`.
    scope: Rc<str>,
}

pub(super) fn all<'a>(model: &'a Model, tally: &mut Tally) -> Result<Vec<Listed<'a>>> {
    let mut walk = Walk {
        listed: Vec::new(),
        tally,
    };
    walk.graph(&model.graph, &Rc::from(""))?;
    for side_graph in &model.side_graphs {
        let scope = walk.scope("", &side_graph.name)?;
        walk.graph(&side_graph.graph, &scope)?;
        for default in &side_graph.defaults {
            if default.may_hold_tensors() {
                let name = format!("{}.{}", side_graph.name, default.name);
                walk.attribute(default, &name, &scope)?;
            }
        }
    }
    walk.qualify_repeated_names()?;
    Ok(walk.listed)
}

struct Walk<'a, 't> {
    listed: Vec<Listed<'a>>,
    tally: &'t mut Tally,
}

impl<'a> Walk<'a, '_> {
    fn graph(&mut self, graph: &'a Graph, scope: &Rc<str>) -> Result<()> {
        for node in &graph.nodes {
            self.node(node, scope)?;
        }
        for record in &graph.initializers {
            self.add(record.name().to_owned(), record, scope)?;
        }
        Ok(())
    }

    fn node(&mut self, node: &'a Node, scope: &Rc<str>) -> Result<()> {
        let label = node.label();
        if let [value] = &node.attributes[..]
            && node.operator.is("Constant")
        {
            return self.attribute(value, label, scope);
        }
        for attribute in &node.attributes {
            if attribute.may_hold_tensors() {
                self.attribute(attribute, &format!("{label}.{}", attribute.name), scope)?;
            }
        }
        Ok(())
    }

    fn attribute(&mut self, attribute: &'a Attribute, name: &str, scope: &Rc<str>) -> Result<()> {
        for (index, record) in attribute.tensors.iter().enumerate() {
            let name = numbered(name, index, attribute.tensors.len());
            self.add(name, record, scope)?;
        }
        for (index, graph) in attribute.graphs.iter().enumerate() {
            let inner = self.scope(scope, &numbered(name, index, attribute.graphs.len()))?;
            self.graph(graph, &inner)?;
        }
        Ok(())
    }

    fn scope(&mut self, outer: &str, name: &str) -> Result<Rc<str>> {
        let scope = format!("{outer}{name}/");
        self.tally.count_record(&scope, &[])?;
        Ok(scope.into())
    }

    fn add(&mut self, name: String, record: &'a Record, scope: &Rc<str>) -> Result<()> {
        check_name(&name)?;
        self.tally.count_record(&name, record.shape())?;
        self.listed.push(Listed {
            name,
            record,
            scope: scope.clone(),
        });
        Ok(())
    }

    fn qualify_repeated_names(&mut self) -> Result<()> {
        let mut counts: HashMap<String, usize> = HashMap::default();
        for tensor in &self.listed {
            *counts.entry(tensor.name.clone()).or_default() += 1;
        }
        for tensor in &mut self.listed {
            if counts[&tensor.name] > 1 {
                self.tally.count_record(&tensor.scope, &[])?;
                tensor.name.insert_str(0, &tensor.scope);
            }
        }
        Ok(())
    }
}

fn numbered(name: &str, index: usize, count: usize) -> String {
    match count {
        1 => name.to_owned(),
        _ => format!("{name}.{index}"),
    }
}
