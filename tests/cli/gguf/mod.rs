//! GGUF files are read as llama.cpp reads them, and lined up with what they were converted from.

mod adapters;
mod blocks;
mod claims;
mod conversions;
mod file;
mod layout;
mod splits;
mod tokens;
