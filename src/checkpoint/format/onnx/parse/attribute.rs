//! `AttributeProto`, and which of its plain values are weights.
//!
//! Most numbers in attributes are settings, such as a stride, and count only towards the graph's hash.
//! But a forest or a linear classifier from scikit-learn has all that it learned there.

use std::collections::BTreeMap;
use std::ops::Range;

use twox_hash::XxHash3_128;

use super::Parser;
use super::tensor::repeated;
use crate::checkpoint::format::onnx::data_type::{FLOAT, INT64, STRING};
use crate::checkpoint::format::onnx::list::List;
use crate::checkpoint::format::onnx::model::{Attribute, Data, Dense, Graph, Operator, Record};
use crate::checkpoint::format::onnx::schema::{attribute, attribute_type};
use crate::checkpoint::format::onnx::wire::{Field, Kind};
use crate::error::Result;

/// No setting of an operator is this long. A compiled network in a string is.
const MAX_SETTING_BYTES: u64 = 1 << 10;

/// What decides which of an operator's attributes are weights.
#[derive(Clone, Copy)]
pub(super) enum OperatorKind {
    Constant,
    /// It keeps what it learned in its attributes: a tree, a linear model, a vocabulary.
    Fitted,
    Other,
}

impl OperatorKind {
    pub fn of(operator: &Operator) -> Self {
        if operator.is("Constant") {
            Self::Constant
        } else if operator.domain == "ai.onnx.ml" || operator.is("TfIdfVectorizer") {
            Self::Fitted
        } else {
            Self::Other
        }
    }

    fn has_weights_in(self, list: &List) -> bool {
        let is_long = list.span.end - list.span.start > MAX_SETTING_BYTES;
        // One integer or one string is a count or a mode, such as `n_targets` or `post_transform`.
        let is_count_or_mode = matches!(list.number, attribute::I | attribute::S);
        match self {
            Self::Constant => true,
            Self::Fitted => is_long || !is_count_or_mode,
            Self::Other => is_long || list.number == attribute::FLOATS,
        }
    }
}

/// The fields of one attribute that have been read so far.
#[derive(Default)]
struct Draft {
    attribute: Attribute,
    settings: XxHash3_128,
    /// Its plain values, by their field.
    lists: BTreeMap<u64, List>,
    /// That of the field `g`.
    graph: Option<Graph>,
    has_lone_tensor: bool,
    stated_type: u64,
}

impl Parser {
    pub(super) fn attribute(
        &mut self,
        mut rest: Range<u64>,
        operator: OperatorKind,
    ) -> Result<Attribute> {
        let mut draft = Draft::default();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            self.add_attribute_field(&mut draft, &field)?;
        }
        if let Some(graph) = draft.graph {
            self.keep(&mut draft.attribute.graphs, graph)?;
        }
        // Only its type shows an empty list.
        if let Some(empty) = field_of_list_type(draft.stated_type).and_then(empty_list) {
            draft.lists.entry(empty.number).or_insert(empty);
        }
        for list in draft.lists.into_values() {
            if operator.has_weights_in(&list) {
                let record = self.list_as_tensor(list)?;
                self.keep(&mut draft.attribute.tensors, record)?;
            } else {
                self.hash_list(&list, &mut draft.settings)?;
            }
        }
        draft.attribute.settings_hash = draft.settings.finish_128();
        Ok(draft.attribute)
    }

    fn add_attribute_field(&mut self, draft: &mut Draft, field: &Field) -> Result<()> {
        if matches!(field.number, attribute::T | attribute::SPARSE_TENSOR) {
            if draft.has_lone_tensor {
                return Err(repeated("an attribute's tensor", field));
            }
            draft.has_lone_tensor = true;
        }
        if field.number == attribute::I {
            draft.attribute.integer = Some(self.wire.number(field)?.cast_signed());
        }
        match field.number {
            attribute::NAME => draft.attribute.name = self.text(field)?,
            attribute::TYPE => draft.stated_type = self.wire.number(field)?,
            attribute::T | attribute::TENSORS => {
                let record = Record::Dense(self.dense(field.delimited()?)?);
                self.keep(&mut draft.attribute.tensors, record)?;
            }
            attribute::SPARSE_TENSOR | attribute::SPARSE_TENSORS => {
                let record = self.sparse(field.delimited()?)?;
                self.keep(&mut draft.attribute.tensors, record)?;
            }
            attribute::G => {
                self.merge_graph(draft.graph.get_or_insert_default(), field.delimited()?)?;
            }
            attribute::GRAPHS => {
                let mut graph = Graph::default();
                self.merge_graph(&mut graph, field.delimited()?)?;
                self.keep(&mut draft.attribute.graphs, graph)?;
            }
            attribute::TP | attribute::TYPE_PROTOS | attribute::REF_ATTR_NAME => {
                self.wire.hash(field.whole(), &mut draft.settings)?;
            }
            attribute::DOC_STRING => {}
            number => match empty_list(number) {
                Some(empty) => draft.lists.entry(number).or_insert(empty).add(field)?,
                None => self.unknown(field)?,
            },
        }
        Ok(())
    }

    fn list_as_tensor(&mut self, list: List) -> Result<Record> {
        let shape = match list.number {
            attribute::F | attribute::I | attribute::S => Vec::new(),
            _ => vec![list.len(&mut self.wire)?],
        };
        let data_type = match list.kind {
            Kind::Varint => INT64,
            Kind::Delimited => STRING,
            Kind::Fixed32 | Kind::Fixed64 => FLOAT,
        };
        Ok(Record::Dense(Dense {
            name: String::new(),
            data_type,
            shape,
            data: Data::Typed(list),
        }))
    }

    /// Numbers are hashed by their values, since one writer packs them and another does not.
    fn hash_list(&mut self, list: &List, hasher: &mut XxHash3_128) -> Result<()> {
        hasher.write(&list.number.to_le_bytes());
        if list.kind == Kind::Delimited {
            return self.wire.hash(list.span.clone(), hasher);
        }
        let mut cursor = list.cursor();
        while let Some(value) = list.next(&mut cursor, &mut self.wire)? {
            hasher.write(&value.to_le_bytes());
        }
        Ok(())
    }
}

/// `None` unless the field holds plain values.
fn empty_list(number: u64) -> Option<List> {
    let kind = match number {
        attribute::F | attribute::FLOATS => Kind::Fixed32,
        attribute::I | attribute::INTS => Kind::Varint,
        attribute::S | attribute::STRINGS => Kind::Delimited,
        _ => return None,
    };
    Some(List::new(number, kind))
}

fn field_of_list_type(stated_type: u64) -> Option<u64> {
    match stated_type {
        attribute_type::FLOATS => Some(attribute::FLOATS),
        attribute_type::INTS => Some(attribute::INTS),
        attribute_type::STRINGS => Some(attribute::STRINGS),
        _ => None,
    }
}
