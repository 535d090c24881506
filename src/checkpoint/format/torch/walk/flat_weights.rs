//! The list in which `nn.LSTM`, `nn.GRU` and `nn.RNN` hold their parameters a second time.
//!
//! An item that is the very parameter which it should be says nothing new, and a `state_dict` lacks it.
//! Any other item is listed, because it is what the module computes with.

use foldhash::HashMap;

use super::{Walk, child_name};
use crate::checkpoint::format::torch::pickle::{self, Id, Pickle, Value};
use crate::error::Result;

const WEIGHTS: &str = "_flat_weights";
/// The name of the parameter that each item of [`WEIGHTS`] should be.
const NAMES: &str = "_flat_weights_names";
const PARAMETERS: &str = "_parameters";

/// The three attributes of a recurrent module.
pub(super) struct FlatWeights<'a> {
    /// The index of [`WEIGHTS`] among the module's attributes.
    pub entry_index: usize,
    weights: &'a [Id],
    names: &'a [Id],
    /// Keys and values in turn.
    parameters: &'a [Id],
}

impl<'a> FlatWeights<'a> {
    /// `None` unless these keys and values are a recurrent module's attributes.
    pub fn find(pickle: &'a Pickle, attributes: &[Id]) -> Option<Self> {
        let attributes = pickle::pairs(attributes);
        // Of two equal keys, Python keeps the last.
        let index_of = |name| {
            attributes
                .iter()
                .rposition(|&[key, _]| pickle.text(key) == Some(name))
        };
        let value_of = |name| index_of(name).map(|index| attributes[index][1]);

        let entry_index = index_of(WEIGHTS)?;
        let parameters = match pickle.get(value_of(PARAMETERS)?) {
            Value::Dict(entries) => entries,
            // Older releases have an `OrderedDict`.
            Value::Call(call) => &call.entries,
            _ => return None,
        };
        Some(Self {
            entry_index,
            weights: pickle.list(value_of(WEIGHTS)?)?,
            names: pickle.list(value_of(NAMES)?)?,
            parameters,
        })
    }
}

impl Walk<'_> {
    /// Visits the items that the walk does not reach as parameters. `name` is the list's.
    pub(super) fn visit_flat_weights(&mut self, flat: &FlatWeights, name: &str) -> Result<()> {
        let pickle = self.pickle;
        let mut parameters = HashMap::default();
        for &[key, parameter] in pickle::pairs(flat.parameters) {
            let key = pickle.text(key);
            self.budget.charge(key.map_or(0, str::len))?;
            if let Some(key) = key {
                parameters.insert(key, parameter);
            }
        }

        for (index, &weight) in flat.weights.iter().enumerate() {
            let key = flat.names.get(index).and_then(|&key| pickle.text(key));
            self.budget.charge(key.map_or(0, str::len))?;
            let parameter = key.and_then(|key| parameters.get(key));
            if parameter != Some(&weight) {
                self.visit(weight, &child_name(name, &index.to_string()))?;
            }
        }
        Ok(())
    }
}
