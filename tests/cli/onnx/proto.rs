//! Writes ONNX field by field, for the files that no library would write.

// ModelProto.
const IR_VERSION: u64 = 1;
pub const GRAPH: u64 = 7;
const OPSET_IMPORT: u64 = 8;
const OPSET_VERSION: u64 = 2;
// GraphProto.
pub const NODE: u64 = 1;
pub const INITIALIZER: u64 = 5;
pub const VALUE_INFO: u64 = 13;
// NodeProto.
const INPUT: u64 = 1;
const OUTPUT: u64 = 2;
const NODE_NAME: u64 = 3;
const OP_TYPE: u64 = 4;
const ATTRIBUTE: u64 = 5;
// AttributeProto.
const ATTRIBUTE_NAME: u64 = 1;
pub const INT: u64 = 3;
pub const TEXT: u64 = 4;
pub const TENSOR: u64 = 5;
pub const SUBGRAPH: u64 = 6;
pub const FLOATS: u64 = 7;
pub const INTS: u64 = 8;
// TensorProto.
pub const DIMS: u64 = 1;
const DATA_TYPE: u64 = 2;
pub const FLOAT_DATA: u64 = 4;
pub const INT64_DATA: u64 = 7;
const TENSOR_NAME: u64 = 8;
pub const RAW_DATA: u64 = 9;
pub const DOC_STRING: u64 = 12;
const EXTERNAL_DATA: u64 = 13;
const DATA_LOCATION: u64 = 14;
// StringStringEntryProto.
const KEY: u64 = 1;
const VALUE: u64 = 2;
// Data types.
pub const F32: i64 = 1;
pub const I8: i64 = 3;
pub const I64: i64 = 7;
pub const I2: i64 = 26;

// Wire types.
const VARINT: u64 = 0;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

#[derive(Clone, Default)]
pub struct Message(Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    pub fn number(self, field: u64, value: i64) -> Self {
        self.tag(field, VARINT).varint(value.cast_unsigned())
    }

    pub fn float(self, field: u64, value: f32) -> Self {
        self.tag(field, FIXED32).append(&value.to_le_bytes())
    }

    /// Text, raw bytes or a message.
    pub fn with(self, field: u64, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let with_length = self.tag(field, DELIMITED).varint(content.len() as u64);
        with_length.append(content)
    }

    pub fn packed(self, field: u64, values: &[i64]) -> Self {
        let mut run = Self::default();
        for value in values {
            run = run.varint(value.cast_unsigned());
        }
        self.with(field, run)
    }

    /// Adds to a node an attribute, whose value is in `fields`.
    pub fn attribute(self, name: &str, fields: Self) -> Self {
        self.with(ATTRIBUTE, fields.with(ATTRIBUTE_NAME, name))
    }

    /// Puts a tensor's values in another file.
    pub fn external(mut self, location: &str, offset: u64) -> Self {
        for (key, value) in [("location", location), ("offset", &offset.to_string())] {
            self = self.with(EXTERNAL_DATA, message().with(KEY, key).with(VALUE, value));
        }
        self.number(DATA_LOCATION, 1)
    }

    fn tag(self, field: u64, wire_type: u64) -> Self {
        self.varint(field << 3 | wire_type)
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.append(&[value as u8])
    }

    fn append(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }
}

pub fn message() -> Message {
    Message::default()
}

pub fn model(nodes: &[Message], initializers: &[Message]) -> Message {
    let mut graph = message();
    for node in nodes {
        graph = graph.with(NODE, node);
    }
    for initializer in initializers {
        graph = graph.with(INITIALIZER, initializer);
    }
    let opset = message().number(OPSET_VERSION, 17);
    let header = message().number(IR_VERSION, 8);
    header.with(GRAPH, graph).with(OPSET_IMPORT, opset)
}

/// A tensor that has no values yet.
pub fn tensor(name: &str, data_type: i64, shape: &[i64]) -> Message {
    let described = message().packed(DIMS, shape).number(DATA_TYPE, data_type);
    described.with(TENSOR_NAME, name)
}

pub fn floats(name: &str, shape: &[i64], values: &[f32]) -> Message {
    tensor(name, F32, shape).with(RAW_DATA, bytemuck::cast_slice(values))
}

pub fn node(name: &str, operator: &str, inputs: &[&str], output: &str) -> Message {
    let mut node = message().with(NODE_NAME, name).with(OP_TYPE, operator);
    for input in inputs {
        node = node.with(INPUT, input);
    }
    node.with(OUTPUT, output)
}
