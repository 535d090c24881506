//! Checks the messages of which nothing is kept. A loader parses them too, and rejects the model if one is damaged.

use std::ops::Range;

use super::Parser;
use crate::checkpoint::format::onnx::schema::{type_proto, value_info};
use crate::checkpoint::format::onnx::wire::Field;
use crate::error::{Error, Result};

/// As in protobuf's libraries.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Annotation {
    ValueInfo,
    Type,
    TensorType,
    Shape,
    /// A sequence's type, or an optional value's.
    Container,
    MapType,
    /// Any message that has no other within it.
    Flat,
}

impl Annotation {
    /// The message in its field `number`, if that holds one.
    fn inner(self, number: u64) -> Option<Self> {
        match (self, number) {
            (Self::ValueInfo, value_info::TYPE)
            | (Self::Container, type_proto::ELEM_TYPE)
            | (Self::MapType, type_proto::VALUE_TYPE) => Some(Self::Type),
            (Self::Type, type_proto::TENSOR_TYPE | type_proto::SPARSE_TENSOR_TYPE) => {
                Some(Self::TensorType)
            }
            (Self::Type, type_proto::SEQUENCE_TYPE | type_proto::OPTIONAL_TYPE) => {
                Some(Self::Container)
            }
            (Self::Type, type_proto::MAP_TYPE) => Some(Self::MapType),
            (Self::TensorType, type_proto::SHAPE) => Some(Self::Shape),
            (Self::ValueInfo, value_info::METADATA_PROPS)
            | (Self::Type, type_proto::OPAQUE_TYPE)
            | (Self::Shape, type_proto::DIM) => Some(Self::Flat),
            _ => None,
        }
    }
}

impl Parser {
    pub(super) fn check(&mut self, field: &Field, annotation: Annotation) -> Result<()> {
        self.check_at_depth(field.delimited()?, annotation, 0)
    }

    fn check_at_depth(
        &mut self,
        mut rest: Range<u64>,
        annotation: Annotation,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::limit(format!(
                "a type is nested past the limit of {MAX_DEPTH} levels"
            )));
        }
        while let Some(field) = self.wire.next_field(&mut rest)? {
            if let Some(inner) = annotation.inner(field.number) {
                self.check_at_depth(field.delimited()?, inner, depth + 1)?;
            }
        }
        Ok(())
    }
}
