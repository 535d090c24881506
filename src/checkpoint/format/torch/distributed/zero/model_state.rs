//! One rank's `model_states.pt`: the order of the parameters, and all that the optimizer does not hold.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::needs_model_code;
use super::saved::{Named, Saved, unexpected};
use crate::catalog::element_count;
use crate::checkpoint::{Contents, Tensor};
use crate::error::Result;
use crate::store::Store;

/// Where DeepSpeed lists the layers whose experts it spread over ranks, in newer and older releases.
const EXPERT_LAYER_KEYS: [&str; 2] = ["ds_autoep_layers", "autoep_layers"];

pub(crate) struct ModelState {
    pub(super) store: Arc<dyn Store>,
    /// The module's state dict. Its trained parameters are rounded copies or, in stage 3, empty.
    pub(super) module: Contents,
    /// The trained parameters of each group, in the order in which the flat vectors hold them.
    pub(super) groups: Vec<Vec<Parameter>>,
    pub(super) frozen: Vec<Parameter>,
    /// Each frozen parameter or, in stage 3, this rank's piece of it.
    pub(super) fragments: HashMap<String, Tensor>,
    pub(super) buffers: HashSet<String>,
    pub(super) aliases: Vec<Alias>,
}

pub(super) struct Parameter {
    pub name: String,
    pub shape: Vec<u64>,
    pub elements: u64,
}

/// A second name of a parameter.
pub(super) struct Alias {
    pub name: String,
    pub holder: String,
}

impl ModelState {
    pub fn read(store: &Arc<dyn Store>) -> Result<Self> {
        let mut saved = Saved::open(store)?;
        refuse_experts(&saved)?;
        refuse_tensor_parallelism(&saved)?;
        let Some(module) = saved.item("module") else {
            return Err(needs_model_code("its layers are the stages of a pipeline"));
        };
        let mut module = saved.flatten(module)?;
        module.malformed.extend(saved.faults());

        let frozen = saved.named_in("frozen_param_shapes")?;
        Ok(Self {
            store: store.clone(),
            module,
            groups: groups(&mut saved)?,
            frozen: parameters(&saved, frozen)?,
            fragments: fragments(&mut saved)?,
            buffers: buffers(&mut saved)?,
            aliases: aliases(&mut saved)?,
        })
    }
}

fn refuse_experts(saved: &Saved) -> Result<()> {
    for key in EXPERT_LAYER_KEYS {
        let layers = saved.item(key).and_then(|id| saved.pickle().list(id));
        if layers.is_some_and(|layers| !layers.is_empty()) {
            return Err(needs_model_code("its experts have ranks of their own"));
        }
    }
    Ok(())
}

/// The other ranks' files would show it too, but they may be lost, or in a folder that cannot be listed.
fn refuse_tensor_parallelism(saved: &Saved) -> Result<()> {
    let ranks = saved
        .item("mp_world_size")
        .and_then(|id| saved.pickle().unsigned(id));
    if ranks.is_some_and(|ranks| ranks > 1) {
        return Err(needs_model_code("its ranks are tensor-parallel"));
    }
    Ok(())
}

fn groups(saved: &mut Saved) -> Result<Vec<Vec<Parameter>>> {
    const KEY: &str = "param_shapes";
    let listed = saved.item(KEY).ok_or_else(|| unexpected(KEY))?;
    let mut groups = Vec::new();
    for group in saved.list(listed, KEY)? {
        let shapes = saved.named(group, KEY)?;
        groups.push(parameters(saved, shapes)?);
    }
    Ok(groups)
}

fn parameters(saved: &Saved, shapes: Vec<Named>) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::new();
    for Named { name, value } in shapes {
        let shape = saved.pickle().size(value);
        let shape = shape.ok_or_else(|| unexpected("shape").of_tensor(&name))?;
        let elements = element_count(&shape).map_err(|error| error.of_tensor(&name))?;
        parameters.push(Parameter {
            name,
            shape,
            elements,
        });
    }
    Ok(parameters)
}

fn fragments(saved: &mut Saved) -> Result<HashMap<String, Tensor>> {
    let mut fragments = HashMap::default();
    for Named { name, value } in saved.named_in("frozen_param_fragments")? {
        let fragment = saved.tensor(value, &name)?;
        fragments.insert(name, fragment);
    }
    Ok(fragments)
}

fn buffers(saved: &mut Saved) -> Result<HashSet<String>> {
    const KEY: &str = "buffer_names";
    let listed = saved.item(KEY).ok_or_else(|| unexpected(KEY))?;
    let mut names = HashSet::default();
    for name in saved.list(listed, KEY)? {
        names.insert(saved.name(name, KEY)?);
    }
    Ok(names)
}

fn aliases(saved: &mut Saved) -> Result<Vec<Alias>> {
    const KEY: &str = "shared_params";
    let mut aliases = Vec::new();
    for Named { name, value } in saved.named_in(KEY)? {
        let holder = saved.name(value, KEY)?;
        aliases.push(Alias { name, holder });
    }
    Ok(aliases)
}
