//! What `dynamo=False` tells of modules: the scope in a node's name, as in `/layers.0/q/MatMul`.
//!
//! A scope lists the modules that were called. It lacks those that never are, such as a `ModuleDict`,
//! so two modules can have one scope. torch then numbers the later one: `/q_1`. It does the same for
//! the second call of one module.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::module::Module;
use super::uses::{Uses, right_operand};
use crate::checkpoint::format::onnx::model::{Model, Node};

pub(super) struct Scopes<'a> {
    /// For each scope, what its products multiply by. A copy counts as its original.
    operands: HashMap<&'a str, BTreeSet<&'a str>>,
    /// Those that differ only by torch's number, and are not calls of one module.
    ambiguous: HashSet<&'a str>,
}

impl<'a> Scopes<'a> {
    pub fn of(model: &'a Model, uses: &Uses<'a>) -> Self {
        let mut operands: HashMap<&str, BTreeSet<&str>> = HashMap::default();
        for node in model.graphs().iter().flat_map(|graph| &graph.nodes) {
            if let Some(scope) = scope_of(node) {
                let operand = right_operand(node).map(|name| uses.original_or_self(name));
                operands.entry(scope).or_default().extend(operand);
            }
        }
        let mut ambiguous = HashSet::default();
        for (&scope, own_operands) in &operands {
            if let Some(first) = without_number(scope)
                && let Some(first_operands) = operands.get(first)
                && first_operands != own_operands
            {
                ambiguous.extend([first, scope]);
            }
        }
        Self {
            operands,
            ambiguous,
        }
    }

    /// The module that `scope` stands for. `bias_module` is that of the bias which is added next: it
    /// has the whole path.
    pub fn module(&self, scope: &str, bias_module: Option<Module>) -> Option<Module> {
        if let Some(module) = bias_module
            && is_abridged(&path_in(scope)?, &module)
        {
            return Some(module);
        }
        let first_call = without_number(scope)
            .filter(|first| self.operands.contains_key(first))
            .unwrap_or(scope);
        if self.ambiguous.contains(scope) || self.ambiguous.contains(first_call) {
            return None;
        }
        path_in(first_call)
    }
}

/// Empty for a node of the root module. `None` for a name that is not of this kind.
pub(super) fn scope_of(node: &Node) -> Option<&str> {
    let (scope, _operator) = node.name.rsplit_once('/')?;
    Some(scope)
}

/// A numbered module has its container's name too, so `/mlp/mlp.2` is `mlp.2`.
fn path_in(scope: &str) -> Option<Module> {
    if scope.is_empty() {
        return Some(Module::new(""));
    }
    let mut parts = Vec::new();
    let mut outer = "";
    for called in scope.strip_prefix('/')?.split('/') {
        parts.push(position_in(outer, called).unwrap_or(called));
        outer = called;
    }
    Some(Module::new(&parts.join(".")))
}

/// The `2` of `mlp.2`, if `container` is `mlp`.
fn position_in<'a>(container: &str, called: &'a str) -> Option<&'a str> {
    called.strip_prefix(container)?.strip_prefix('.')
}

/// Whether `called` is what a scope would say of `module`: the same last part, and some of the others.
fn is_abridged(called: &Module, module: &Module) -> bool {
    let mut called_parts = called.parts();
    let mut module_parts = module.parts();
    let (Some(called_last), Some(module_last)) =
        (called_parts.next_back(), module_parts.next_back())
    else {
        return false;
    };
    is_call_of(called_last, module_last) && is_subsequence(called_parts, module_parts)
}

/// Whether each of `calls` is of one of `parts`, in their order.
fn is_subsequence<'a>(
    calls: impl Iterator<Item = &'a str>,
    mut parts: impl Iterator<Item = &'a str>,
) -> bool {
    for call in calls {
        // The search goes on after the part that the last call matched.
        if !parts.any(|part| is_call_of(call, part)) {
            return false;
        }
    }
    true
}

fn is_call_of(call: &str, part: &str) -> bool {
    call == part || without_number(call) == Some(part)
}

/// The `norm` of `norm_1`.
fn without_number(name: &str) -> Option<&str> {
    let (stem, number) = name.rsplit_once('_')?;
    number.parse::<u32>().is_ok().then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_gives_the_path_of_its_module() {
        for (scope, path) in [
            ("/encoder/layers.0/q", "encoder.layers.0.q"),
            ("/mlp/mlp.0", "mlp.0"),
            ("/net/net.0/net.0.1", "net.0.1"),
            ("/dense/dense", "dense.dense"),
            ("/0", "0"),
            ("", ""),
        ] {
            assert_eq!(path_in(scope), Some(Module::new(path)));
        }
        assert_eq!(path_in("model/dense"), None);
    }

    #[test]
    fn a_bias_completes_only_the_path_that_it_ends_like() {
        let completes = |called, module| is_abridged(&Module::new(called), &Module::new(module));

        assert!(completes("cls", "heads.cls"));
        assert!(completes("block_1.q", "model.block.q"));
        assert!(!completes("layers.1.q", "layers.0.q"));
        assert!(!completes("attention", "attention.out"));
    }
}
