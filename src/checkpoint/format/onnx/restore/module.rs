//! The module that a product was computed in, by what torch's exporters leave in the graph.
//!
//! A module is given as the start of its tensors' names: empty for the root, or ending in a dot.

use super::uses::{Use, Uses};
use crate::checkpoint::format::onnx::model::Node;

/// `None` unless the value `name` is only ever the right operand of products, and in one module.
pub(super) fn of_weight(name: &str, uses: &Uses) -> Option<String> {
    let products = match uses.of_value(name) {
        [only] if only.is_dequantized() => uses.of_value(only.node.outputs.first()?),
        direct => direct,
    };
    if !products.iter().all(|product| product.is_right_operand()) {
        return None;
    }
    let (first, others) = products.split_first()?;
    let module = of_product(first.node, uses)?;
    for other in others {
        if of_product(other.node, uses)? != module {
            return None;
        }
    }
    Some(module)
}

/// Whether `called` is what a node's name says of `module`, in its first call or in a later one.
pub(super) fn is_same_or_called_again(called: &str, module: &str) -> bool {
    called.split('.').count() == module.split('.').count()
        && (called == module || is_abridged(called, module))
}

fn of_product(node: &Node, uses: &Uses) -> Option<String> {
    if let Some(scopes) = &node.name_scopes {
        return by_name_scopes(scopes, node.class_hierarchy.as_deref());
    }
    let bias = bias_after(node, uses);
    let Some(called) = by_node_name(&node.name) else {
        // Equal biases may be stored once, under one module's name.
        let own_bias = bias.filter(|bias| uses.of_value(bias).len() == 1)?;
        return module_of_bias(own_bias).map(str::to_owned);
    };
    match bias.and_then(module_of_bias) {
        Some(module) if is_abridged(&called, module) => Some(module.to_owned()),
        _ => Some(called),
    }
}

/// `dynamo=True` lists the paths of the modules around a node, and then the node's own name. The
/// classes end with the operation, which tells a `Linear` from a product that was not transposed.
fn by_name_scopes(scopes: &str, classes: Option<&str>) -> Option<String> {
    if let Some(classes) = classes
        && python_list(classes)?.last() != Some(&"aten.linear.default")
    {
        return None;
    }
    match python_list(scopes)?[..] {
        [.., "", _] => Some(String::new()),
        [.., module, _] => Some(format!("{module}.")),
        _ => None,
    }
}

/// The items of `['a', 'b']`. `None` if one of them needed escapes.
fn python_list(text: &str) -> Option<Vec<&str>> {
    let items = text.strip_prefix("['")?.strip_suffix("']")?;
    let is_plain = !items.contains(['\\', '"']);
    is_plain.then(|| items.split("', '").collect())
}

/// `dynamo=False` names a node after the modules that were called: `/layers.0/mlp/mlp.2/MatMul`.
/// A numbered one has its container's name too, so `mlp` is not to be repeated.
fn by_node_name(name: &str) -> Option<String> {
    let (scopes, _operator) = name.rsplit_once('/')?;
    if scopes.is_empty() {
        return Some(String::new());
    }
    let mut module = String::new();
    let mut outer = "";
    for scope in scopes.strip_prefix('/')?.split('/') {
        let own_part = position_in(outer, scope).unwrap_or(scope);
        module.extend([own_part, "."]);
        outer = scope;
    }
    Some(module)
}

/// The `2` of `mlp.2`, if `container` is `mlp`.
fn position_in<'a>(container: &str, scope: &'a str) -> Option<&'a str> {
    scope.strip_prefix(container)?.strip_prefix('.')
}

/// The initializer that is added to a product, if nothing else is done with that.
fn bias_after<'a>(product: &Node, uses: &Uses<'a>) -> Option<&'a str> {
    let mut next = only_use_of(product, uses)?;
    // A quantizer puts these steps between the two.
    let steps = if product.operator.is("MatMulInteger") {
        ["Cast", "Mul"]
    } else {
        ["QuantizeLinear", "DequantizeLinear"]
    };
    for step in steps {
        if next.node.operator.is(step) {
            next = only_use_of(next.node, uses)?;
        }
    }
    let Use { node, position } = next;
    let [left, right] = &node.inputs[..] else {
        return None;
    };
    let other = if position == 0 { right } else { left };
    (node.operator.is("Add") && uses.is_stored(other)).then_some(other)
}

fn only_use_of<'a>(node: &Node, uses: &Uses<'a>) -> Option<Use<'a>> {
    match uses.of_value(node.outputs.first()?) {
        &[only] => Some(only),
        _ => None,
    }
}

fn module_of_bias(name: &str) -> Option<&str> {
    let module = name.strip_suffix("bias")?;
    (module.is_empty() || module.ends_with('.')).then_some(module)
}

/// Whether `called` is what a node's name would say of `module`. It lacks the containers that are
/// never called, such as a `ModuleDict`.
fn is_abridged(called: &str, module: &str) -> bool {
    let mut parts = module.split_terminator('.').rev();
    let mut called_parts = called.split_terminator('.').rev();
    let ends_alike = match (called_parts.next(), parts.next()) {
        (Some(called), Some(part)) => is_call_of(called, part),
        _ => false,
    };
    ends_alike && called_parts.all(|called| parts.any(|part| is_call_of(called, part)))
}

/// The second call of `norm` is `norm_1`.
fn is_call_of(called: &str, part: &str) -> bool {
    let repeat = called.rsplit_once('_');
    called == part
        || repeat.is_some_and(|(stem, count)| stem == part && count.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_name_gives_the_path_of_its_module() {
        for (node, module) in [
            ("/encoder/layers.0/q/MatMul", "encoder.layers.0.q."),
            ("/mlp/mlp.0/MatMul", "mlp.0."),
            ("/net/net.0/net.0.1/MatMul", "net.0.1."),
            ("/dense/dense/MatMul", "dense.dense."),
            ("/0/MatMul", "0."),
            ("/MatMul", ""),
        ] {
            assert_eq!(by_node_name(node).unwrap(), module);
        }
        assert_eq!(by_node_name("MatMul_12"), None);
        assert_eq!(by_node_name("model/dense/MatMul"), None);
    }

    #[test]
    fn a_bias_completes_only_the_path_that_it_ends_like() {
        assert!(is_abridged("cls.", "heads.cls."));
        assert!(is_abridged("block_1.q.", "model.block.q."));
        assert!(!is_abridged("layers.1.q.", "layers.0.q."));
        assert!(!is_abridged("attention.", "attention.out."));
    }
}
