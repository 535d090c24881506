//! From one checkpoint to another.

pub(crate) mod gguf;
pub(crate) mod lora;
