//! Flattens what a pickle holds: tensors get dotted names, and plain values become metadata.

use std::collections::btree_map::Entry;
use std::mem;

use foldhash::HashMap;
use twox_hash::XxHash3_128;

use super::array::{self, Array, Masking, Parsed};
use super::budget::{Budget, TENSOR_BYTES};
use super::ledger::Ledger;
use super::pickle::{self, Call, Id, Pickle, Value};
use super::rebuild::{self, Rebuilt};
use super::storage::Storages;
use super::tensor::unreadable;
use crate::checkpoint::format::LONE_TENSOR;
use crate::checkpoint::format::summary::{self, ListSummary};
use crate::checkpoint::format::tally::{self, Tally};
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, Result};

/// Containers are walked by recursion, and this bounds its stack.
const MAX_DEPTH: usize = 100;
/// Where an `nn.Module` keeps what its `state_dict` lists directly under its own name.
const MODULE_SLOTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];
/// The attribute in which a state dict has the version of each module's class. No other format has it.
const MODULE_VERSIONS: &str = "_metadata";
/// The metadata key of an object that is saved by itself.
const LONE_OBJECT: &str = "object";
/// An object that is a key is named by its spelling, or by a hash of one that is longer than this.
const MAX_SPELLED_KEY_BYTES: usize = 80;

/// Adds the tensors and metadata of a pickle to `contents`, under `root_name`, which may be empty.
/// Returns the bytes of memory that its arrays go on taking.
pub(super) fn flatten(
    pickle: &Pickle,
    storages: &Storages,
    root_name: &str,
    contents: &mut Contents,
    tally: &mut Tally,
) -> Result<usize> {
    let mut walk = Walk {
        pickle,
        storages,
        contents,
        tally,
        ledger: Ledger::default(),
        ancestors: Vec::new(),
        context: Context::Data,
        budget: Budget::for_pickle(pickle),
    };
    walk.visit(pickle.root, root_name)?;
    for stray in walk.ledger.strays(pickle, storages) {
        let name = child_name(root_name, &stray.name());
        walk.add_tensor(unreadable(&name, "block of data outside any tensor", &[])?)?;
    }
    Ok(walk.budget.held_by_arrays)
}

struct Walk<'a> {
    pickle: &'a Pickle,
    storages: &'a Storages,
    contents: &'a mut Contents,
    tally: &'a mut Tally,
    ledger: Ledger,
    /// The values that lead to the current one.
    ancestors: Vec<Id>,
    context: Context,
    budget: Budget,
}

/// What the walk is inside of. In each, a tensor is listed under every name that it has. Three things differ:
///
/// | inside       | a plain value      | a cycle     | a module's slot, such as `_buffers` |
/// |--------------|--------------------|-------------|-------------------------------------|
/// | `Data`       | becomes metadata   | is an error | is part of its children's names     |
/// | `Attributes` | becomes metadata   | is cut      | is part of its children's names     |
/// | `Object`     | goes into `digest` | is cut      | adds nothing to a name              |
enum Context {
    /// Plain containers, from the root down.
    Data,
    /// The attributes of a tensor or a state dict that is not in an object.
    Attributes,
    /// An object of an unknown class, and all that is nested in it. They share one `digest`.
    Object {
        digest: Box<XxHash3_128>,
        /// The containers in which no tensor was found, each with a serial number. Objects share much,
        /// such as a config, and the number stands for it when it is met again.
        tensorless: HashMap<Id, usize>,
    },
}

impl Walk<'_> {
    /// Adds a value and all that it holds. The root's `name` may be empty.
    fn visit(&mut self, id: Id, name: &str) -> Result<()> {
        tally::check_name(name)?;
        self.budget.charge(name.len())?;
        if let Some(text) = self.plain_text(id)? {
            return self.record(name, text);
        }
        if let Some(text) = self.back_reference(id, name)? {
            return self.record(name, text);
        }
        if self.ancestors.len() == MAX_DEPTH {
            return Err(Error::limit(format!(
                "the pickle is nested past the limit of {MAX_DEPTH} levels"
            )));
        }

        let tensors_before = self.contents.tensors.len();
        self.ancestors.push(id);
        self.visit_compound(id, name)?;
        self.ancestors.pop();
        if let Context::Object { tensorless, .. } = &mut self.context
            && self.contents.tensors.len() == tensors_before
        {
            tensorless.insert(id, tensorless.len());
        }
        Ok(())
    }

    /// What stands for a value that is not to be walked again. `None` if it is to be.
    fn back_reference(&self, id: Id, name: &str) -> Result<Option<String>> {
        if let Some(distance) = self.ancestors.iter().rev().position(|&above| above == id) {
            // Objects point at their parents and at each other; plain data has no reason to.
            if matches!(self.context, Context::Data) {
                let cause = format!("the pickle refers to itself at \"{name}\"");
                return Err(Error::invalid(cause));
            }
            return Ok(Some(format!("<cycle of {}>", distance + 1)));
        }
        if let Context::Object { tensorless, .. } = &self.context
            && let Some(number) = tensorless.get(&id)
        {
            return Ok(Some(format!("<shared {number}>")));
        }
        Ok(None)
    }

    /// Visits an array, a tensor or a container.
    fn visit_compound(&mut self, id: Id, name: &str) -> Result<()> {
        let tensor_name = if name.is_empty() { LONE_TENSOR } else { name };
        if array::is_array(self.pickle, id) {
            return self.visit_array(id, tensor_name);
        }
        if let Some(rebuilt) = rebuild::tensor_of(self.pickle, id, tensor_name, self.storages)? {
            return self.visit_tensor(rebuilt, tensor_name);
        }
        match self.pickle.get(id) {
            Value::List(items) => self.visit_items(items, name),
            Value::Dict(entries) => self.visit_entries(entries, name),
            Value::Call(call) => self.visit_call(call, name),
            _ => Ok(()),
        }
    }

    fn visit_array(&mut self, id: Id, name: &str) -> Result<()> {
        self.ledger.enter(id);
        let Some(Parsed { array, masking }) = Array::parse(self.pickle, id, &mut self.budget)?
        else {
            return self.add_tensor(unreadable(name, "NumPy array of this kind", &[])?);
        };
        self.add_array(array, name)?;
        if let Some(Masking { mask, fill_value }) = masking {
            self.add_array(mask, &child_name(name, "mask"))?;
            self.visit(fill_value, &child_name(name, "fill_value"))?;
        }
        Ok(())
    }

    fn visit_tensor(&mut self, rebuilt: Rebuilt, name: &str) -> Result<()> {
        self.ledger.enter(rebuilt.source);
        self.add_tensor(rebuilt.tensor)?;
        for state in rebuilt.states {
            match self.pickle.get(state) {
                Value::None => {}
                Value::Dict(_) | Value::List(_) => self.visit_attributes(state, name)?,
                // A class's own `__getstate__` may return anything, a tensor too.
                _ => self.visit_attributes(state, &child_name(name, "<state>"))?,
            }
        }
        Ok(())
    }

    fn add_array(&mut self, array: Array, name: &str) -> Result<()> {
        let tensor = array.into_tensor(name, self.contents)?;
        self.add_tensor(tensor)
    }

    fn add_tensor(&mut self, tensor: Tensor) -> Result<()> {
        self.tally.count_tensor(&tensor)?;
        self.contents.tensors.push(tensor);
        self.budget.charge(TENSOR_BYTES)
    }

    fn visit_items(&mut self, items: &[Id], name: &str) -> Result<()> {
        for (index, &item) in items.iter().enumerate() {
            self.visit(item, &child_name(name, &index.to_string()))?;
        }
        Ok(())
    }

    fn visit_entries(&mut self, keys_and_values: &[Id], name: &str) -> Result<()> {
        for (index, &[key, value]) in pickle::pairs(keys_and_values).iter().enumerate() {
            let Some(key_text) = self.key_text(key)? else {
                // A key that holds a tensor has no text, so the entry goes by its index.
                let entry_name = child_name(name, &index.to_string());
                self.visit(key, &child_name(&entry_name, "<key>"))?;
                self.visit(value, &entry_name)?;
                continue;
            };
            let is_in_object = matches!(self.context, Context::Object { .. });
            if is_in_object && MODULE_SLOTS.contains(&key_text.as_str()) {
                self.visit(value, name)?;
            } else {
                self.visit(value, &child_name(name, &key_text))?;
            }
        }
        Ok(())
    }

    /// A key as part of a name, which tells it from any other key. `None` if it has no spelling.
    fn key_text(&mut self, key: Id) -> Result<Option<String>> {
        if let Some(text) = self.plain_text(key)? {
            return Ok(Some(text));
        }
        let Some(spelling) = self.budget.spell(self.pickle, key)? else {
            return Ok(None);
        };
        self.ledger.enter(key);
        if spelling.len() <= MAX_SPELLED_KEY_BYTES {
            return Ok(Some(spelling));
        }
        let hash = XxHash3_128::oneshot(spelling.as_bytes());
        Ok(Some(format!("<{hash:032x}>")))
    }

    fn visit_call(&mut self, call: &Call, name: &str) -> Result<()> {
        self.visit_entries(&call.entries, name)?;
        self.visit_items(&call.appended, name)?;
        let class = self.pickle.global(call.function).unwrap_or("object");
        if class == "collections.OrderedDict" {
            self.visit_ordered_dict(call, name)
        } else if matches!(self.context, Context::Object { .. }) {
            self.visit_nested_object(class, call, name)
        } else {
            self.visit_outermost_object(class, call, name)
        }
    }

    /// Visits what an `OrderedDict`, such as a state dict, has besides the entries that are set on it.
    fn visit_ordered_dict(&mut self, call: &Call, name: &str) -> Result<()> {
        let pickle = self.pickle;
        if let Some(state) = call.state
            && !self.is_module_versions(state)
        {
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

    /// Whether the attributes of a state dict are [`MODULE_VERSIONS`] alone.
    fn is_module_versions(&self, attributes: Id) -> bool {
        let Value::Dict(entries) = self.pickle.get(attributes) else {
            return false;
        };
        matches!(entries[..], [key, _] if self.pickle.text(key) == Some(MODULE_VERSIONS))
    }

    /// An object is opaque: it becomes one metadata value, a digest of the plain values and the objects
    /// in it. Tensors inside it are still listed, because a tensor that is left out would pass as the same.
    fn visit_outermost_object(&mut self, class: &str, call: &Call, name: &str) -> Result<()> {
        let object = Context::Object {
            digest: Box::default(),
            tensorless: HashMap::default(),
        };
        let enclosing = mem::replace(&mut self.context, object);
        self.visit_nested_object(class, call, name)?;

        if let Context::Object { digest, .. } = mem::replace(&mut self.context, enclosing) {
            let key = if name.is_empty() { LONE_OBJECT } else { name };
            let hash = digest.finish_128() as u64;
            self.add_metadata(key, format!("<{class}, {hash:016x}>"))?;
        }
        Ok(())
    }

    /// A nested object has no digest of its own. Its class and its values go into the outermost one's.
    fn visit_nested_object(&mut self, class: &str, call: &Call, name: &str) -> Result<()> {
        if let Context::Object { digest, .. } = &mut self.context {
            digest.write(class.as_bytes());
        }
        self.budget.charge(class.len())?;

        if self.pickle.global(call.function).is_none() {
            self.visit(call.function, &child_name(name, "<function>"))?;
        }
        self.visit(call.arguments, name)?;
        if let Some(state) = call.state {
            self.visit(state, name)?;
        }
        Ok(())
    }

    /// Visits what was set on a tensor or a state dict.
    fn visit_attributes(&mut self, state: Id, name: &str) -> Result<()> {
        if !matches!(self.context, Context::Data) {
            return self.visit(state, name);
        }
        self.context = Context::Attributes;
        self.visit(state, name)?;
        self.context = Context::Data;
        Ok(())
    }

    /// Adds a plain value to the metadata or, inside an object, to that object's digest.
    fn record(&mut self, name: &str, text: String) -> Result<()> {
        match &mut self.context {
            Context::Data | Context::Attributes => self.add_metadata(name, text)?,
            Context::Object { digest, .. } => digest.write(format!("{name}={text}\n").as_bytes()),
        }
        Ok(())
    }

    fn add_metadata(&mut self, name: &str, text: String) -> Result<()> {
        self.tally.count_metadata(name, &text)?;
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
        Ok(())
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
            Value::Global(name) => name.to_string(),
            Value::Text(text) => {
                self.budget.charge(text.len())?;
                return Ok(Some(summary::of_text(text)));
            }
            Value::Bytes(bytes) => {
                self.budget.charge(bytes.len())?;
                summary::of_bytes(bytes)
            }
            Value::Persistent(_) => match self.pickle.global(id) {
                Some(class) => class.to_owned(),
                None => return Ok(None),
            },
            Value::List(_) | Value::Dict(_) | Value::Call(_) => return Ok(None),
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
