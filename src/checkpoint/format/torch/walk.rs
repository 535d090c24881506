//! Flattens what a pickle holds: tensors get dotted names, and plain values become metadata.

use std::collections::btree_map::Entry;
use std::mem;

use foldhash::HashSet;
use twox_hash::XxHash3_128;

use super::array::Array;
use super::budget::{self, Budget, TENSOR_BYTES};
use super::pickle::{self, Call, Id, Pickle, Value};
use super::rebuild::{self, Rebuilt};
use super::storage::Storages;
use crate::checkpoint::Contents;
use crate::checkpoint::format::LONE_TENSOR;
use crate::checkpoint::format::list::ListSummary;
use crate::error::{Error, Result};

/// Containers are walked by recursion, and this bounds its stack.
const MAX_DEPTH: usize = 100;
/// Where an `nn.Module` keeps what its `state_dict` lists directly under its own name.
const MODULE_SLOTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];
/// The metadata key of an object that is saved by itself.
const LONE_OBJECT: &str = "object";

/// The tensors and metadata in the pickle of a file of `file_len` bytes.
pub(super) fn flatten(pickle: &Pickle, storages: &Storages, file_len: u64) -> Result<Contents> {
    let mut walk = Walk {
        pickle,
        storages,
        contents: Contents::default(),
        ancestors: Vec::new(),
        context: Context::Data,
        budget: Budget::for_pickle_of(pickle.len),
    };
    walk.visit(pickle.root, "")?;
    budget::check_expansion(&walk.contents.tensors, file_len)?;
    Ok(walk.contents)
}

struct Walk<'a> {
    pickle: &'a Pickle,
    storages: &'a Storages,
    contents: Contents,
    /// The containers that lead to the current value.
    ancestors: Vec<Id>,
    context: Context,
    budget: Budget,
}

/// What the walk is inside of. Tensors are listed in each, and three things differ:
///
/// | inside       | a plain value       | a cycle     | a module's slot, such as `_buffers` |
/// |--------------|---------------------|-------------|-------------------------------------|
/// | `Data`       | becomes metadata    | is an error | is part of its children's names     |
/// | `Object`     | goes into `digest`  | is cut      | adds nothing to a name              |
/// | `Attributes` | is dropped          | is cut      | adds nothing to a name              |
///
/// A cycle is cut by passing over every container that was `visited`.
enum Context {
    /// Plain containers, from the root down.
    Data,
    /// An object of an unknown class, and all that is nested in it. They share one `digest`.
    Object {
        visited: HashSet<Id>,
        digest: Box<XxHash3_128>,
    },
    /// The attributes of a tensor or a state dict.
    Attributes { visited: HashSet<Id> },
}

impl Walk<'_> {
    /// Adds a value and all that it holds. The root's `name` is empty.
    fn visit(&mut self, id: Id, name: &str) -> Result<()> {
        self.budget.charge(name.len())?;
        if let Some(text) = self.plain_text(id)? {
            self.record(name, text);
            return Ok(());
        }
        let tensor_name = if name.is_empty() { LONE_TENSOR } else { name };
        if let Some(array) = Array::parse(self.pickle, id) {
            return self.add_array(array, tensor_name);
        }
        if let Some(rebuilt) = rebuild::tensor_of(self.pickle, id, tensor_name, self.storages)? {
            return self.add_tensor(rebuilt, tensor_name);
        }
        self.visit_container(id, name)
    }

    fn add_array(&mut self, array: Array, name: &str) -> Result<()> {
        let data_len = array.data_len();
        array.add_to(&mut self.contents, name)?;
        self.budget.charge(TENSOR_BYTES + data_len)
    }

    fn add_tensor(&mut self, rebuilt: Rebuilt, name: &str) -> Result<()> {
        self.contents.tensors.push(rebuilt.tensor);
        for state in rebuilt.states {
            // An attribute may be the tensor itself, or lead back to it. Only in a container is such
            // a circle noticed.
            if matches!(self.pickle.get(state), Value::Dict(_) | Value::List(_)) {
                self.visit_attributes(state, name)?;
            }
        }
        self.budget.charge(TENSOR_BYTES)
    }

    fn visit_container(&mut self, id: Id, name: &str) -> Result<()> {
        // Objects point at their parents and at each other; plain data has no reason to.
        let is_circular = self.ancestors.contains(&id);
        match &mut self.context {
            Context::Data if is_circular => {
                let cause = format!("the pickle refers to itself at \"{name}\"");
                return Err(Error::invalid(cause));
            }
            Context::Data => {}
            Context::Object { visited, .. } | Context::Attributes { visited } => {
                if is_circular || !visited.insert(id) {
                    return Ok(());
                }
            }
        }
        if self.ancestors.len() == MAX_DEPTH {
            return Err(Error::limit(format!(
                "the pickle is nested past the limit of {MAX_DEPTH} levels"
            )));
        }

        self.ancestors.push(id);
        match self.pickle.get(id) {
            Value::List(items) => self.visit_items(items, name)?,
            Value::Dict(entries) => self.visit_entries(entries, name)?,
            Value::Call(call) => self.visit_call(call, name)?,
            _ => {}
        }
        self.ancestors.pop();
        Ok(())
    }

    fn visit_items(&mut self, items: &[Id], name: &str) -> Result<()> {
        for (index, &item) in items.iter().enumerate() {
            self.visit(item, &child_name(name, &index.to_string()))?;
        }
        Ok(())
    }

    /// An entry is named by its key or, if that is no plain value, by its index.
    fn visit_entries(&mut self, keys_and_values: &[Id], name: &str) -> Result<()> {
        for (index, &[key, value]) in pickle::pairs(keys_and_values).iter().enumerate() {
            let key = self.plain_text(key)?.unwrap_or_else(|| index.to_string());
            let is_module_slot =
                !matches!(self.context, Context::Data) && MODULE_SLOTS.contains(&key.as_str());
            if is_module_slot {
                self.visit(value, name)?;
            } else {
                self.visit(value, &child_name(name, &key))?;
            }
        }
        Ok(())
    }

    fn visit_call(&mut self, call: &Call, name: &str) -> Result<()> {
        self.visit_entries(&call.entries, name)?;
        self.visit_items(&call.appended, name)?;
        let class = self.pickle.global(call.function).unwrap_or("object");
        if class == "collections.OrderedDict" {
            self.visit_ordered_dict(call, name)
        } else if matches!(self.context, Context::Data) {
            self.visit_outermost_object(class, call, name)
        } else {
            self.visit_nested_object(class, call, name)
        }
    }

    /// Visits what an `OrderedDict`, such as a state dict, has besides the entries that are set on it.
    fn visit_ordered_dict(&mut self, call: &Call, name: &str) -> Result<()> {
        let pickle = self.pickle;
        if let Some(state) = call.state {
            self.visit_attributes(state, name)?;
        }
        // Python 2 passed the items as a list of pairs.
        let Some(pairs) = pickle.first_argument(call) else {
            return Ok(());
        };
        for &pair in pickle.list(pairs).unwrap_or_default() {
            // Even a pair that holds nothing takes time.
            self.budget.charge(0)?;
            self.visit_entries(pickle.list(pair).unwrap_or_default(), name)?;
        }
        Ok(())
    }

    /// An object is opaque: it becomes one metadata value, a digest of the plain values and the objects
    /// in it. Tensors inside it are still listed, because a tensor that is left out would pass as the same.
    fn visit_outermost_object(&mut self, class: &str, call: &Call, name: &str) -> Result<()> {
        self.context = Context::Object {
            visited: HashSet::default(),
            digest: Box::default(),
        };
        self.visit_nested_object(class, call, name)?;

        if let Context::Object { digest, .. } = mem::replace(&mut self.context, Context::Data) {
            let key = if name.is_empty() { LONE_OBJECT } else { name };
            let hash = digest.finish_128() as u64;
            self.add_metadata(key, format!("<{class}, {hash:016x}>"));
        }
        Ok(())
    }

    /// A nested object has no digest of its own. Its class and its values go into the outermost one's.
    fn visit_nested_object(&mut self, class: &str, call: &Call, name: &str) -> Result<()> {
        if let Context::Object { digest, .. } = &mut self.context {
            digest.write(class.as_bytes());
        }
        self.budget.charge(class.len())?;

        self.visit(call.arguments, name)?;
        if let Some(state) = call.state {
            self.visit(state, name)?;
        }
        Ok(())
    }

    /// Lists the tensors among the attributes of a tensor or a state dict. The rest is torch's
    /// bookkeeping.
    fn visit_attributes(&mut self, state: Id, name: &str) -> Result<()> {
        let attributes = Context::Attributes {
            visited: HashSet::default(),
        };
        let enclosing = mem::replace(&mut self.context, attributes);
        let result = self.visit(state, name);
        self.context = enclosing;
        result
    }

    /// Adds a plain value to the metadata or, inside an object, to that object's digest.
    fn record(&mut self, name: &str, text: String) {
        match &mut self.context {
            Context::Data => self.add_metadata(name, text),
            Context::Object { digest, .. } => digest.write(format!("{name}={text}\n").as_bytes()),
            Context::Attributes { .. } => {}
        }
    }

    fn add_metadata(&mut self, name: &str, text: String) {
        match self.contents.metadata.entry(name.to_owned()) {
            Entry::Vacant(entry) => {
                entry.insert(text);
            }
            // `{"a.b": 1, "a": {"b": 2}}` has two values for one name.
            Entry::Occupied(mut entry) => {
                let values = entry.get_mut();
                values.push('\n');
                values.push_str(&text);
            }
        }
    }

    /// A plain value, which is a scalar or a list of them, as one text. `None` for any other.
    fn plain_text(&mut self, id: Id) -> Result<Option<String>> {
        let Some(items) = self.pickle.list(id) else {
            return self.scalar_text(id);
        };
        let mut summary = ListSummary::default();
        for &item in items {
            let Some(text) = self.scalar_text(item)? else {
                return Ok(None);
            };
            match self.pickle.get(item) {
                Value::Text(_) => summary.push(format!("{text:?}")),
                _ => summary.push(text),
            }
        }
        Ok(Some(summary.finish()))
    }

    /// A value that holds no others, as Python would print it. `None` for any other.
    fn scalar_text(&mut self, id: Id) -> Result<Option<String>> {
        let text = match self.pickle.get(id) {
            Value::None => "None".to_owned(),
            Value::Bool(true) => "True".to_owned(),
            Value::Bool(false) => "False".to_owned(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Text(text) | Value::Global(text) => text.to_string(),
            Value::Bytes(bytes) => {
                self.budget.charge(bytes.len())?;
                let hash = XxHash3_128::oneshot(bytes);
                format!("<{} bytes, {hash:032x}>", bytes.len())
            }
            Value::List(_) | Value::Dict(_) | Value::Call(_) | Value::Persistent(_) => {
                return Ok(None);
            }
        };
        self.budget.charge(text.len())?;
        Ok(Some(text))
    }
}

fn child_name(parent: &str, key: &str) -> String {
    if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}
