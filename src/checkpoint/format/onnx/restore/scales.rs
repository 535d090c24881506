//! Whether a weight's scale or zero point does anything but decode that weight.
//!
//! One that also scales a bias or an activation matters even where the weight's values stay the same.
//! So only the uses that are known here count as decoding.

use foldhash::HashSet;

use super::uses::{Use, Uses};
use crate::checkpoint::format::onnx::model::Node;

/// How far after its codes a `QLinear…` operator or `QGemm` takes each. They take those of their
/// activations too.
const SCALE_AFTER_CODES: usize = 1;
const ZERO_POINT_AFTER_CODES: usize = 2;

/// The operators whose bias is in units of the weight's scale, and which input it is.
const INTEGER_BIASES: [(&str, usize); 2] = [("QLinearConv", 8), ("QGemm", 6)];

/// The nodes that may apply a scale or a zero point to one weight's codes. Each goes by its label.
pub(super) struct Appliers<'a> {
    uses: &'a Uses<'a>,
    /// The values that hold the codes, or rows that were gathered from them.
    codes: HashSet<&'a str>,
    /// The nodes that take one of those.
    direct: HashSet<&'a str>,
    /// The `Mul` nodes that scale an integer product of the codes.
    of_products: HashSet<&'a str>,
}

impl<'a> Appliers<'a> {
    pub fn of(stored_codes: &'a str, uses: &'a Uses<'a>) -> Self {
        let known_uses = |value: &str| uses.of_value(value).unwrap_or_default();
        let next = |node: &Node, operator: &str| {
            let next = uses.only_use_after(node)?.node;
            next.operator.is(operator).then_some(next)
        };
        let mut codes = HashSet::from_iter([stored_codes]);
        for each in known_uses(stored_codes) {
            if each.node.operator.is("Gather") && each.position == 0 {
                codes.insert(each.node.label());
            }
        }
        let mut direct = HashSet::default();
        let mut of_products = HashSet::default();
        for each in codes.iter().flat_map(|value| known_uses(value)) {
            direct.insert(each.node.label());
            if let Some(cast) = next(each.node, "Cast")
                && let Some(scaling) = next(cast, "Mul")
            {
                of_products.insert(scaling.label());
            }
        }
        Self {
            uses,
            codes,
            direct,
            of_products,
        }
    }

    pub fn are_all_that_use_scale(&self, scale: &str) -> bool {
        let decodes = |&each: &Use| {
            let is_direct = self.is_direct(each, SCALE_AFTER_CODES) && !has_integer_bias(each.node);
            is_direct || self.scales_product(each.node)
        };
        let known_uses = self.uses.of_value(scale);
        known_uses.is_some_and(|all| all.iter().all(decodes))
    }

    pub fn are_all_that_use_zero_point(&self, zero_point: &str) -> bool {
        let decodes = |&each: &Use| self.is_direct(each, ZERO_POINT_AFTER_CODES);
        let known_uses = self.uses.of_value(zero_point);
        known_uses.is_some_and(|all| all.iter().all(decodes))
    }

    fn is_direct(&self, Use { node, position }: Use, after_codes: usize) -> bool {
        let operator = &node.operator.name;
        if operator.starts_with("QLinear") || operator == "QGemm" {
            let codes_position = position.checked_sub(after_codes);
            return codes_position.is_some_and(|at| self.codes.contains(node.inputs[at].as_str()));
        }
        self.direct.contains(node.label())
    }

    /// Dynamic quantization first multiplies the weight's scale by the activation's.
    fn scales_product(&self, node: &Node) -> bool {
        let is_scaling = |node: &Node| self.of_products.contains(node.label());
        let next = self.uses.only_use_after(node);
        let feeds_scaling =
            node.operator.is("Mul") && next.is_some_and(|next| is_scaling(next.node));
        is_scaling(node) || feeds_scaling
    }
}

fn has_integer_bias(node: &Node) -> bool {
    INTEGER_BIASES.iter().any(|&(operator, position)| {
        let bias = node.inputs.get(position);
        node.operator.name == operator && bias.is_some_and(|name| !name.is_empty())
    })
}
