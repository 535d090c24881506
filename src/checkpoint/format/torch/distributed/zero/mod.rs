//! DeepSpeed ZeRO, read as its `zero_to_fp32.py` would: the master weights, the frozen parameters, the
//! buffers and the tied names.
//!
//! We part from that script where it would hide a difference. What it drops from the module's state
//! dict is kept, such as the frozen parameters of stage 1, and so is the precision of an F64 buffer.

mod flat;
mod model_state;
mod parameters;
mod partition;
mod saved;

use foldhash::{HashMap, HashSet};

use super::super::budget;
use super::assembly::{Assembly, Holding, Whole};
use crate::catalog::Dtype;
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Elements;
use crate::view;
use model_state::Alias;
pub(crate) use model_state::ModelState;
pub(crate) use partition::{Partition, Partitioning};

/// `partitions` has every rank's, in order. So has `states` in stage 3; before that there is one.
pub(crate) fn assemble(partitions: &[Partition], states: Vec<ModelState>) -> Result<Contents> {
    let parameters = parameters(partitions, &states)?;
    let superseded: HashSet<String> = parameters
        .iter()
        .map(|tensor| tensor.name().to_owned())
        .collect();

    let mut assembly = Assembly::default();
    assembly.contents.tensors = parameters;
    let mut modules = Vec::new();
    for state in states {
        modules.push(rest_of_module(
            state,
            &superseded,
            partitions[0].partitioning,
        )?);
    }
    let holdings = modules.iter().map(|module| Holding {
        file: module.stores[0].name(),
        names: module.tensors.iter().map(Tensor::name).collect(),
    });
    assembly.add_absences(&Vec::from_iter(holdings));
    for module in modules {
        let file = module.stores[0].name().into();
        assembly.add_copies(module, &file)?;
    }

    let mut contents = assembly.finish()?;
    for partition in partitions {
        contents.malformed.extend_from_slice(&partition.faults);
        contents.stores.push(partition.store.clone());
    }
    let stored_bytes = contents.stores.iter().map(|store| store.len()).sum();
    budget::check_expansion(&contents.tensors, stored_bytes)?;
    Ok(contents)
}

/// The trained and the frozen parameters, under all their names.
fn parameters(partitions: &[Partition], states: &[ModelState]) -> Result<Vec<Tensor>> {
    let first = &partitions[0];
    for partition in partitions {
        if partition.ranks != first.ranks || partition.partitioning != first.partitioning {
            let error = Error::new(
                ErrorKind::Invalid,
                "its stage or its number of ranks is not that of rank 0",
                "the folder may hold files of two saves; save to an empty one",
            );
            return Err(error.in_file(partition.store.name()));
        }
    }
    let state = &states[0];
    let mut tensors = match first.partitioning {
        Partitioning::Groups => parameters::from_groups(&state.groups, partitions)?,
        Partitioning::Parameters => parameters::from_pieces(&state.groups, partitions)?,
    };
    for parameter in &state.frozen {
        tensors.push(parameters::frozen(parameter, states)?);
    }
    let aliased = aliased(&tensors, &state.aliases);
    tensors.extend(aliased);
    Ok(tensors)
}

/// Each alias of one of `tensors`, unless it is a parameter of its own: DeepSpeed takes all empty
/// parameters for one.
fn aliased(tensors: &[Tensor], aliases: &[Alias]) -> Vec<Tensor> {
    let by_name: HashMap<&str, &Tensor> = tensors
        .iter()
        .map(|tensor| (tensor.name(), tensor))
        .collect();
    let mut aliased = Vec::new();
    for alias in aliases {
        if let Some(&holder) = by_name.get(alias.holder.as_str())
            && !by_name.contains_key(alias.name.as_str())
        {
            let mut tensor = holder.clone();
            tensor.descriptor.set_name(&alias.name);
            aliased.push(tensor);
        }
    }
    aliased
}

/// What the module's state dict has besides the parameters that were found elsewhere.
fn rest_of_module(
    state: ModelState,
    superseded: &HashSet<String>,
    partitioning: Partitioning,
) -> Result<Contents> {
    let mut module = state.module;
    module.stores.push(state.store);
    module
        .tensors
        .retain(|tensor| !superseded.contains(tensor.name()));
    for tensor in &mut module.tensors {
        if state.buffers.contains(tensor.name()) {
            widen(tensor)?;
        } else if partitioning == Partitioning::Parameters && tensor.descriptor.elements() == 0 {
            let reason = "ZeRO-3 saved a placeholder for it, and its values are in no file";
            tensor.content = Content::Unknown(reason.into());
        }
    }
    Ok(module)
}

/// Makes a tensor of narrow floats F32, which changes no value.
fn widen(tensor: &mut Tensor) -> Result<()> {
    let dtype = tensor.dtype();
    if let Some(values) = tensor.values()
        && dtype.can_be_rounded()
        && Elements::fits_f32(dtype)
    {
        let whole = Whole {
            name: tensor.name(),
            dtype: &Dtype::F32,
            shape: tensor.shape(),
        };
        // This view delivers F32, so the function has nothing left to do.
        let values = view::map_floats(values.clone(), |_| {});
        *tensor = Tensor::new(whole.descriptor()?, Content::Values(values));
    }
    Ok(())
}

/// The error for a layout whose files do not say how they fit together.
pub(crate) fn needs_model_code(reason: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("it cannot be put together without the model's code: {reason}"),
        "export the model with its trainer, and compare that",
    )
}
