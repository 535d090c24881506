//! The names that maps go by. A report has the stored ones, which a rename or GGUF's naming changes.

use foldhash::{HashMap, HashSet};

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::names::Which;
use crate::pipeline::write_policy::Job;
use crate::policy::Policy;
use crate::result::TensorDiff;
use crate::transform;

/// For each side, the name by which each tensor is aligned, by its stored name.
pub(super) struct AlignedNames {
    before: HashMap<String, String>,
    after: HashMap<String, String>,
}

impl AlignedNames {
    /// The names as the maps of `policy` see them. No values are read.
    pub fn under(job: &Job, policy: &Policy) -> Result<Self> {
        let mut options = job.options_with(policy.clone());
        options.policy.maps.clear();
        let sides = transform::apply(&job.inputs, options.transforms())?.sides;
        Ok(Self {
            before: by_stored_name(&sides.before),
            after: by_stored_name(&sides.after),
        })
    }

    /// `None` if that side lacks the tensor, or has it from one of the user's maps.
    pub fn of(&self, tensor: &TensorDiff, side: Which) -> Option<&str> {
        if !tensor.mapped_from.is_empty() {
            return None;
        }
        let name = self.side(side).get(&tensor.side(side)?.name)?;
        Some(name)
    }

    /// With those of the tensors that are filtered out.
    pub fn all(&self, side: Which) -> HashSet<&str> {
        self.side(side).values().map(String::as_str).collect()
    }

    fn side(&self, side: Which) -> &HashMap<String, String> {
        match side {
            Which::Before => &self.before,
            Which::After => &self.after,
        }
    }
}

fn by_stored_name(checkpoint: &Checkpoint) -> HashMap<String, String> {
    let mut names = HashMap::default();
    for tensor in checkpoint.tensors() {
        names.insert(
            tensor.stored_name().to_owned(),
            tensor.descriptor.name().to_owned(),
        );
    }
    names
}
