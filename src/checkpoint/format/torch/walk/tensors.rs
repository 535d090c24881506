//! Lists tensors and NumPy arrays, and enters each in the ledger.

use super::{Walk, child_name};
use crate::checkpoint::Tensor;
use crate::checkpoint::format::torch::array::{self, Array, Masking, Parsed};
use crate::checkpoint::format::torch::budget::TENSOR_BYTES;
use crate::checkpoint::format::torch::pickle::{Id, Value};
use crate::checkpoint::format::torch::rebuild::Rebuilt;
use crate::error::Result;

impl Walk<'_> {
    pub(super) fn visit_array(&mut self, id: Id, name: &str) -> Result<()> {
        self.ledger.enter(id);
        let Some(Parsed { array, masking }) = Array::parse(self.pickle, id, &mut self.budget)?
        else {
            let unread = array::unread(
                "NumPy array of this kind",
                self.pickle,
                id,
                &mut self.budget,
            )?;
            return self.add_tensor(unread.into_tensor(name)?);
        };
        self.add_array(array, name)?;
        if let Some(Masking { mask, fill_value }) = masking {
            self.add_array(mask, &child_name(name, "mask"))?;
            self.visit(fill_value, &child_name(name, "fill_value"))?;
        }
        Ok(())
    }

    pub(super) fn visit_tensor(&mut self, rebuilt: Rebuilt, name: &str) -> Result<()> {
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

    /// Lists the data that the finished walk has not accounted for.
    pub(super) fn add_strays(&mut self, root_name: &str) -> Result<()> {
        let strays = self
            .ledger
            .strays(self.pickle, self.storages, &mut self.budget)?;
        for (stray, unread) in strays {
            let name = child_name(root_name, &stray.name());
            self.add_tensor(unread.into_tensor(&name)?)?;
        }
        Ok(())
    }

    fn add_array(&mut self, array: Array, name: &str) -> Result<()> {
        let tensor = array.into_tensor(name, self.contents)?;
        self.add_tensor(tensor)
    }

    pub(super) fn add_tensor(&mut self, tensor: Tensor) -> Result<()> {
        self.tally.count_tensor(&tensor)?;
        self.contents.tensors.push(tensor);
        self.budget.charge(TENSOR_BYTES)
    }
}
