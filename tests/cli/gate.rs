//! What passes, what fails, and what gets no verdict.

use safetensors::Dtype;
use serde_json::json;

use crate::support::*;

const Q0: &str = "model.layers.0.self_attn.q_proj.weight";
const Q1: &str = "model.layers.1.self_attn.q_proj.weight";
const EMBED: &str = "model.embed_tokens.weight";

#[test]
fn each_limit_holds_up_to_its_value() {
    let side = |last| {
        model([
            ("w", floats(&[1.0, 2.0, 3.0, last])),
            ("still", floats(&[0.0])),
        ])
    };
    let desk = Desk::pair(&side(4.0), &side(4.5));
    let limits = [
        ("atol", 0.5, 0.49),
        ("rtol", 0.125, 0.12),
        ("max-rel-l2", 0.1, 0.09),
        ("min-cosine", 0.99, 0.9999),
    ];
    let more = [
        ("max-changed-fraction", 0.25, 0.2),
        ("max-mean-delta", 0.125, 0.1),
        ("max-std-delta", 0.2, 0.1),
    ];
    for (flag, loose, tight) in limits.into_iter().chain(more) {
        desk.exits(0, &format!("a b --{flag} {loose}"));
        assert_eq!(
            desk.json(&format!("a b --{flag} {tight}")).violations(),
            [format!("w {}", flag.replace("rtol", "atol"))]
        );
    }
    for (code, flags) in [
        (1, ""),
        (0, "--exit-zero"),
        (0, "--allow changed"),
        (0, "--ignore w"),
        (0, "--structure-only"),
        (1, "b a --max-mean-delta 0.1"),
    ] {
        desk.exits(
            code,
            &if flags.starts_with('b') {
                flags.to_owned()
            } else {
                format!("a b {flags}")
            },
        );
    }
    assert_eq!(
        desk.json("a b --atol 0.1").row("w")["delta"]["first_outside"],
        json!({"index": [3], "before": 4.0, "after": 4.5})
    );
    assert!(
        desk.run("a b --atol 0.1 --allow changed")
            .stderr
            .contains("nothing to check")
    );
}

#[test]
fn a_gate_that_would_check_nothing_has_no_verdict() {
    let desk = Desk::pair(&llama(2), &llama(2));
    desk.refuses(
        "a b --frozen model.embed_token.*",
        &["embed_token.*", EMBED],
    );
    desk.refuses("a b --frozen *.norm.* --ignore *.norm.*", &["--ignore"]);
    for flags in [
        "--atol -1",
        "--atol nan",
        "--min-cosine 2",
        "--only nothing",
        "--ignore *",
        "--structure-only --atol 1",
        "--applied-within 0.1",
        "--allow all",
        "--cast i8",
        "--only [a-z]",
    ] {
        desk.refuses(&format!("a b --exit-zero {flags}"), &[]);
    }
}

#[test]
fn a_difference_that_overflows_meets_no_tolerance() {
    Desk::pair(
        &one(typed(Dtype::F64, &[1.7e308])),
        &one(typed(Dtype::F64, &[-1.7e308])),
    )
    .exits(1, "a b --rtol 1.5");
}

#[test]
fn nonfinite_values_answer_to_their_own_rule() {
    let desk = Desk::pair(
        &one(floats(&[1.0, 2.0])),
        &model([
            ("w", floats(&[1.0, f32::NAN])),
            ("head", floats(&[f32::INFINITY])),
        ]),
    );
    assert_eq!(
        desk.json("a b --atol 1e9 --allow added,changed")
            .violations(),
        ["head nonfinite", "w nonfinite"]
    );
    assert_eq!(
        desk.json("b a --allow removed").violations(),
        ["w nonfinite"]
    );
    desk.exits(0, "a b --allow added,nonfinite");
    desk.exits(0, "b b");
    desk.exits(1, "b b --deny nonfinite");
}

#[test]
fn no_allowance_lifts_intent() {
    let mut after = with(&llama(2), [(Q1, random(99, &[16, 16]))]);
    after.remove(Q0);
    let desk = Desk::pair(&llama(2), &after);
    let broken = |flag: &str| {
        desk.json(&format!(
            "a b --allow removed,changed --atol 9 --{flag} *.q_proj.* --{flag} {EMBED}"
        ))
        .violations()
    };
    assert_eq!(
        broken("frozen"),
        [format!("{Q0} frozen"), format!("{Q1} frozen")]
    );
    assert_eq!(
        broken("expect-changed"),
        [
            format!("{EMBED} expect-changed"),
            format!("{Q0} expect-changed")
        ]
    );
    desk.exits(
        0,
        "a b --allow removed:*.0.* --expect-changed *.[1].*q_proj*",
    );
    desk.exits(
        1,
        "a b --allow removed:*.1.* --expect-changed *.[1].*q_proj*",
    );
}

#[test]
fn an_allowance_waives_its_own_kind_alone() {
    let grown = |values: &[f32]| {
        Desk::pair(&one(floats(&[1.0, 2.0])), &one(floats(values)))
            .json("a b --allow reshaped")
            .violations()
    };
    assert!(grown(&[1.0, 2.0, 3.0]).is_empty());
    assert_eq!(
        [
            grown(&[1.0, 5.0, 3.0]),
            grown(&[1.0, 2.0, f32::NAN]),
            grown(&[])
        ],
        [["w changed"], ["w nonfinite"], ["w not-compared"]]
    );
    let (w, zeros) = (random(0, &[8]), floats(&[0.0; 8]));
    let stayed = model([("w", w.clone()), ("bias", zeros.clone())]);
    let desk = Desk::pair(
        &with(
            &stayed,
            [
                ("head", w.clone()),
                ("other", w.tuned(1, 1e-3)),
                ("zero", zeros),
            ],
        ),
        &stayed,
    );
    assert_eq!(
        desk.json("a b --allow tied").violations(),
        ["other removed", "zero removed"]
    );
}

#[test]
fn a_name_that_is_removed_and_added_is_tied_on_one_side_only() {
    let side = |seed| model([("a", random(0, &[8])), ("b", random(seed, &[8]))]);
    assert_eq!(
        Desk::pair(&side(0), &side(1))
            .json("a b --rename ^b$=gone --allow tied")
            .violations(),
        ["b added"]
    );
}

#[test]
fn a_cast_is_proved_bit_for_bit() {
    let w = random(0, &[90, 90]);
    Desk::pair(&one(w.clone()), &one(w.to(Dtype::BF16))).exits(0, "a b --cast bfloat16");
    let chopped = w
        .map(|_, value| f32::from_bits(value.to_bits() & 0xffff_0000))
        .to(Dtype::BF16);
    assert_eq!(
        Desk::pair(&one(w), &one(chopped))
            .json("a b --cast bf16")
            .violations(),
        ["w changed"]
    );
    let large = floats(&[1.0, 70000.0]);
    assert_eq!(
        Desk::pair(&one(large.clone()), &one(large.to(Dtype::F16)))
            .json("a b --cast f16")
            .violations(),
        ["w nonfinite"]
    );
}

const POLICY: &str = r#"
atol = 0.1
[[rule]]
match = "b*"
atol = 0.2
[[rule]]
match = "bb"
max-rel-l2 = 1
[[rule]]
match = "c*"
frozen = true
[[rule]]
match = ["cc", "absent"]
frozen = false
allow = "changed"
"#;

#[test]
fn the_last_rule_with_limits_decides_and_flags_replace_the_top_level() {
    let side = |value| {
        ["a", "b", "bb", "c", "cc"]
            .map(|name| (name.to_owned(), floats(&[value])))
            .into()
    };
    let desk = Desk::pair(&side(1.0), &side(1.5));
    for text in [
        POLICY.to_owned(),
        format!("\u{feff}{}", POLICY.replace('\n', "\r\n")),
    ] {
        desk.write("p.toml", text);
        assert_eq!(
            desk.json("a b --policy p.toml").violations(),
            ["a atol", "b atol", "c frozen"]
        );
    }
    assert_eq!(
        desk.json("a b --policy p.toml --atol 1").violations(),
        ["b atol", "c frozen"]
    );
    assert!(
        desk.exits(1, "a b --policy p.toml")
            .contains("rule b* matched 2 tensors")
    );
}

#[test]
fn a_fault_in_the_policy_is_named_with_its_line() {
    let desk = Desk::pair(&llama(1), &llama(1));
    for (text, words) in [
        (
            "\nmax-rel-12 = 0.1",
            ["line 2", "did you mean \"max-rel-l2\""],
        ),
        ("\n\natol = -1", ["line 3", "atol cannot be -1"]),
        ("atol = \"0.1\"", ["line 1", "a number"]),
        (
            "[[rule]]\nmatch = \"*\"\nignore = \"x\"",
            ["line 3", "above the first [[rule]]"],
        ),
        ("[[rule]]\nfrozen = true", ["line 1", "match"]),
        ("allow = [\"add\"]", ["line 1", "added"]),
        (
            "[[rule]]\nmatch = [\"*\", \"typo\"]\nfrozen = true",
            ["typo", "matches no tensor"],
        ),
        ("atol\u{a0}= 1", ["line 1", "\\u{a0}"]),
        ("atol = ", ["line 1", "TOML"]),
        (
            "[[rule]]\nmatch = \"*.norn.*\"",
            ["matches no tensor", "model.norm.weight"],
        ),
    ] {
        desk.write("p.toml", text)
            .refuses("a b --policy p.toml", &words);
    }
}

#[test]
fn a_closed_pipe_keeps_the_failure() {
    let desk = Desk::pair(&llama(300), &tuned(&llama(300), 0.1));
    let mut child = desk
        .command("stdiff")
        .args(["a", "b", "--format", "json"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
