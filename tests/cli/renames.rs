//! Tensors are followed across names and shapes, and never on a guess.

use crate::support::*;

fn renamed(model: &Model, rewrite: impl Fn(&str) -> String) -> Model {
    model
        .iter()
        .map(|(name, tensor)| (rewrite(name), tensor.clone()))
        .collect()
}

#[test]
fn inferred_rules_are_violations_until_they_are_passed_back() {
    let rewrites: [fn(&str) -> String; 5] = [
        |name| format!("_orig_mod.module.{name}"),
        |name| name.replace("model.", ""),
        |name| name.replace("layers.", "our.own.layers."),
        |name| {
            format!(
                "base_model.model.{}",
                name.replace("q_proj.", "q_proj.base_layer.")
            )
        },
        |name| {
            name.replace("layers.1.self_attn.", "layers.1.self_attn.inner.")
                .replace("norm.weight", "norm.gamma")
        },
    ];
    for rewrite in rewrites {
        let desk = Desk::pair(&llama(3), &renamed(&tuned(&llama(3), 0.01), rewrite));
        let report = desk.json("a b --allow changed");
        assert!(
            report
                .list("tensors")
                .iter()
                .all(|row| row["name"] == rewrite(row["before"]["name"].as_str().unwrap()))
        );
        assert!(
            !report.violations().is_empty()
                && report
                    .violations()
                    .iter()
                    .all(|line| line.ends_with(" renamed"))
        );
        let rules: String = report
            .list("renames")
            .iter()
            .map(|rule| format!(" --rename {}", rule["rule"].as_str().unwrap()))
            .collect();
        desk.exits(0, &format!("a b --allow changed --no-renames {rules}"));
    }
}

#[test]
fn a_given_rename_comes_before_equal_names() {
    let layer = |seed| random(seed, &[8]);
    let desk = Desk::pair(
        &model([("l.0", layer(0)), ("l.1", layer(1)), ("l.2", layer(2))]),
        &model([("l.0", layer(0)), ("l.1", layer(2))]),
    );
    assert_eq!(
        desk.json(r"a b --rename l\.1=dropped --rename l\.2=l.1")
            .violations(),
        ["l.1 removed"]
    );
    desk.refuses(r"a b --rename l\.2=l.1", &["\"l.1\"", "\"l.2\""]);
}

#[test]
fn equal_content_pairs_and_a_constant_follows_its_sibling() {
    let (zeros, w) = (floats(&[0.0; 8]), random(0, &[8]));
    let reversed = floats(&Vec::from_iter(w.values().into_iter().rev()));
    let before = model([
        ("fc.w", w.clone()),
        ("fc.b", zeros.clone()),
        ("twin.w", reversed.clone()),
        ("mlm.w", random(1, &[8])),
        ("mlm.b", zeros.clone()),
    ]);
    let after = model([
        ("out.kernel", w),
        ("out.shift", zeros.clone()),
        ("a.w", reversed),
        ("head.w", random(2, &[8])),
        ("head.b", zeros),
    ]);
    let desk = Desk::pair(&before, &after);
    let report = desk.json("a b");
    assert_eq!(
        report.counts(),
        "2 added, 2 removed, 3 renamed, 3 unchanged"
    );
    assert_eq!(
        ["out.kernel", "out.shift", "a.w"].map(|name| &report.row(name)["before"]["name"]),
        ["fc.w", "fc.b", "twin.w"]
    );
    assert_eq!(
        desk.json("a b --only out.kernel").counts(),
        "1 renamed, 1 unchanged"
    );
    assert_eq!(
        desk.json("a b --ignore fc.*").counts(),
        "2 added, 2 removed, 1 renamed, 1 unchanged"
    );
    assert_eq!(desk.json("a b --no-renames").counts(), "5 added, 5 removed");
}

#[test]
fn reshaped_tensors_are_still_compared() {
    let w = floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).shaped(&[2, 3]);
    for (after, how, changed) in [
        (floats(&[1.0, 2.0, 4.0, 9.0]).shaped(&[2, 2]), "overlap", 1),
        (
            floats(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]).shaped(&[3, 2]),
            "transposed",
            0,
        ),
        (w.clone().shaped(&[6]), "flat", 0),
        (w.clone().shaped(&[3, 2]), "flat", 0),
    ] {
        let report = Desk::pair(&one(w.clone()), &one(after)).json("a b");
        let row = report.row("w");
        assert_eq!(
            (
                row["compared_as"].as_str(),
                row["delta"]["changed"].as_u64()
            ),
            (Some(how), Some(changed))
        );
        assert_eq!(row["before"]["stats"]["max"], 6.0);
    }
}
