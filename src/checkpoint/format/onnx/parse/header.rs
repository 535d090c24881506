//! `ModelProto`, with its operator sets, functions and training graphs.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Parser;
use super::annotation::Annotation;
use super::attribute::OperatorKind;
use super::graph::STANDARD_DOMAIN;
use crate::checkpoint::format::onnx::model::{Entry, Model, Operator, Port, SideGraph};
use crate::checkpoint::format::onnx::schema::{function, model, opset, training_info};
use crate::checkpoint::format::onnx::wire::Field;
use crate::error::{Error, Result};

/// From this version of the format on, a model has to name its operator sets.
const FIRST_VERSION_WITH_OPSETS: u64 = 3;

impl Parser {
    pub(super) fn model(&mut self, mut rest: Range<u64>) -> Result<Model> {
        let mut model = Model::default();
        let mut header = BTreeMap::new();
        let mut ir_version = 0;
        let mut has_graph = false;
        let mut training_steps = 0;
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                model::IR_VERSION => ir_version = self.wire.number(&field)?,
                model::MODEL_VERSION => {
                    header.insert("model_version", self.wire.number(&field)?.to_string());
                }
                model::GRAPH => {
                    has_graph = true;
                    self.merge_graph(&mut model.graph, field.delimited()?)?;
                }
                model::OPSET_IMPORT => {
                    let opset = self.opset(field.delimited()?)?;
                    self.keep(&mut model.opsets, opset)?;
                }
                model::METADATA_PROPS => {
                    let property = self.entry(field.delimited()?)?;
                    self.keep(&mut model.properties, property)?;
                }
                model::FUNCTIONS => {
                    let function = self.function(field.delimited()?)?;
                    self.keep(&mut model.side_graphs, function)?;
                }
                model::TRAINING_INFO => {
                    for side_graph in self.training_info(field.delimited()?, training_steps)? {
                        self.keep(&mut model.side_graphs, side_graph)?;
                    }
                    training_steps += 1;
                }
                model::CONFIGURATION => self.add_to_remainder(&field)?,
                number => match name_of_text_field(number) {
                    Some(name) => {
                        header.insert(name, self.text(&field)?);
                    }
                    None => self.unknown(&field)?,
                },
            }
        }

        // A file that is cut between two fields is a valid message. Only what it lacks shows the cut.
        if !has_graph {
            return Err(Error::cut_short("truncated: the ONNX model has no graph"));
        }
        if ir_version >= FIRST_VERSION_WITH_OPSETS && model.opsets.is_empty() {
            return Err(Error::cut_short(
                "truncated: the ONNX model lacks the operator sets that follow its graph",
            ));
        }
        header.insert("ir_version", ir_version.to_string());
        for (key, value) in header {
            // Writers differ in whether they leave out an empty field.
            if !value.is_empty() {
                let key = key.to_owned();
                model.header.push(Entry { key, value });
            }
        }
        Ok(model)
    }

    fn opset(&mut self, mut rest: Range<u64>) -> Result<Entry> {
        let mut opset = Entry::default();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                opset::DOMAIN => opset.key = self.text(&field)?,
                opset::VERSION => opset.value = self.wire.number(&field)?.to_string(),
                _ => self.unknown(&field)?,
            }
        }
        if opset.key.is_empty() {
            opset.key = STANDARD_DOMAIN.to_owned();
        }
        Ok(opset)
    }

    fn function(&mut self, mut rest: Range<u64>) -> Result<SideGraph> {
        let mut side_graph = SideGraph::default();
        let mut operator = Operator::default();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                function::NAME => operator.name = self.text(&field)?,
                function::DOMAIN => operator.domain = self.text(&field)?,
                function::OVERLOAD => operator.overload = self.text(&field)?,
                function::INPUT => self.add_untyped_port(&mut side_graph.graph.inputs, &field)?,
                function::OUTPUT => self.add_untyped_port(&mut side_graph.graph.outputs, &field)?,
                function::NODE => {
                    let node = self.node(field.delimited()?)?;
                    self.keep(&mut side_graph.graph.nodes, node)?;
                }
                function::ATTRIBUTE_PROTO => {
                    let default = self.attribute(field.delimited()?, OperatorKind::Other)?;
                    self.keep(&mut side_graph.defaults, default)?;
                }
                function::ATTRIBUTE | function::OPSET_IMPORT => self.add_to_remainder(&field)?,
                function::VALUE_INFO => self.check(&field, Annotation::ValueInfo)?,
                function::METADATA_PROPS => self.check(&field, Annotation::Flat)?,
                function::DOC_STRING => {}
                _ => self.unknown(&field)?,
            }
        }
        side_graph.name = operator.full_name();
        Ok(side_graph)
    }

    fn add_untyped_port(&mut self, ports: &mut Vec<Port>, field: &Field) -> Result<()> {
        let port = Port {
            name: self.text(field)?,
            type_hash: 0,
        };
        self.keep(ports, port)
    }

    fn training_info(&mut self, mut rest: Range<u64>, step: usize) -> Result<[SideGraph; 2]> {
        let side_graph = |part: &str| SideGraph {
            name: format!("training_info.{step}.{part}"),
            ..SideGraph::default()
        };
        let mut initialization = side_graph("initialization");
        let mut algorithm = side_graph("algorithm");
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                training_info::INITIALIZATION => {
                    self.merge_graph(&mut initialization.graph, field.delimited()?)?;
                }
                training_info::ALGORITHM => {
                    self.merge_graph(&mut algorithm.graph, field.delimited()?)?;
                }
                training_info::INITIALIZATION_BINDING | training_info::UPDATE_BINDING => {
                    self.add_to_remainder(&field)?;
                }
                _ => self.unknown(&field)?,
            }
        }
        Ok([initialization, algorithm])
    }
}

fn name_of_text_field(number: u64) -> Option<&'static str> {
    match number {
        model::PRODUCER_NAME => Some("producer_name"),
        model::PRODUCER_VERSION => Some("producer_version"),
        model::DOMAIN => Some("domain"),
        model::DOC_STRING => Some("doc_string"),
        _ => None,
    }
}
