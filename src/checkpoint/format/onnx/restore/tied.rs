//! An embedding that is tied to an output head. `dynamo=True` stores it under the head's name, and
//! gives the head an anonymous copy, transposed.

use super::dynamo::Call;
use super::module::Module;
use super::uses::{Use, Uses};

/// The `Embedding` that the initializer `name` serves, if it serves nothing else.
pub(super) fn embedding_that_uses(name: &str, uses: &Uses) -> Option<Module> {
    let (first, others) = uses.of_value(name)?.split_first()?;
    let module = embedding_of(first)?;
    let is_only_user = others
        .iter()
        .all(|other| embedding_of(other).as_ref() == Some(&module));
    is_only_user.then_some(module)
}

fn embedding_of(lookup: &Use) -> Option<Module> {
    let is_table = lookup.node.operator.is("Gather") && lookup.position == 0;
    if !is_table {
        return None;
    }
    Call::of(lookup.node)?.into_embedding()
}
