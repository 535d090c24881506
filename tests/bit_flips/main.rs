//! A flip of one bit that carries a value is never a pass, in any format or quantization scheme.
//!
//! Which bits those are is worked out here, from the layouts, and never by asking stdiff. A bit
//! that is said to carry nothing has to pass, so that no exemption can be wider than the truth.

mod flip;
mod gguf;
mod large;
mod onnx;
mod plain;
mod quantized;
mod trainers;
