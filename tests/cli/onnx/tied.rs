//! An output head that is tied to the embedding, and so is not in the state dict.

use super::fixtures;
use crate::support::assert_empty;

/// What docs/onnx.md recommends, for each exporter's fixture.
const RECIPES: [(&str, &str); 2] = [
    ("tied", "--allow added:/* --allow tied"),
    (
        "tied_dynamo",
        "--allow added:val_* --allow added:scalar_* --allow tied",
    ),
];

#[test]
fn the_manuals_recipe_passes_a_head_that_equals_the_embedding() {
    for (name, recipe) in RECIPES {
        let report = fixtures().json(&format!("tied.safetensors {name}.onnx {recipe}"));

        assert_empty(&report.violations());
        assert_eq!(report.tensor("head.weight")["tied_to"], "embed.weight");
    }
}

#[test]
fn the_manuals_recipe_fails_any_other_head() {
    for (name, recipe) in RECIPES {
        let report = fixtures().json(&format!("tied.safetensors {name}_wrong_head.onnx {recipe}"));

        assert_eq!(report.violations(), ["head.weight added"], "{name}");
    }
}
