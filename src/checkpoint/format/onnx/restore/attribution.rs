//! Which module an anonymous matrix is the weight of, by what torch's exporters leave in the graph.

use foldhash::HashMap;

use super::dynamo::{Call, Folding};
use super::module::Module;
use super::scopes::{Scopes, scope_of};
use super::uses::{Use, Uses};
use crate::checkpoint::format::onnx::model::{Model, Node};

/// A module, and why a matrix is taken for its weight, transposed.
#[derive(PartialEq)]
pub(super) struct Attribution {
    pub module: Module,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// The file says that the matrix was transposed.
    Recorded,
    /// It only shows the module, which is taken for a `Linear`. One that computes
    /// `x @ self.weight.to(x.dtype)` leaves the same node.
    Assumed,
}

pub(super) struct Attributor<'a> {
    uses: &'a Uses<'a>,
    scopes: Scopes<'a>,
    foldings: HashMap<&'a str, Folding<'a>>,
}

impl<'a> Attributor<'a> {
    pub fn new(model: &'a Model, uses: &'a Uses<'a>) -> Self {
        Self {
            uses,
            scopes: Scopes::of(model, uses),
            foldings: Folding::all(model),
        }
    }

    /// `None` unless all the `products` that multiply by the matrix `name` are in one module.
    pub fn of_matrix(&self, name: &str, products: &[Use]) -> Option<Attribution> {
        let folding = self.foldings.get(name);
        let (first, others) = products.split_first()?;
        let attribution = self.of_product(first.node, folding)?;
        for other in others {
            if self.of_product(other.node, folding)? != attribution {
                return None;
            }
        }
        Some(attribution)
    }

    /// Where the exporter kept a record, that decides, also against the matrix.
    fn of_product(&self, product: &Node, folding: Option<&Folding>) -> Option<Attribution> {
        let (module, evidence) = if product.name_scopes.is_some() {
            (Call::of(product)?.into_linear(folding)?, Evidence::Recorded)
        } else if let Some(folding) = folding {
            (folding.linear_of(product)?, Evidence::Recorded)
        } else {
            (self.by_scope_or_bias(product)?, Evidence::Assumed)
        };
        Some(Attribution { module, evidence })
    }

    fn by_scope_or_bias(&self, product: &Node) -> Option<Module> {
        let bias = self.bias_after(product);
        let bias_module = bias.and_then(|bias| Module::of_parameter(bias, "bias"));
        if let Some(scope) = scope_of(product) {
            return self.scopes.module(scope, bias_module);
        }
        // Equal biases may be stored once, under one module's name.
        let is_own_bias = self.uses.only_use_of(bias?).is_some();
        if is_own_bias { bias_module } else { None }
    }

    /// The initializer that is added to a product, if nothing else is done with that.
    fn bias_after(&self, product: &Node) -> Option<&'a str> {
        let mut next = self.uses.only_use_after(product)?;
        // A quantizer puts these steps between the two.
        let steps = if product.operator.is("MatMulInteger") {
            ["Cast", "Mul"]
        } else {
            ["QuantizeLinear", "DequantizeLinear"]
        };
        for step in steps {
            if next.node.operator.is(step) {
                next = self.uses.only_use_after(next.node)?;
            }
        }
        let Use { node, position } = next;
        let [left, right] = &node.inputs[..] else {
            return None;
        };
        let other = if position == 0 { right } else { left };
        (node.operator.is("Add") && self.uses.is_stored(other)).then_some(other)
    }
}
