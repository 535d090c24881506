//! Tensors whose values we cannot read.
//!
//! With `--structure-only` or `--allow not-compared`, such a tensor is judged by its dtype and its
//! shape alone. So those have to differ wherever the real ones do, and neither may be a placeholder.

use foldhash::HashMap;
use twox_hash::XxHash3_128;

use super::budget::Budget;
use super::pickle::{Id, Pickle, Value};
use super::storage::StorageRef;
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Tensor};
use crate::error::Result;

/// All that is known of a tensor whose values are not read.
pub(super) struct Unread {
    /// What it is, to end the sentence "stdiff cannot read a".
    pub kind: &'static str,
    /// Its type in full, such as `sparse_csr F32`.
    pub dtype: String,
    pub shape: Vec<u64>,
}

impl Unread {
    /// A value in which we cannot find the dtype and the shape. Wherever they are, they are part of
    /// its outline, so a hash of that stands for both.
    pub fn opaque(
        kind: &'static str,
        pickle: &Pickle,
        id: Id,
        budget: &mut Budget,
    ) -> Result<Self> {
        let hash = hash_outline(pickle, id, budget)?;
        Ok(Self {
            kind,
            dtype: format!("opaque {hash:032x}"),
            shape: Vec::new(),
        })
    }

    /// A storage that is no tensor's, as a vector.
    pub fn of_storage(kind: &'static str, storage: &StorageRef) -> Self {
        Self {
            kind,
            dtype: format!("storage of {}", storage.dtype_name()),
            shape: vec![storage.elements],
        }
    }

    pub fn into_tensor(self, name: &str) -> Result<Tensor> {
        let dtype = Dtype::Encoded(self.dtype.into());
        let descriptor = TensorDescriptor::computed(name, dtype, &self.shape, 0)?;
        let reason = format!("stdiff cannot read a {}", self.kind);
        Ok(Tensor::new(descriptor, Content::Unknown(reason.into())))
    }
}

/// Hashes a value and all that it leads to, without the data: no floats, no content of bytes, and
/// no keys of storages, which depend on what else the file holds.
fn hash_outline(pickle: &Pickle, root: Id, budget: &mut Budget) -> Result<u128> {
    let mut hasher = XxHash3_128::default();
    // A container is outlined once, and goes by its number after that. This ends a cycle.
    let mut numbers = HashMap::<Id, usize>::default();
    let mut pending = vec![root];
    while let Some(id) = pending.pop() {
        let pending_before = pending.len();
        let line = match numbers.get(&id) {
            Some(number) => format!("container {number}\n"),
            None => outline_one(pickle, id, &mut pending) + "\n",
        };
        let children = &pending[pending_before..];
        if !children.is_empty() {
            numbers.insert(id, numbers.len());
        }
        budget.charge(line.len() + size_of_val(children))?;
        hasher.write(line.as_bytes());
    }
    Ok(hasher.finish_128())
}

/// The outline of a value by itself. The values that it holds are added to `pending`.
fn outline_one(pickle: &Pickle, id: Id, pending: &mut Vec<Id>) -> String {
    if let Some(storage) = StorageRef::parse(pickle, id) {
        return format!("storage {} {}", storage.class, storage.elements);
    }
    match pickle.get(id) {
        Value::None => "none".to_owned(),
        Value::Bool(truth) => format!("bool {truth}"),
        Value::Int(number) => format!("int {number}"),
        Value::Float(_) => "float".to_owned(),
        Value::Condensed(_) => "object".to_owned(),
        Value::Text(text) => format!("text {} {text}", text.len()),
        Value::Bytes(bytes) => format!("bytes {}", bytes.len()),
        Value::Global(name) => format!("global {} {name}", name.len()),
        Value::List(items) => {
            pending.extend(items);
            format!("list {}", items.len())
        }
        Value::Dict(entries) => {
            pending.extend(entries);
            format!("dict {}", entries.len())
        }
        Value::Persistent(inner) => {
            pending.push(*inner);
            "reference".to_owned()
        }
        Value::Call(call) => {
            pending.extend([call.function, call.arguments]);
            pending.extend(call.state);
            pending.extend(&call.appended);
            pending.extend(&call.entries);
            let has_state = call.state.is_some();
            format!(
                "call {has_state} {} {}",
                call.appended.len(),
                call.entries.len()
            )
        }
    }
}
