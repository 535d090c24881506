//! Lists and dicts. Each item is named by its index or its key.

use twox_hash::XxHash3_128;

use super::flat_weights::FlatWeights;
use super::{Inside, Walk, child_name};
use crate::checkpoint::format::torch::pickle::{self, Call, Id, Value};
use crate::error::Result;

/// Where an `nn.Module` keeps what its `state_dict` lists directly under its own name.
const MODULE_SLOTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];
/// The attribute in which a state dict has the version of each module's class. No other format has it.
const MODULE_VERSIONS: &str = "_metadata";
/// An object that is a key is named by its spelling, or by a hash of one that is longer than this.
const MAX_SPELLED_KEY_BYTES: usize = 80;

impl Walk<'_> {
    pub(super) fn visit_items(&mut self, items: &[Id], name: &str) -> Result<()> {
        for (index, &item) in items.iter().enumerate() {
            self.visit(item, &child_name(name, &index.to_string()))?;
        }
        Ok(())
    }

    pub(super) fn visit_entries(&mut self, keys_and_values: &[Id], name: &str) -> Result<()> {
        let is_in_object = matches!(self.inside, Inside::Object(_));
        let flat_weights = FlatWeights::find(self.pickle, keys_and_values);
        for (index, &[key, value]) in pickle::pairs(keys_and_values).iter().enumerate() {
            let Some(key_text) = self.key_text(key)? else {
                // A key that holds a tensor has no text, so the entry goes by its index.
                let entry_name = child_name(name, &index.to_string());
                self.visit(key, &child_name(&entry_name, "<key>"))?;
                self.visit(value, &entry_name)?;
                continue;
            };
            if is_in_object && MODULE_SLOTS.contains(&key_text.as_str()) {
                self.visit(value, name)?;
            } else if is_in_object
                && let Some(flat) = &flat_weights
                && flat.entry_index == index
            {
                self.visit_flat_weights(flat, &child_name(name, &key_text))?;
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

    /// Visits what an `OrderedDict`, such as a state dict, has besides the entries that are set on it.
    pub(super) fn visit_ordered_dict(&mut self, call: &Call, name: &str) -> Result<()> {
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
}
