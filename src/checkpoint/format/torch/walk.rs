//! Flattens what a pickle holds: tensors get dotted names, and plain values become metadata.

use foldhash::HashSet;
use twox_hash::XxHash3_128;

use super::array;
use super::pickle::{Call, Id, Pickle, Value};
use super::tensor::{StorageRef, Storages, rebuild, unreadable};
use crate::checkpoint::format::{Contents, LONE_TENSOR, summarized};
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 100;
/// A pickle can name one value many times. What it unfolds to may be this many times its size.
const MAX_UNFOLDING: u64 = 64;
/// Where an `nn.Module` keeps what its `state_dict` lists directly under its own name.
const MODULE_SLOTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];

struct Walk<'a> {
    pickle: &'a Pickle,
    storages: &'a Storages,
    contents: Contents,
    /// The containers that lead to the current value.
    path: Vec<Id>,
    /// Inside an object of an unknown class: the objects seen, and a digest of the plain values.
    object: Option<(HashSet<Id>, XxHash3_128)>,
    budget: u64,
}

pub(super) fn flatten(pickle: &Pickle, storages: &Storages) -> Result<Contents> {
    let budget = (1 << 22) + (pickle.len * MAX_UNFOLDING).min(1 << 30);
    let mut walk = Walk {
        pickle,
        storages,
        contents: Contents::default(),
        path: Vec::new(),
        object: None,
        budget,
    };
    walk.visit(pickle.root, "")?;
    Ok(walk.contents)
}

fn join(name: &str, key: &str) -> String {
    if name.is_empty() {
        key.to_owned()
    } else {
        format!("{name}.{key}")
    }
}

impl Walk<'_> {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        let too_much = || {
            Error::limit(
                "the pickle names the same values so often that it unfolds past the limit of 64 times its size",
            )
        };
        self.budget = self
            .budget
            .checked_sub(bytes as u64 + 32)
            .ok_or_else(too_much)?;
        Ok(())
    }

    /// A value that holds no others, as Python would print it.
    fn scalar(&mut self, id: Id) -> Result<Option<String>> {
        let text = match self.pickle.get(id) {
            Value::None => "None".to_owned(),
            Value::Bool(value) => if *value { "True" } else { "False" }.to_owned(),
            Value::Int(value) => value.to_string(),
            Value::Float(value) => format!("{value:?}"),
            Value::Text(text) | Value::Global(text) => text.to_string(),
            Value::Bytes(bytes) => {
                self.spend(bytes.len())?;
                format!(
                    "<{} bytes, {:032x}>",
                    bytes.len(),
                    XxHash3_128::oneshot(bytes)
                )
            }
            _ => return Ok(None),
        };
        self.spend(text.len()).map(|()| Some(text))
    }

    /// A scalar or a list of them, as one value.
    fn plain(&mut self, id: Id) -> Result<Option<String>> {
        let Some(items) = self.pickle.list(id) else {
            return self.scalar(id);
        };
        let texts = items
            .iter()
            .map(|&id| Ok(self.scalar(id)?.map(|text| (id, text))))
            .collect::<Result<Option<Vec<_>>>>();
        Ok(texts?.map(|texts| {
            summarized(texts.into_iter().map(|(id, text)| {
                if self.pickle.text(id).is_some() {
                    format!("{text:?}")
                } else {
                    text
                }
            }))
        }))
    }

    fn record(&mut self, name: &str, text: String) {
        match &mut self.object {
            Some((_, digest)) => digest.write(format!("{name}={text}\n").as_bytes()),
            // `{"a.b": 1, "a": {"b": 2}}` has two values for one name.
            None => {
                _ = self
                    .contents
                    .metadata
                    .entry(name.to_owned())
                    .and_modify(|held| *held += &format!("\n{text}"))
                    .or_insert(text)
            }
        }
    }

    fn visit(&mut self, id: Id, name: &str) -> Result<()> {
        let pickle = self.pickle;
        self.spend(name.len())?;
        if let Some(text) = self.plain(id)? {
            self.record(name, text);
            return Ok(());
        }
        let own_name = if name.is_empty() { LONE_TENSOR } else { name };
        if let Value::Call(call) = pickle.get(id)
            && let Some(size) = array::add(pickle, call, own_name, &mut self.contents)
        {
            return self.spend(size? + 256);
        }
        let mut attributes = Vec::new();
        let tensor = match pickle.get(id) {
            Value::Call(call) => rebuild(pickle, call, own_name, self.storages, &mut attributes)?,
            _ => StorageRef::of(pickle, id)
                .map(|storage| unreadable(own_name, "bare torch storage", &[storage.bytes]))
                .transpose()?,
        };
        if let Some(tensor) = tensor {
            self.contents.tensors.push(tensor);
            // An attribute may be the tensor itself, or lead back to it.
            attributes
                .retain(|&state| matches!(pickle.get(state), Value::Dict(_) | Value::List(_)));
            attributes
                .into_iter()
                .try_for_each(|state| self.attributes(state, own_name))?;
            return self.spend(256);
        }
        // Objects point at their parents and at each other; plain data has no reason to.
        if let Some((seen, _)) = &mut self.object {
            if self.path.contains(&id) || !seen.insert(id) {
                return Ok(());
            }
        } else if self.path.contains(&id) {
            return Err(Error::invalid(format!(
                "the pickle refers to itself at \"{name}\""
            )));
        }
        if self.path.len() == MAX_DEPTH {
            return Err(Error::limit(format!(
                "the pickle is nested past the limit of {MAX_DEPTH} levels"
            )));
        }
        self.path.push(id);
        match pickle.get(id) {
            Value::List(items) => self.items(items, name)?,
            Value::Dict(entries) => self.entries(entries, name)?,
            Value::Call(call) => self.call(call, name)?,
            _ => {}
        }
        self.path.pop();
        Ok(())
    }

    /// Lists the tensors among the attributes of a tensor or a state dict. The rest is torch's bookkeeping.
    fn attributes(&mut self, state: Id, name: &str) -> Result<()> {
        let outer = self.object.replace(Default::default());
        let result = self.visit(state, name);
        self.object = outer;
        result
    }

    fn items(&mut self, items: &[Id], name: &str) -> Result<()> {
        items
            .iter()
            .enumerate()
            .try_for_each(|(index, &item)| self.visit(item, &join(name, &index.to_string())))
    }

    fn entries(&mut self, entries: &[Id], name: &str) -> Result<()> {
        for (index, entry) in entries.chunks_exact(2).enumerate() {
            match self.plain(entry[0])?.unwrap_or_else(|| index.to_string()) {
                key if self.object.is_some() && MODULE_SLOTS.contains(&&*key) => {
                    self.visit(entry[1], name)?
                }
                key => self.visit(entry[1], &join(name, &key))?,
            }
        }
        Ok(())
    }

    /// An object is opaque: its plain values become one digest. Tensors inside it are still listed,
    /// because a tensor that is left out would pass as the same.
    fn call(&mut self, call: &Call, name: &str) -> Result<()> {
        let class = self.pickle.global(call.function).unwrap_or("object");
        self.entries(&call.entries, name)?;
        self.items(&call.appended, name)?;
        if class == "collections.OrderedDict" {
            call.state
                .iter()
                .try_for_each(|&state| self.attributes(state, name))?;
            // Python 2 passed the items as a list of pairs.
            let pairs = self
                .pickle
                .list(call.arguments)
                .and_then(|arguments| self.pickle.list(*arguments.first()?))
                .unwrap_or_default();
            return pairs.iter().try_for_each(|&pair| {
                self.spend(0)
                    .and_then(|()| self.entries(self.pickle.list(pair).unwrap_or_default(), name))
            });
        }
        let outermost = self.object.is_none();
        self.object
            .get_or_insert_default()
            .1
            .write(class.as_bytes());
        self.spend(class.len())?;
        self.visit(call.arguments, name)?;
        call.state
            .iter()
            .try_for_each(|&state| self.visit(state, name))?;
        if let Some((_, digest)) = self.object.take_if(|_| outermost) {
            self.record(
                if name.is_empty() { "object" } else { name },
                format!("<{class}, {:016x}>", digest.finish_128() as u64),
            );
        }
        Ok(())
    }
}
