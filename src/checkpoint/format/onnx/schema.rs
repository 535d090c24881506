//! The numbers of the fields in `onnx.proto`: a module for each message, under the names given there.

pub mod model {
    pub const IR_VERSION: u64 = 1;
    pub const PRODUCER_NAME: u64 = 2;
    pub const PRODUCER_VERSION: u64 = 3;
    pub const DOMAIN: u64 = 4;
    pub const MODEL_VERSION: u64 = 5;
    pub const DOC_STRING: u64 = 6;
    pub const GRAPH: u64 = 7;
    pub const OPSET_IMPORT: u64 = 8;
    pub const METADATA_PROPS: u64 = 14;
    pub const TRAINING_INFO: u64 = 20;
    pub const FUNCTIONS: u64 = 25;
    pub const CONFIGURATION: u64 = 26;
}

pub mod opset {
    pub const DOMAIN: u64 = 1;
    pub const VERSION: u64 = 2;
}

/// `StringStringEntryProto`.
pub mod entry {
    pub const KEY: u64 = 1;
    pub const VALUE: u64 = 2;
}

pub mod training_info {
    pub const INITIALIZATION: u64 = 1;
    pub const ALGORITHM: u64 = 2;
    pub const INITIALIZATION_BINDING: u64 = 3;
    pub const UPDATE_BINDING: u64 = 4;
}

pub mod function {
    pub const NAME: u64 = 1;
    pub const INPUT: u64 = 4;
    pub const OUTPUT: u64 = 5;
    pub const ATTRIBUTE: u64 = 6;
    pub const NODE: u64 = 7;
    pub const DOC_STRING: u64 = 8;
    pub const OPSET_IMPORT: u64 = 9;
    pub const DOMAIN: u64 = 10;
    pub const ATTRIBUTE_PROTO: u64 = 11;
    pub const VALUE_INFO: u64 = 12;
    pub const OVERLOAD: u64 = 13;
    pub const METADATA_PROPS: u64 = 14;
}

pub mod graph {
    pub const NODE: u64 = 1;
    pub const NAME: u64 = 2;
    pub const INITIALIZER: u64 = 5;
    pub const DOC_STRING: u64 = 10;
    pub const INPUT: u64 = 11;
    pub const OUTPUT: u64 = 12;
    pub const VALUE_INFO: u64 = 13;
    pub const QUANTIZATION_ANNOTATION: u64 = 14;
    pub const SPARSE_INITIALIZER: u64 = 15;
    pub const METADATA_PROPS: u64 = 16;
}

pub mod value_info {
    pub const NAME: u64 = 1;
    pub const TYPE: u64 = 2;
    pub const DOC_STRING: u64 = 3;
    pub const METADATA_PROPS: u64 = 4;
}

/// `TypeProto`, and the messages within it.
pub mod type_proto {
    pub const TENSOR_TYPE: u64 = 1;
    pub const SEQUENCE_TYPE: u64 = 4;
    pub const MAP_TYPE: u64 = 5;
    pub const OPAQUE_TYPE: u64 = 7;
    pub const SPARSE_TENSOR_TYPE: u64 = 8;
    pub const OPTIONAL_TYPE: u64 = 9;
    /// Of a tensor's type.
    pub const SHAPE: u64 = 2;
    /// Of a shape.
    pub const DIM: u64 = 1;
    /// Of a sequence's type, or an optional value's.
    pub const ELEM_TYPE: u64 = 1;
    /// Of a map's type.
    pub const VALUE_TYPE: u64 = 2;
}

pub mod node {
    pub const INPUT: u64 = 1;
    pub const OUTPUT: u64 = 2;
    pub const NAME: u64 = 3;
    pub const OP_TYPE: u64 = 4;
    pub const ATTRIBUTE: u64 = 5;
    pub const DOC_STRING: u64 = 6;
    pub const DOMAIN: u64 = 7;
    pub const OVERLOAD: u64 = 8;
    pub const METADATA_PROPS: u64 = 9;
    pub const DEVICE_CONFIGURATIONS: u64 = 10;
}

pub mod attribute {
    pub const NAME: u64 = 1;
    pub const F: u64 = 2;
    pub const I: u64 = 3;
    pub const S: u64 = 4;
    pub const T: u64 = 5;
    pub const G: u64 = 6;
    pub const FLOATS: u64 = 7;
    pub const INTS: u64 = 8;
    pub const STRINGS: u64 = 9;
    pub const TENSORS: u64 = 10;
    pub const GRAPHS: u64 = 11;
    pub const DOC_STRING: u64 = 13;
    pub const TP: u64 = 14;
    pub const TYPE_PROTOS: u64 = 15;
    pub const TYPE: u64 = 20;
    pub const REF_ATTR_NAME: u64 = 21;
    pub const SPARSE_TENSOR: u64 = 22;
    pub const SPARSE_TENSORS: u64 = 23;
}

/// The values of an attribute's `type` that are lists of plain values.
pub mod attribute_type {
    pub const FLOATS: u64 = 6;
    pub const INTS: u64 = 7;
    pub const STRINGS: u64 = 8;
}

pub mod tensor {
    pub const DIMS: u64 = 1;
    pub const DATA_TYPE: u64 = 2;
    pub const SEGMENT: u64 = 3;
    pub const FLOAT_DATA: u64 = 4;
    pub const INT32_DATA: u64 = 5;
    pub const STRING_DATA: u64 = 6;
    pub const INT64_DATA: u64 = 7;
    pub const NAME: u64 = 8;
    pub const RAW_DATA: u64 = 9;
    pub const DOUBLE_DATA: u64 = 10;
    pub const UINT64_DATA: u64 = 11;
    pub const DOC_STRING: u64 = 12;
    pub const EXTERNAL_DATA: u64 = 13;
    pub const DATA_LOCATION: u64 = 14;
    pub const METADATA_PROPS: u64 = 16;
}

/// The values of a tensor's `data_location`.
pub mod data_location {
    pub const DEFAULT: u64 = 0;
    pub const EXTERNAL: u64 = 1;
}

pub mod sparse_tensor {
    pub const VALUES: u64 = 1;
    pub const INDICES: u64 = 2;
    pub const DIMS: u64 = 3;
}
