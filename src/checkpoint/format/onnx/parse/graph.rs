//! `GraphProto` and `NodeProto`.

use std::ops::Range;

use twox_hash::XxHash3_128;

use super::Parser;
use super::annotation::Annotation;
use super::attribute::OperatorKind;
use crate::checkpoint::format::onnx::model::{Entry, Graph, Node, Port, Record};
use crate::checkpoint::format::onnx::schema::{entry, graph, node, value_info};
use crate::checkpoint::format::onnx::wire::Field;
use crate::checkpoint::format::tally::check_name;
use crate::error::{Error, Result};

/// Protobuf's libraries stop at 100 messages within each other, and a subgraph takes three.
const MAX_DEPTH: usize = 34;

/// Another spelling of the empty domain.
pub(super) const STANDARD_DOMAIN: &str = "ai.onnx";

const NAME_SCOPES_KEY: &str = "pkg.torch.onnx.name_scopes";
const CLASS_HIERARCHY_KEY: &str = "pkg.torch.onnx.class_hierarchy";
const FOLDED_FROM_KEY: &str = "pkg.onnxscript.optimizer.folded_from";
/// The longest of these keys. A longer one is not read.
const MAX_KEY_BYTES: u64 = FOLDED_FROM_KEY.len() as u64;

/// An entry of `metadata_props`. Its value, which may be a long stack trace, is yet to be read.
struct Property {
    key: Vec<u8>,
    value: Field,
}

impl Parser {
    pub(super) fn merge_graph(&mut self, graph: &mut Graph, mut rest: Range<u64>) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::limit(format!(
                "its graphs are nested past the limit of {MAX_DEPTH} levels"
            )));
        }
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                graph::NODE => {
                    let node = self.node(field.delimited()?)?;
                    self.keep(&mut graph.nodes, node)?;
                }
                graph::INITIALIZER => {
                    let record = Record::Dense(self.dense(field.delimited()?)?);
                    self.keep(&mut graph.initializers, record)?;
                }
                graph::SPARSE_INITIALIZER => {
                    let record = self.sparse(field.delimited()?)?;
                    self.keep(&mut graph.initializers, record)?;
                }
                graph::INPUT => {
                    let port = self.port(field.delimited()?)?;
                    self.keep(&mut graph.inputs, port)?;
                }
                graph::OUTPUT => {
                    let port = self.port(field.delimited()?)?;
                    self.keep(&mut graph.outputs, port)?;
                }
                graph::QUANTIZATION_ANNOTATION => self.add_to_remainder(&field)?,
                graph::VALUE_INFO => {
                    self.check(&field, Annotation::ValueInfo)?;
                    if let Some(entry) = self.folded_from(field.delimited()?)? {
                        self.keep(&mut graph.folded_from, entry)?;
                    }
                }
                graph::METADATA_PROPS => self.check(&field, Annotation::Flat)?,
                graph::NAME | graph::DOC_STRING => {}
                _ => self.unknown(&field)?,
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn port(&mut self, mut rest: Range<u64>) -> Result<Port> {
        let mut name = String::new();
        let mut hasher = XxHash3_128::default();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                value_info::NAME => name = self.text(&field)?,
                value_info::TYPE => {
                    self.check(&field, Annotation::Type)?;
                    self.wire.hash(field.delimited()?, &mut hasher)?;
                }
                value_info::METADATA_PROPS => self.check(&field, Annotation::Flat)?,
                value_info::DOC_STRING => {}
                _ => self.unknown(&field)?,
            }
        }
        Ok(Port {
            name,
            type_hash: hasher.finish_128(),
        })
    }

    pub(super) fn node(&mut self, mut rest: Range<u64>) -> Result<Node> {
        let mut node = Node::default();
        // What an attribute is depends on the operator, whose domain comes after it.
        let mut attributes = Vec::new();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                node::INPUT => {
                    let input = self.text(&field)?;
                    self.keep(&mut node.inputs, input)?;
                }
                node::OUTPUT => {
                    let output = self.text(&field)?;
                    self.keep(&mut node.outputs, output)?;
                }
                node::NAME => node.name = self.text(&field)?,
                node::OP_TYPE => node.operator.name = self.text(&field)?,
                node::DOMAIN => node.operator.domain = self.text(&field)?,
                node::OVERLOAD => node.operator.overload = self.text(&field)?,
                node::ATTRIBUTE => self.keep(&mut attributes, field.delimited()?)?,
                node::METADATA_PROPS => self.add_node_property(&mut node, field.delimited()?)?,
                node::DEVICE_CONFIGURATIONS => self.add_to_remainder(&field)?,
                node::DOC_STRING => {}
                _ => self.unknown(&field)?,
            }
        }
        check_name(&node.name)?;
        if node.operator.domain == STANDARD_DOMAIN {
            node.operator.domain.clear();
        }
        let kind = OperatorKind::of(&node.operator);
        for fields in attributes {
            let attribute = self.attribute(fields, kind)?;
            self.keep(&mut node.attributes, attribute)?;
        }
        Ok(node)
    }

    /// Keeps the two that name a node's module.
    fn add_node_property(&mut self, node: &mut Node, fields: Range<u64>) -> Result<()> {
        let Some(Property { key, value }) = self.property(fields)? else {
            return Ok(());
        };
        if key == NAME_SCOPES_KEY.as_bytes() {
            node.name_scopes = Some(self.text(&value)?);
        } else if key == CLASS_HIERARCHY_KEY.as_bytes() {
            node.class_hierarchy = Some(self.text(&value)?);
        }
        Ok(())
    }

    /// The name in a `ValueInfoProto`, and what that value was computed from, if it says so.
    fn folded_from(&mut self, mut rest: Range<u64>) -> Result<Option<Entry>> {
        let mut name = None;
        let mut sources = None;
        while let Some(field) = self.wire.next_field(&mut rest)? {
            if field.number == value_info::NAME {
                name = Some(field);
            } else if field.number == value_info::METADATA_PROPS
                && let Some(property) = self.property(field.delimited()?)?
                && property.key == FOLDED_FROM_KEY.as_bytes()
            {
                sources = Some(property.value);
            }
        }
        let (Some(name), Some(sources)) = (name, sources) else {
            return Ok(None);
        };
        Ok(Some(Entry {
            key: self.text(&name)?,
            value: self.text(&sources)?,
        }))
    }

    /// `None` if it has no value.
    fn property(&mut self, mut rest: Range<u64>) -> Result<Option<Property>> {
        let mut key = Vec::new();
        let mut value = None;
        while let Some(field) = self.wire.next_field(&mut rest)? {
            let len = field.payload.end - field.payload.start;
            match field.number {
                entry::KEY if len <= MAX_KEY_BYTES => key = self.wire.bytes(field.delimited()?)?,
                entry::VALUE => value = Some(field),
                _ => {}
            }
        }
        Ok(value.map(|value| Property { key, value }))
    }
}
