//! `stdiff policy`: what it writes passes its pair, and little else.

use safetensors::Dtype;
use stdiff::{Checkpoint, Options, Policy, PolicyOptions};

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks};

const MANUAL: &str = include_str!("../../../docs/policy.md");
const EMBEDDING: &str = "model.embed_tokens.weight";
const WIDTH: usize = 16;

/// The models `a` and `b`, and the policy `p` that was written for them, which they pass.
struct Written {
    dir: TestDir,
    text: String,
}

impl Written {
    #[track_caller]
    fn new(before: &Model, after: &Model) -> Self {
        Self::with_flags(before, after, "")
    }

    #[track_caller]
    fn with_flags(before: &Model, after: &Model, flags: &str) -> Self {
        let dir = TestDir::with_models(before, after);
        let text = dir
            .run(&format!("policy a b {flags}"))
            .assert_success()
            .stdout;
        dir.write("p", &text);
        dir.run("a b --policy p").assert_success();
        Self { dir, text }
    }

    /// What the policy finds in another AFTER.
    #[track_caller]
    fn violations(&self, after: &Model) -> Vec<String> {
        self.dir.save("c", after);
        self.dir.json("a c --policy p").violations()
    }

    fn count(&self, table: &str) -> usize {
        self.text.lines().filter(|line| *line == table).count()
    }
}

fn swapped(model: &Model, one: &str, other: &str) -> Model {
    let copy = model.clone().with(one, model[other].clone());
    copy.with(other, model[one].clone())
}

/// Three layers with GPT-2's Conv1D weights.
fn original() -> Model {
    let mut model = Model::new().with("wte.weight", Tensor::random(99, &[40, WIDTH]));
    for layer in 0..3 {
        let fused = Tensor::random(layer, &[WIDTH, 3 * WIDTH]);
        model.insert(&format!("h.{layer}.attn.c_attn.weight"), fused);
        let square = Tensor::random(10 + layer, &[WIDTH, WIDTH]);
        model.insert(&format!("h.{layer}.attn.c_proj.weight"), square);
    }
    model
}

/// [`original`] with separate Linear layers.
fn port() -> Model {
    let mut port = Model::new();
    for (name, tensor) in original().iter() {
        if name.contains("c_attn") {
            let values = tensor.permuted(&[1, 0]).values();
            for (part, values) in ["q", "k", "v"].iter().zip(values.chunks(WIDTH * WIDTH)) {
                let linear = Tensor::floats(values).reshape(&[WIDTH, WIDTH]);
                port.insert(&name.replace("c_attn", part), linear);
            }
        } else if name.contains("c_proj") {
            port.insert(name, tensor.permuted(&[1, 0]));
        } else {
            port.insert(name, tensor.clone());
        }
    }
    port
}

/// A fine-tune of `Model::llama(4)` with a frozen embedding and a new head.
fn fine_tune() -> Model {
    let base = Model::llama(4);
    let tuned = base.clone().tuned(0.01);
    tuned
        .with(EMBEDDING, base[EMBEDDING].clone())
        .with("score.weight", Tensor::random(77, &[2, WIDTH]))
}

#[test]
fn a_port_gets_the_maps_that_the_manual_shows() {
    let written = Written::new(&original(), &port());

    assert_eq!(written.count("[[map]]"), 2);
    let conv1d_to_linear = "from = \"h.{n}.attn.c_proj.weight\"\nrearrange = \"a b -> b a\"\n";
    assert_contains(&written.text, conv1d_to_linear);
    assert_contains(MANUAL, conv1d_to_linear);
    assert_contains(&written.text, "9 tensors: transposed and split.");
    assert_contains(&written.text, "match = \"*\"\nfrozen = true\n");
}

#[test]
fn the_policy_of_a_port_fails_every_mistake() {
    let port = port();
    let written = Written::new(&original(), &port);
    let q = "h.1.attn.q.weight";
    let k = "h.1.attn.k.weight";

    let nudged = port.clone().with(q, port[q].tuned(0, 1e-5));
    assert_eq!(written.violations(&nudged), [format!("{q} frozen")]);
    assert_eq!(
        written.violations(&swapped(&port, q, k)),
        [format!("{k} frozen"), format!("{q} frozen")]
    );
    let with_nan = port.clone().with(q, port[q].with_value(3, f32::NAN));
    assert!(
        written
            .violations(&with_nan)
            .contains(&format!("{q} nonfinite"))
    );
    for (name, _) in port.iter() {
        written.dir.save("c", &port.clone().without(name));
        assert!(!written.dir.run("a c --policy p").succeeded(), "{name}");
    }
}

#[test]
fn the_policy_of_a_fine_tune_fails_every_mistake() {
    let tuned = fine_tune();
    let written = Written::new(&Model::llama(4), &tuned);
    let q = "model.layers.1.self_attn.q_proj.weight";
    let next_q = "model.layers.2.self_attn.q_proj.weight";
    let with = |name, tensor| written.violations(&tuned.clone().with(name, tensor));

    assert_eq!(
        with(q, tuned[q].tuned(50, 0.03)),
        [format!("{q} max-rel-l2")]
    );
    assert_eq!(
        with(EMBEDDING, tuned[EMBEDDING].tuned(0, 1e-5)),
        [format!("{EMBEDDING} frozen")]
    );
    assert_eq!(
        with(q, tuned[q].with_value(0, f32::NAN)),
        [format!("{q} nonfinite")]
    );
    assert_eq!(with("stray", Tensor::random(78, &[3])), ["stray added"]);
    assert_eq!(
        written.violations(&swapped(&tuned, q, next_q)),
        [format!("{q} max-rel-l2"), format!("{next_q} max-rel-l2")]
    );
    assert_eq!(
        written.violations(&tuned.clone().without(q)),
        [format!("{q} removed")]
    );
}

#[test]
fn a_limit_is_the_worst_drift_times_the_headroom_rounded_up() {
    let before = Model::single(Tensor::floats(&[3.0, 4.0]));
    let after = Model::single(Tensor::floats(&[3.0, 4.125]));

    let by_default = Written::new(&before, &after);
    let tight = Written::with_flags(&before, &after, "--headroom 1.1");

    assert_contains(&by_default.text, "# 1 tensor: moved by 2.5%.");
    assert_contains(&by_default.text, "max-rel-l2 = \"3.8%\"");
    assert_contains(&tight.text, "max-rel-l2 = \"2.8%\"");
    for headroom in ["0.9", "-1", "nan", "inf"] {
        let outcome = tight.dir.run(&format!("policy a b --headroom {headroom}"));
        outcome.assert_refused(&["--headroom"]);
    }
}

#[test]
fn a_layer_that_stayed_is_frozen_and_a_single_norm_is_not() {
    let base = Model::llama(4);
    let mut tuned = fine_tune();
    for (name, tensor) in base.iter() {
        if name.contains("layers.0.") || name.contains("layers.2.input_layernorm") {
            tuned.insert(name, tensor.clone());
        }
    }

    let written = Written::new(&base, &tuned);

    assert_contains(&written.text, "model.layers.[1-3].input_layernorm.weight");
    let violations = written.violations(&fine_tune());
    assert!(!violations.is_empty());
    for violation in violations {
        assert!(violation.starts_with("model.layers.0."), "{violation}");
    }
}

#[test]
fn a_rotary_permutation_becomes_a_pattern() {
    let weight = Tensor::random(0, &[3, 2, 4, 8]);
    let before = Model::single(weight.clone().reshape(&[24, 8]));
    let after = Model::single(weight.permuted(&[0, 2, 1, 3]).reshape(&[24, 8]));

    let written = Written::new(&before, &after);

    let pattern = "(a b c) ... -> (a c b) ...";
    assert_contains(&written.text, pattern);
    assert_contains(&written.text, "sizes = { a = 3, b = 2 }");
    assert_eq!(written.violations(&before), ["w frozen"]);
    let explained = written.dir.json("a b --explain");
    assert_eq!(explained["findings"][0]["detail"]["rearrange"], pattern);
}

#[test]
fn experts_are_stacked_and_unstacked_in_numeric_order() {
    let mut separate = Model::new();
    let mut values = Vec::new();
    for expert in 0..12 {
        let weight = Tensor::random(expert, &[4, 8]);
        values.extend(weight.values());
        separate.insert(&format!("experts.{expert}.w"), weight);
    }
    let stacked = Model::new().with("experts", Tensor::floats(&values).reshape(&[12, 4, 8]));

    assert_contains(&Written::new(&separate, &stacked).text, "\nstack = \"e\"");
    assert_contains(&Written::new(&stacked, &separate).text, "unstack = \"e\"");
}

#[test]
fn a_tensor_that_is_renamed_and_transposed_is_found() {
    let weight = Tensor::random(0, &[8, 12]);
    let before = Model::new().with("c_fc.weight", weight.clone());
    let after = Model::new().with("dense.kernel", weight.permuted(&[1, 0]));

    let written = Written::new(&before, &after);

    assert_contains(&written.text, "to = \"dense.kernel\"\nrearrange");
    assert_lacks(&written.text, "allow");
}

#[test]
fn a_rounded_copy_gets_a_cast_and_no_limit() {
    let base = Model::llama(2);

    let written = Written::new(&base, &base.clone().cast(Dtype::BF16));

    assert_contains(&written.text, "cast = \"bf16\"");
    assert_lacks(&written.text, "max-rel-l2");
    assert_lacks(&written.text, "allow");
}

#[test]
fn a_new_prefix_becomes_one_rename() {
    let base = Model::llama(2);

    let written = Written::new(&base, &base.clone().renamed(|name| format!("net.{name}")));

    assert_contains(&written.text, "rename = \"^=net.\"");
    assert_eq!(written.count("[[map]]"), 0);
}

#[test]
fn given_maps_are_kept_and_given_checks_are_refused() {
    let dir = TestDir::with_models(&original(), &port().tuned(0.01));
    let exact = Written::new(&original(), &port()).text;
    let (maps, _) = exact.split_once("[[rule]]").unwrap();
    dir.write("maps", maps);
    dir.write("checks", &exact);

    let unaided = dir.run("policy a b").assert_success().stdout;
    let aided = dir.run("policy a b --policy maps").assert_success().stdout;

    assert_contains(
        &unaided,
        "CAUTION: 3 removed and 9 added tensors go unchecked",
    );
    assert_contains(&unaided, "CAUTION: even zeros pass");
    assert_contains(&aided, "split = 0");
    assert_lacks(&aided, "CAUTION");
    assert_contains(&dir.run("policy a b").stderr, "read its CAUTION comments");
    assert_lacks(&aided, "allow");
    dir.run("policy a b --policy checks")
        .assert_refused(&["cannot be given"]);
}

#[test]
fn no_policy_blesses_parts_that_are_swapped_in_one_layer() {
    let bad = swapped(&port(), "h.1.attn.q.weight", "h.1.attn.k.weight");

    let outcome = TestDir::with_models(&original(), &bad).run("policy a b");

    outcome.assert_refused(&["h.1.attn.c_attn.weight", "k.weight, q.weight, v.weight"]);
}

#[test]
fn no_policy_blesses_renamed_tensors_that_traded_places() {
    let q = Tensor::random(0, &[8, 8]);
    let k = Tensor::random(1, &[8, 8]);
    let before = Model::new()
        .with("attn.q.w", q.clone())
        .with("attn.k.w", k.clone());
    let after = Model::new()
        .with("mixer.q.kernel", k)
        .with("mixer.k.kernel", q);

    let outcome = TestDir::with_models(&before, &after).run("policy a b");

    outcome.assert_refused(&["traded places"]);
}

#[test]
fn no_policy_is_written_for_nan_unless_it_is_ignored() {
    let before = Model::llama(1);
    let broken = before[EMBEDDING].with_value(0, f32::NAN);
    let after = before.clone().with(EMBEDDING, broken);

    let outcome = TestDir::with_models(&before, &after).run("policy a b");
    let written = Written::with_flags(&before, &after, "--ignore *embed*");

    outcome.assert_refused(&[EMBEDDING, "NaN", "--ignore"]);
    assert_contains(&written.text, "ignore = \"*embed*\"");
}

#[test]
fn only_counters_and_former_zeros_may_change_freely() {
    let before = Model::new()
        .with("steps", Tensor::new(Dtype::I64, &[1_i64]))
        .with("bias", Tensor::floats(&[0.0, 0.0]))
        .with("ids", Tensor::new(Dtype::I64, &[100_i64, 200]));
    let after = Model::new()
        .with("steps", Tensor::new(Dtype::I64, &[9_i64]))
        .with("bias", Tensor::floats(&[0.5, 0.25]))
        .with("ids", Tensor::new(Dtype::I64, &[100_i64, 201]));

    let written = Written::new(&before, &after);

    let later = after
        .with("steps", Tensor::new(Dtype::I64, &[9000_i64]))
        .with("bias", Tensor::floats(&[7.0, 8.0]))
        .with("ids", Tensor::new(Dtype::I64, &[100_i64, 900]));
    assert_eq!(written.violations(&later), ["ids max-rel-l2"]);
}

const HOSTILE_NAMES: [&str; 12] = [
    "a\"b",
    "c*",
    "cd",
    "e[0]",
    "e0",
    "{x}",
    "x",
    "g.{a,b}",
    "g.a",
    "it's\\",
    "\u{1b}[2J##[error]",
    "f\nallow = ['changed']",
];

fn hostile_model() -> Model {
    let mut model = Model::new();
    for (seed, name) in (0..).zip(HOSTILE_NAMES) {
        model.insert(name, Tensor::random(seed, &[4, 4]));
    }
    model
}

#[test]
fn a_hostile_name_in_a_rule_matches_only_itself() {
    let before = hostile_model();
    for name in HOSTILE_NAMES {
        let after = before.clone().with(name, before[name].tuned(0, 0.1));

        let written = Written::new(&before, &after);

        let violations = written.violations(&before.clone().tuned(0.001));
        assert_eq!(violations.len(), HOSTILE_NAMES.len() - 1, "{name:?}");
        assert!(!violations.contains(&format!("{name} frozen")), "{name:?}");
        assert_lacks(&written.text, "\u{1b}");
        assert_lacks(&written.text, "\nallow");
    }
}

#[test]
fn a_hostile_name_in_a_map_matches_only_itself() {
    let before = hostile_model();
    for name in HOSTILE_NAMES {
        let after = before.clone().with(name, before[name].permuted(&[1, 0]));

        let written = Written::new(&before, &after);

        assert_eq!(written.violations(&before), [format!("{name} frozen")]);
    }
}

#[test]
fn with_two_words_policy_is_a_checkpoint() {
    let dir = TestDir::new();
    dir.save("policy/model.safetensors", &Model::llama(1));
    dir.save("reference/model.safetensors", &Model::llama(1).tuned(0.01));

    dir.run("policy reference").assert_gate_failed();
    dir.run("policy --max-rel-l2 0.1 reference")
        .assert_success();
    let written = dir.run("policy policy reference").assert_success().stdout;
    assert_contains(&written, "[[rule]]");
    assert_contains(
        &dir.run("policy --help").assert_success().stdout,
        "--headroom",
    );
}

#[test]
fn the_library_writes_a_policy_that_it_can_read() {
    let dir = TestDir::with_models(&original(), &port());
    let before = Checkpoint::open(dir.path("a")).unwrap();
    let after = Checkpoint::open(dir.path("b")).unwrap();

    let text = stdiff::write_policy(&before, &after, &PolicyOptions::default()).unwrap();

    let mut options = Options::default();
    options.policy = Policy::from_toml(&text).unwrap();
    assert!(
        stdiff::compare(&before, &after, &options)
            .unwrap()
            .gate
            .passed
    );
}
