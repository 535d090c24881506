//! A check that is written in one side's names holds for a tensor that this side lacks.

use crate::support::{Model, Tensor, TestDir};

/// AFTER has no `module.` before its names, and has lost `lost`.
fn losing(lost: &str) -> TestDir {
    let mut model = Model::new();
    for (seed, name) in (0..).zip(["enc.0.w", "enc.1.w", "enc.2.w", "enc.norm", "head"]) {
        model.insert(name, Tensor::random(seed, &[4]));
    }
    let before = model.clone().renamed(|name| format!("module.{name}"));
    TestDir::with_models(&before, &model.without(lost))
}

#[test]
fn a_demand_reaches_it_through_a_given_or_an_inferred_rename() {
    for rename in [r"--rename ^module\.=", "--allow renamed"] {
        for demand in ["--only enc.*", "--frozen enc.* --allow removed"] {
            let args = format!("a b {rename} {demand}");
            losing("enc.1.w").run(&args).assert_gate_failed();
            losing("enc.norm").run(&args).assert_gate_failed();
            losing("head").run(&args).assert_success();
        }
    }
}

#[test]
fn an_extra_layer_is_under_a_filter_in_befores_names() {
    losing("enc.1.w")
        .run("b a --allow renamed --only enc.*")
        .assert_gate_failed();
}

#[test]
fn it_can_be_left_out_by_either_name() {
    for ignored in ["enc.1.*", "module.enc.1.*"] {
        let args = format!("a b --allow renamed --only enc.* --ignore {ignored}");
        losing("enc.1.w").run(&args).assert_success();
    }
}
