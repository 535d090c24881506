//! Objects of a class that we do not know, such as an `nn.Module` or a trainer's arguments.
//!
//! An object becomes one metadata value, a digest of the plain values and the objects in it. Tensors
//! inside it are still listed, because a tensor that is left out would pass as the same.

use std::mem;

use foldhash::HashMap;
use twox_hash::XxHash3_128;

use super::{Inside, Walk, child_name};
use crate::checkpoint::format::torch::pickle::{Call, Id};
use crate::error::Result;

/// The metadata key of an object that is saved by itself.
const LONE_OBJECT: &str = "object";

/// The digest of an outermost object. The objects nested in it have none of their own.
#[derive(Default)]
pub(super) struct ObjectDigest {
    hasher: XxHash3_128,
    /// The types of all that it holds, which together are its own type.
    type_hasher: XxHash3_128,
    /// The containers in which no tensor was found, each with a serial number. Objects share much,
    /// such as a config, and the number stands for it when it is met again. A container with tensors
    /// is walked each time, so that they are listed under every name.
    tensorless: HashMap<Id, usize>,
}

impl ObjectDigest {
    pub fn add_plain(&mut self, name: &str, text: &str) {
        self.hasher.write(format!("{name}={text}\n").as_bytes());
    }

    pub fn add_type(&mut self, name: &str, type_name: &str) {
        self.type_hasher
            .write(format!("{name:?}: {type_name}\n").as_bytes());
    }

    pub fn of_values_and_types(mut self) -> u128 {
        self.hasher
            .write(&self.type_hasher.finish_128().to_le_bytes());
        self.hasher.finish_128()
    }

    pub fn note_tensorless(&mut self, container: Id) {
        self.tensorless.insert(container, self.tensorless.len());
    }

    pub fn number_of_tensorless(&self, container: Id) -> Option<usize> {
        self.tensorless.get(&container).copied()
    }
}

impl Walk<'_> {
    pub(super) fn visit_object(&mut self, call: &Call, name: &str) -> Result<()> {
        let class = self.pickle.global(call.function).unwrap_or("object");
        if matches!(self.inside, Inside::Object(_)) {
            return self.visit_parts_of_object(class, call, name);
        }

        let digest = self.digest_of(|walk| walk.visit_parts_of_object(class, call, name))?;
        let key = if name.is_empty() { LONE_OBJECT } else { name };
        let hash = digest.hasher.finish_128() as u64;
        let type_hash = digest.type_hasher.finish_128() as u64;
        let type_name = format!("types {type_hash:016x}");
        self.add_metadata(key, format!("<{class}, {hash:016x}>"), &type_name)
    }

    /// A new digest of the plain values that `visit` meets.
    pub(super) fn digest_of(
        &mut self,
        visit: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Box<ObjectDigest>> {
        let enclosing = mem::replace(&mut self.inside, Inside::Object(Box::default()));
        visit(self)?;
        match mem::replace(&mut self.inside, enclosing) {
            Inside::Object(digest) => Ok(digest),
            Inside::Containers | Inside::Attributes => unreachable!("a visit ends where it began"),
        }
    }

    /// Visits what an object is made from: its class, its arguments and its state.
    fn visit_parts_of_object(&mut self, class: &str, call: &Call, name: &str) -> Result<()> {
        if let Inside::Object(digest) = &mut self.inside {
            digest.hasher.write(class.as_bytes());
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
}
