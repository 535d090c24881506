//! `stdiff show`: where in one tensor the differences lie.

use safetensors::Dtype;
use serde_json::{Value, json};
use stdiff::{Checkpoint, Format, ShowOptions, Style};

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks, assert_near};

const EMBEDDING: &str = "model.embed_tokens.weight";

fn shown(dir: &TestDir, args: &str) -> Value {
    let outcome = dir
        .run(&format!("show {args} --format json"))
        .assert_success();
    serde_json::from_str(&outcome.stdout).unwrap()
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

/// Folders `a` and `b`, with one tensor of ones in which `b` has these other values.
fn edited(name: &str, shape: &[usize], edits: &[(usize, f32)]) -> TestDir {
    let before = Tensor::random(0, shape).map(|_| 1.0);
    let mut after = before.clone();
    for &(position, value) in edits {
        after = after.with_value(position, value);
    }
    let dir = TestDir::new();
    dir.save("a/model.safetensors", &Model::new().with(name, before));
    dir.save("b/model.safetensors", &Model::new().with(name, after));
    dir
}

#[test]
fn elements_and_slices_are_ranked() {
    let dir = edited("w", &[4, 6], &[(1, 4.0), (2, -3.0), (20, 1.5)]);

    let rows = shown(&dir, "a b w");
    assert_eq!(rows["tensor"], dir.json("a b")["tensors"][0]);
    assert_eq!(
        each(&rows["largest"], "index"),
        json!([[0, 2], [0, 1], [3, 2]])
    );
    assert_eq!(each(&rows["largest"], "delta"), json!([-4.0, 3.0, 0.5]));
    assert_eq!(each(&rows["slices"]["top"], "l2"), json!([5.0, 0.5]));
    assert_near(
        &rows["slices"]["top"][0]["rel_l2"],
        5.0 / 6f64.sqrt(),
        1e-12,
    );

    let columns = shown(&dir, "a b w --axis -1 --top 1");
    assert_eq!(columns["slices"]["changed"], 2);
    assert_eq!(each(&columns["slices"]["top"], "index"), json!([2]));

    let thirds = shown(&dir, "a b w --axis 1 --groups 3");
    assert_eq!(each(&thirds["slices"]["top"], "index"), json!([1, 0]));
}

#[test]
fn a_slice_that_spans_two_threads_is_counted_once() {
    let last_of_first_task = (1 << 19) - 1;
    let edits = [(last_of_first_task, 4.0), (last_of_first_task + 1, 5.0)];
    let dir = edited("w", &[600, 1000], &edits);

    let closeup = shown(&dir, "a b w --threads 2");
    assert_eq!(closeup["slices"]["changed"], 1);
    assert_eq!(each(&closeup["slices"]["top"], "l2"), json!([5.0]));
}

#[test]
fn a_new_nan_is_located() {
    let dir = edited("w", &[4, 6], &[(7, f32::NAN)]);

    let closeup = shown(&dir, "a b w");
    assert_eq!(
        closeup["nonfinite"],
        json!([{"index": [1, 1], "before": "1.0", "after": "NaN"}])
    );
    assert_eq!(closeup["largest"], json!([]));
    assert_eq!(closeup["slices"]["changed"], 1);
    assert_contains(&dir.run("show a b w").stdout, "!!");
}

#[test]
fn what_does_not_fit_the_tensor_is_refused() {
    let dir = edited("embed.weight", &[4, 6], &[]);

    dir.run("show a b embed.wieght")
        .assert_refused(&["nearest", "embed.weight"]);
    dir.run("show a b embed.weight --axis 2")
        .assert_refused(&["[4, 6] has no axis 2"]);
    dir.run("show a b embed.weight --groups 3")
        .assert_refused(&["divisor of 4"]);
}

#[test]
fn a_pattern_has_to_match_one_tensor() {
    let dir = TestDir::with_models(&Model::llama(2), &Model::llama(2).tuned(0.1));

    assert_eq!(shown(&dir, "a b *embed*")["tensor"]["name"], EMBEDDING);
    dir.run("show a b *.q_proj.*")
        .assert_refused(&["2 tensors", "layers.0"]);
}

#[test]
fn a_scalar_an_empty_tensor_and_a_leftover_have_no_slices() {
    let with_step = |step: i64| {
        Model::new()
            .with("step", Tensor::new(Dtype::I64, &[step]).reshape(&[]))
            .with("empty", Tensor::random(0, &[0, 3]))
    };
    let after = with_step(9).with("new", Tensor::random(0, &[3]));
    let dir = TestDir::with_models(&with_step(5), &after);

    assert_eq!(shown(&dir, "a b step")["largest"][0]["delta"], 4.0);
    for name in ["step", "empty", "new"] {
        assert_eq!(shown(&dir, &format!("a b {name}"))["slices"], Value::Null);
        assert_contains(&dir.run(&format!("show a b {name}")).stdout, name);
    }
}

#[test]
fn tokens_come_from_any_usual_vocabulary_file() {
    let files = [
        (
            "tokenizer.json",
            r#"{"model": {"vocab": {"c": 2, "a": 0, "b": 1}}}"#,
        ),
        (
            "tokenizer.json",
            r#"{"model": {"vocab": [["a", 0], ["b", -1.5], ["c", -2]]}}"#,
        ),
        (
            "tokenizer.json",
            r#"{"added_tokens": [{"id": 2, "content": "c"}], "model": {"vocab": {"a": 0}}}"#,
        ),
        ("vocab.json", r#"{"a": 0, "b": 1, "c": 2}"#),
        ("vocab.txt", "\u{feff}a\r\nb\r\nc\r\n"),
    ];
    for (file, text) in files {
        // The last row is padding.
        let dir = edited(EMBEDDING, &[4, 2], &[(0, 9.0), (4, 5.0), (6, 2.0)]);
        dir.write(&format!("b/{file}"), text);
        for after in ["b", "b/model.safetensors"] {
            let top = &shown(&dir, &format!("a {after} {EMBEDDING}"))["slices"]["top"];
            assert_eq!(each(top, "label"), json!(["a", "c", null]), "{text}");
        }
    }
}

#[test]
fn only_the_vocabulary_axis_has_tokens() {
    for (name, flags) in [
        (EMBEDDING, "--axis 1"),
        (EMBEDDING, "--groups 2"),
        ("mlp.weight", ""),
    ] {
        let dir = edited(name, &[4, 4], &[(0, 9.0)]);
        dir.write("b/vocab.txt", "a\nb\nc\nd\n");
        let closeup = shown(&dir, &format!("a b {name} {flags}"));
        assert_eq!(closeup["slices"]["top"][0]["label"], Value::Null);
    }
}

#[test]
fn a_token_stays_text_and_a_bad_tokenizer_is_a_note() {
    let dir = edited(EMBEDDING, &[2, 2], &[(0, 9.0)]);
    dir.write("b/vocab.txt", "x\u{1b}[2J\ny\n");
    let screen = dir.run(&format!("show a b {EMBEDDING}")).stdout;
    assert_contains(&screen, "x\\u{1b}[2J");
    assert_lacks(&screen, "\u{1b}");

    dir.write("b/tokenizer.json", "{");
    let outcome = dir.run(&format!("show a b {EMBEDDING}")).assert_success();
    assert_contains(&outcome.stdout, "note: the tokens are not shown");
}

#[test]
fn heads_follow_the_config() {
    let config = r#"{"num_attention_heads": 4, "num_key_value_heads": 2, "hidden_size": 8}"#;
    // In each, the element at [3, 6] moves.
    let cases = [
        ("h.0.self_attn.q_proj.weight", [8, 8], json!(1), Value::Null),
        ("h.0.self_attn.k_proj.weight", [4, 8], json!(1), Value::Null),
        ("h.0.self_attn.o_proj.weight", [8, 8], json!(3), Value::Null),
        ("h.0.attn.c_proj.weight", [8, 8], json!(1), Value::Null),
        ("h.0.attn.c_attn.weight", [8, 16], json!(3), json!("q 3")),
        // The config does not account for these.
        (
            "h.0.self_attn.q_proj.weight",
            [12, 8],
            Value::Null,
            Value::Null,
        ),
        ("h.0.mlp.c_proj.weight", [8, 8], Value::Null, Value::Null),
    ];
    for (name, shape, head, label) in cases {
        let dir = edited(name, &shape, &[(3 * shape[1] + 6, 9.0)]);
        dir.write("b/config.json", config);
        let top = &shown(&dir, &format!("a b {name}"))["heads"]["top"][0];
        assert_eq!(top["index"], head, "{name}");
        assert_eq!(top["label"], label, "{name}");
    }
}

#[test]
fn the_command_that_a_failing_diff_suggests_runs() {
    let before = Model::new()
        .with("old.a b", Tensor::random(0, &[4, 4]))
        .with("kept", Tensor::random(1, &[4]));
    let after = before
        .clone()
        .tuned(0.01)
        .without("old.a b")
        .with("new.a b", Tensor::random(2, &[4, 4]));
    let dir = TestDir::with_models(&before, &after);

    let screen = dir.run("a b --rename ^old=new").assert_gate_failed().stdout;
    let suggestion = screen.lines().nth_back(1).unwrap();
    let words = shlex::split(suggestion).unwrap();
    assert_eq!(
        words,
        [
            "stdiff", "show", "a", "b", "--rename", "^old=new", "new.a b"
        ]
    );
    let output = dir.stdiff().args(&words[1..]).output().unwrap();
    assert_contains(
        &String::from_utf8_lossy(&output.stdout),
        "16 of 16 values differ",
    );

    assert_lacks(&dir.run("a a").stdout, "stdiff show");
}

#[test]
fn a_folder_may_be_called_show() {
    let dir = edited("w", &[2], &[]);
    dir.save(
        "show/model.safetensors",
        &Model::new().with("w", Tensor::floats(&[1.0, 2.0])),
    );

    dir.run("show a").assert_gate_failed();
}

#[test]
fn the_screen_fits_its_width() {
    let open = |model: Model| Checkpoint::from_bytes("model", model.to_bytes()).unwrap();
    let before = open(Model::llama(1));
    let after = open(Model::llama(1).tuned(0.1));
    let closeup = stdiff::show(&before, &after, EMBEDDING, &ShowOptions::default()).unwrap();

    for width in [60, 80, 120] {
        let mut style = Style::default();
        style.width = width;
        let mut screen = Vec::new();
        closeup.write(Format::Text, &style, &mut screen).unwrap();
        let screen = String::from_utf8(screen).unwrap();
        assert!(
            screen.lines().all(|line| line.chars().count() <= width),
            "{screen}"
        );
    }
}

#[test]
fn the_screen_of_a_tuned_embedding() {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1).tuned(0.1));

    insta::assert_snapshot!(
        "show",
        dir.run(&format!("show a b {EMBEDDING} --top 3")).stdout
    );
}
