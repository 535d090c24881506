//! Lists a tensor that is made of others as one.

use super::{Inside, Walk};
use crate::checkpoint::format::torch::composite::Outline;
use crate::checkpoint::format::torch::dtensor::DTensor;
use crate::checkpoint::format::torch::pickle::Id;
use crate::checkpoint::format::torch::rebuild::{self, TorchCall};
use crate::checkpoint::format::torch::shards::{LocalShard, LocalShards};
use crate::checkpoint::format::torch::unread::Unread;
use crate::error::Result;

impl Walk<'_> {
    pub(super) fn visit_composite(&mut self, id: Id, call: &TorchCall, name: &str) -> Result<()> {
        let pickle = self.pickle;
        let Some(outline) = Outline::parse(pickle, call, name, self.storages, &mut self.budget)?
        else {
            self.ledger.enter(id);
            let kind = "tensor that is made in this way";
            let unread = Unread::opaque(kind, pickle, id, &mut self.budget)?;
            return self.add_tensor(unread.into_tensor(name)?);
        };
        if self.sharded.is_some()
            && matches!(self.inside, Inside::Containers)
            && let Some(shards) = LocalShards::parse(pickle, call, &outline, name)
            && self.visit_local_shards(shards, &outline)?
        {
            return Ok(());
        }
        if let Some(dtensor) = outline.whole_dtensor(pickle) {
            self.visit(dtensor.local, name)?;
            return self.visit_rest_of_dtensor(dtensor, name);
        }

        // Its parts are found as those of any object are, and so entered in the ledger. Their names
        // lack its own, so that it still equals itself under another.
        let first_part = self.contents.tensors.len();
        let digest = self
            .digest_of(|walk| walk.visit_items(&outline.holders, ""))
            .map_err(|error| error.of_tensor(name))?;
        let parts = self.contents.tensors.split_off(first_part);
        let attributes = digest.of_values_and_types();
        self.add_type_alone(
            name,
            &format!("tensor with attributes {:016x}", attributes as u64),
        )?;
        self.add_tensor(outline.into_tensor(name, parts, attributes)?)
    }

    /// Returns whether they were listed. They are not if any is itself made of tensors.
    fn visit_local_shards(&mut self, parsed: LocalShards<Id>, outline: &Outline) -> Result<bool> {
        let name = &parsed.name;
        let mut shards = Vec::new();
        for LocalShard { local, position } in parsed.shards {
            let budget = &mut self.budget;
            let Some(rebuilt) =
                rebuild::tensor_of(self.pickle, local, name, self.storages, budget)?
            else {
                return Ok(false);
            };
            self.ledger.enter(rebuilt.source);
            self.tally.count_tensor(&rebuilt.tensor)?;
            let local = rebuilt.tensor;
            shards.push(LocalShard { local, position });
        }
        if let Some(dtensor) = &outline.dtensor {
            self.visit_rest_of_dtensor(dtensor, name)?;
            if !dtensor.is_on_mesh(self.pickle) {
                self.enter_if_empty(dtensor.local, name)?;
            }
        }
        self.tally.count_record(name, &parsed.shape)?;
        if let Some(sharded) = &mut self.sharded {
            sharded.push(LocalShards {
                name: parsed.name,
                dtype: parsed.dtype,
                shape: parsed.shape,
                shards,
                rank: parsed.rank,
            });
        }
        Ok(true)
    }

    /// A rank that is not on a tensor's mesh saves an empty local tensor, which is no stray data.
    fn enter_if_empty(&mut self, local: Id, name: &str) -> Result<()> {
        let rebuilt =
            rebuild::tensor_of(self.pickle, local, name, self.storages, &mut self.budget)?;
        if let Some(rebuilt) = rebuilt
            && rebuilt.tensor.descriptor.elements() == 0
        {
            self.ledger.enter(rebuilt.source);
        }
        Ok(())
    }

    /// Visits what a `DTensor` has besides its local tensor.
    fn visit_rest_of_dtensor(&mut self, dtensor: &DTensor, name: &str) -> Result<()> {
        for storage in dtensor.rank_storages(self.pickle, &mut self.budget)? {
            self.ledger.enter(storage);
        }
        self.as_attributes(|walk| walk.visit_entries(&dtensor.attributes, name))
    }
}
