//! The `stdiff` binary, driven from outside as a user drives it.
//!
//! Each module tests one subject. [`support`] is the harness, and shows how to write a test.

mod support;

mod allowances;
mod archives;
mod causes;
#[cfg(unix)]
mod compressed_shards;
mod damaged;
mod docs;
mod dtype_limits;
mod explain;
mod figures;
mod findings;
mod fingerprints;
mod folders;
mod formats;
mod gate;
mod gate_model;
mod gguf;
mod git;
mod inputs;
mod junit;
mod large_headers;
mod limits;
mod lora;
mod lora_diffusion;
mod lora_places;
mod lost_under_a_rename;
mod misnamed;
mod onnx;
mod outputs;
mod pickled_data;
mod pickled_structure;
mod pickled_types;
mod pickles;
mod policy;
mod ports;
mod quantized;
mod quantized_files;
mod quantized_gate;
mod quantized_parts;
mod quantized_unclaimed;
mod refusals;
#[cfg(feature = "remote")]
mod remote;
mod renames;
mod reports;
mod screens;
mod series;
mod show;
mod torch_dtypes;
mod torch_subclasses;
mod trainers;
mod verdicts;
mod whole_causes;
