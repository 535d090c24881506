//! One rank's `optim_states.pt`: its partition of the master weights.

use std::sync::Arc;

use super::flat::Flat;
use super::needs_model_code;
use super::saved::{Saved, unexpected};
use crate::checkpoint::format::tally;
use crate::checkpoint::format::torch::pickle::{Id, Pickle};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

/// Where DeepSpeed lists the padding that it puts after each parameter.
const GAPS_KEY: &str = "param_alignment_paddings";

/// What a stage of ZeRO cuts, as far as the weights are concerned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Partitioning {
    /// Stages 1 and 2 cut each group of parameters, as one flat vector.
    Groups,
    /// Stage 3 cuts each parameter.
    Parameters,
}

pub(crate) struct Partition {
    pub partitioning: Partitioning,
    /// How many ranks there are. It is not zero.
    pub ranks: u64,
    pub(super) store: Arc<dyn Store>,
    pub(super) faults: Vec<String>,
    /// This rank's part of each group or, in stage 3, of each sub-group.
    pub(super) vectors: Vec<Flat>,
    /// For each group, the gap after each of its parameters.
    pub(super) gaps: Option<Vec<Vec<u64>>>,
}

impl Partition {
    pub fn read(store: &Arc<dyn Store>) -> Result<Self> {
        let saved = Saved::open(store)?;
        let pickle = saved.pickle();
        let state = saved.item("optimizer_state_dict");
        let item = |key| pickle.item(state?, key);
        let (partitioning, vectors_key) = match item("zero_stage").and_then(|id| stage(pickle, id))
        {
            Some(1 | 2) => (Partitioning::Groups, "single_partition_of_fp32_groups"),
            Some(3) => (Partitioning::Parameters, "fp32_flat_groups"),
            _ => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    "it has no partition of ZeRO stage 1, 2 or 3, as when DeepSpeed's BF16_Optimizer saved it",
                    "name the model_states.pt file beside it",
                ));
            }
        };

        let listed = item(vectors_key).ok_or_else(|| unexpected(vectors_key))?;
        let mut vectors = Vec::new();
        for vector in saved.list(listed, vectors_key)? {
            vectors.push(Flat::of(&saved.tensor(vector, vectors_key)?)?);
        }
        Ok(Self {
            partitioning,
            ranks: ranks(pickle, item("partition_count"))?,
            store: store.clone(),
            faults: saved.faults(),
            vectors,
            gaps: match item(GAPS_KEY) {
                Some(groups) => Some(gaps(&saved, groups)?),
                None => None,
            },
        })
    }
}

/// A number, or a member of `ZeroStageEnum`, which is pickled as a call on its number.
fn stage(pickle: &Pickle, id: Id) -> Option<u64> {
    match pickle.call(id) {
        Some(call) => pickle.unsigned(pickle.first_argument(call)?),
        None => pickle.unsigned(id),
    }
}

/// A number, or one for each group.
fn ranks(pickle: &Pickle, partition_count: Option<Id>) -> Result<u64> {
    let bad_count = || unexpected("partition_count");
    let id = partition_count.ok_or_else(bad_count)?;
    let mut ranks = None;
    for &count in pickle.list(id).unwrap_or(&[id]) {
        let count = pickle.unsigned(count).ok_or_else(bad_count)?;
        if *ranks.get_or_insert(count) != count {
            return Err(needs_model_code("its experts have ranks of their own"));
        }
    }
    ranks.filter(|&ranks| ranks > 0).ok_or_else(bad_count)
}

fn gaps(saved: &Saved, groups: Id) -> Result<Vec<Vec<u64>>> {
    let mut gaps_by_group = Vec::new();
    let mut count = 0;
    for group in saved.list(groups, GAPS_KEY)? {
        let listed = saved.list(group, GAPS_KEY)?;
        count += listed.len();
        tally::check_items(count)?;
        let gaps = listed.into_iter().map(|gap| saved.pickle().unsigned(gap));
        let gaps: Option<Vec<u64>> = gaps.collect();
        gaps_by_group.push(gaps.ok_or_else(|| unexpected(GAPS_KEY))?);
    }
    Ok(gaps_by_group)
}
