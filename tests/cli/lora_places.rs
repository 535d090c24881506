//! Where a PEFT adapter's tensors belong in the base: ties, orientations and other names.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_empty, read_fixture};

const COMMAND: &str = "a b --lora lora --atol 1e-6";

fn square(values: [f32; 4]) -> Tensor {
    Tensor::floats(&values).reshape(&[2, 2])
}

fn base() -> Tensor {
    square([1.0, 2.0, 3.0, 4.0])
}

/// [`base`] with the update of [`factors`].
fn merged() -> Tensor {
    square([1.0, 3.0, 3.0, 4.0])
}

fn merged_transposed() -> Tensor {
    square([1.0, 2.0, 4.0, 4.0])
}

/// For each of `paths`, an update that is 1 from the second input to the first output.
fn factors(paths: &[&str]) -> Model {
    let mut adapter = Model::new();
    for path in paths {
        let a = Tensor::floats(&[0.0, 1.0]).reshape(&[1, 2]);
        let b = Tensor::floats(&[1.0, 0.0]).reshape(&[2, 1]);
        adapter.insert(&format!("{path}.lora_A.weight"), a);
        adapter.insert(&format!("{path}.lora_B.weight"), b);
    }
    adapter
}

/// The models as `a` and `b`, and the adapter as `lora`, with `options` in its config.
fn merge(before: &Model, after: &Model, adapter: Model, mut options: Value) -> TestDir {
    let dir = TestDir::with_models(before, after);
    let adapter = adapter.renamed(|name| format!("base_model.model.{name}"));
    dir.save("lora/adapter_model.safetensors", &adapter);
    options["peft_type"] = json!("LORA");
    options["r"] = json!(1);
    options["lora_alpha"] = json!(1);
    dir.write("lora/adapter_config.json", options.to_string());
    dir
}

fn weights(paths: &[&str], tensor: &Tensor) -> Model {
    let mut model = Model::new();
    for path in paths {
        model.insert(&format!("{path}.weight"), tensor.clone());
    }
    model
}

/// A merge that has the adapter's embedding, and no head.
fn merge_without_head(embedding: &str, options: Value) -> TestDir {
    let trained = Tensor::random(1, &[3, 2]);
    let before = weights(&["fc"], &base()).with(embedding, Tensor::random(0, &[3, 2]));
    let after = weights(&["fc"], &merged()).with(embedding, trained.clone());
    let adapter = factors(&["fc"]).with(embedding, trained);
    merge(&before, &after, adapter, options)
}

#[test]
fn a_merge_that_left_the_head_tied_to_a_saved_embedding_fails() {
    let options = json!({"modules_to_save": ["embed_tokens"]});
    let dir = merge_without_head("model.embed_tokens.weight", options);

    assert_eq!(dir.json(COMMAND).violations(), ["lm_head.weight removed"]);
}

#[test]
fn a_model_without_a_head_gains_none() {
    let options = json!({"modules_to_save": ["embed_tokens"]});
    let backbone = merge_without_head("embed_tokens.weight", options);
    backbone.run(COMMAND).assert_success();

    let options = json!({"modules_to_save": ["embed_tokens"], "task_type": "SEQ_CLS"});
    let classifier = merge_without_head("model.embed_tokens.weight", options);
    classifier.run(COMMAND).assert_success();
}

#[test]
fn a_grown_vocabulary_stays_tied() {
    let embedding = "model.embed_tokens.weight";
    let grown = Tensor::random(1, &[4, 2]);
    let before = weights(&["fc"], &base()).with(embedding, Tensor::random(0, &[3, 2]));
    let after = weights(&["fc"], &merged()).with(embedding, grown.clone());
    let adapter = factors(&["fc"])
        .with(embedding, grown.clone())
        .with("lm_head.weight", grown);

    merge(&before, &after, adapter, json!({}))
        .run(COMMAND)
        .assert_success();
}

#[test]
fn a_wrapped_copy_without_its_plain_name_is_refused() {
    let model = weights(&["fc", "head"], &base());
    let adapter = factors(&["fc"]).with("head.modules_to_save.weight", merged());

    merge(&model, &model, adapter, json!({}))
        .run(COMMAND)
        .assert_refused(&["head.modules_to_save.weight"]);
}

#[test]
fn a_linear_layer_beside_gpt2_blocks_is_not_transposed() {
    let model = |weight: Tensor| {
        weights(&["mix"], &weight).with("h.0.attn.c_attn.weight", Tensor::random(0, &[2, 6]))
    };
    let violations = |after: Tensor| {
        let options = json!({"fan_in_fan_out": true});
        let dir = merge(&model(base()), &model(after), factors(&["mix"]), options);
        dir.json(COMMAND).violations()
    };

    assert!(violations(merged()).is_empty());
    assert_eq!(violations(merged_transposed()), ["mix.weight atol"]);
}

#[test]
fn the_flag_holds_for_layers_of_one_name() {
    let paths = ["l.0.fc", "l.1.fc"];
    let before = weights(&paths, &base());
    let after = weights(&paths, &merged_transposed());

    merge(
        &before,
        &after,
        factors(&paths),
        json!({"fan_in_fan_out": true}),
    )
    .run(COMMAND)
    .assert_success();
}

#[test]
fn a_square_weight_whose_orientation_nothing_tells_is_refused() {
    let paths = ["fc", "mix"];
    let model = weights(&paths, &base());

    merge(
        &model,
        &model,
        factors(&paths),
        json!({"fan_in_fan_out": true}),
    )
    .run(COMMAND)
    .assert_refused(&["fc.weight is square"]);
}

#[test]
fn a_rename_tells_an_adapter_its_place() {
    let before = weights(&["trunk.blocks.0.fc"], &base());
    let after = weights(&["encoder.layers.0.fc"], &merged());
    let dir = merge(
        &before,
        &after,
        factors(&["encoder.layers.0.fc"]),
        json!({}),
    );

    dir.run(COMMAND).assert_refused(&["--rename"]);
    dir.run(&format!("{COMMAND} --rename trunk.blocks=encoder.layers"))
        .assert_success();
}

#[test]
fn an_adapter_keeps_the_stored_names_that_a_rename_gives_to_others() {
    let before = weights(&["l.0.fc", "l.1.fc"], &base());
    let after = weights(&["l.1.fc"], &base()).with("l.2.fc.weight", merged());

    merge(&before, &after, factors(&["l.1.fc"]), json!({}))
        .run(&format!("{COMMAND} --rename l.1=l.2 --rename l.0=l.1"))
        .assert_success();
}

#[test]
fn an_adapter_from_before_a_load_time_rename_finds_its_place() {
    let path = ["model.language_model.layers.0.q_proj"];
    let adapter = factors(&["language_model.model.layers.0.q_proj"]);

    merge(
        &weights(&path, &base()),
        &weights(&path, &merged()),
        adapter,
        json!({}),
    )
    .run(COMMAND)
    .assert_success();
}

#[test]
fn a_name_that_fits_two_tensors_is_refused() {
    let model = weights(&["student.fc", "teacher.fc"], &base());

    merge(&model, &model, factors(&["fc"]), json!({}))
        .run(COMMAND)
        .assert_refused(&["student.fc.weight", "teacher.fc.weight"]);
}

#[test]
fn two_modules_for_one_weight_are_refused() {
    let model = weights(&["l.fc"], &base());

    merge(
        &model,
        &model,
        factors(&["student.l.fc", "teacher.l.fc"]),
        json!({}),
    )
    .run(COMMAND)
    .assert_refused(&["student.l.fc.lora_A", "teacher.l.fc.lora_A"]);
}

#[test]
fn an_adapter_from_peft_needs_its_config() {
    let dir = TestDir::with_tensors(&base(), &base());
    let adapter = read_fixture("lora/mica/adapter/adapter_model.safetensors");
    dir.write("lora/adapter_model.safetensors", adapter);

    dir.run(COMMAND).assert_refused(&["adapter_config.json"]);
}

const EMBEDDING: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

/// Two old rows and a new one, which is far larger than any update.
fn grown(old_rows: &Tensor) -> Tensor {
    let values = [old_rows.values(), vec![500.0, -500.0]].concat();
    Tensor::floats(&values).reshape(&[3, 2])
}

#[test]
fn new_rows_do_not_hide_a_skipped_update() {
    let violations = |after: Tensor| {
        let up = Tensor::floats(&[1.0, 0.0, 0.0]).reshape(&[3, 1]);
        let adapter = factors(&["lm_head"])
            .with("lm_head.lora_B.weight", up)
            .with("lm_head.base_layer.weight", grown(&base()));
        let before = Model::new().with(HEAD, base());
        let after = Model::new().with(HEAD, grown(&after));
        let dir = merge(&before, &after, adapter, json!({}));
        dir.json("a b --lora lora --applied-within 5%").violations()
    };

    assert_empty(&violations(merged()));
    assert_eq!(violations(base()), ["lm_head.weight applied-within"]);
}

/// A tied model whose adapter saves `trained` as its head, and a merge whose head is `after`.
fn saved_head(trained: Tensor, after: Tensor) -> TestDir {
    let before = weights(&["fc"], &base()).with(EMBEDDING, base());
    let after = before.clone().with("fc.weight", merged()).with(HEAD, after);
    let adapter = factors(&["fc"]).with(HEAD, trained);
    merge(
        &before,
        &after,
        adapter,
        json!({"modules_to_save": ["lm_head"]}),
    )
}

#[test]
fn new_rows_do_not_hide_old_rows_that_were_not_replaced() {
    let dir = saved_head(grown(&merged()), grown(&base()));

    let report = dir.json("a b --lora lora --applied-within 5%");

    assert_eq!(report.violations(), ["lm_head.weight applied-within"]);
}

#[test]
fn new_rows_alone_are_a_change() {
    let dir = saved_head(grown(&base()), grown(&base()));

    dir.run("a b --lora lora --expect-changed lm_head.*")
        .assert_success();
    let report = dir.json("a b --lora lora --frozen lm_head.*");
    assert_eq!(report.violations(), ["lm_head.weight frozen"]);
}

#[test]
fn new_rows_alone_answer_to_the_other_limits() {
    let dir = saved_head(grown(&base()), grown(&base()).with_value(4, 501.0));
    let command = "a b --lora lora --applied-within 5%";

    assert_eq!(dir.json(command).violations(), ["lm_head.weight changed"]);
    dir.run(&format!("{command} --max-rel-l2 1%"))
        .assert_success();
}

#[test]
fn a_nan_in_a_new_row_is_new() {
    let head = grown(&base()).with_value(4, f32::NAN);

    let report = saved_head(head.clone(), head).json("a b --lora lora");

    assert_eq!(report.violations(), ["lm_head.weight nonfinite"]);
}

#[test]
fn a_head_that_is_stored_as_a_copy_is_tied_if_the_config_says_so() {
    let violations = |embedding: Tensor, config: Value| {
        let before = Model::new().with(EMBEDDING, embedding).with(HEAD, base());
        let head_alone = before.clone().with(HEAD, merged());
        let dir = merge(&before, &head_alone, factors(&["lm_head"]), json!({}));
        dir.write("config.json", config.to_string());
        dir.json(COMMAND).violations()
    };
    let tied = json!({"tie_word_embeddings": true});

    assert_eq!(
        violations(base(), tied.clone()),
        [format!("{EMBEDDING} atol")]
    );
    assert_empty(&violations(base(), json!({"tie_word_embeddings": false})));
    assert_empty(&violations(merged_transposed(), tied));
}

#[test]
fn a_merge_may_store_once_what_the_base_has_under_two_names() {
    // BF16 cannot hold this weight's sum with the update.
    let weight = base().with_value(1, 0.001).cast(Dtype::BF16);
    let before = weights(&["model.embed_tokens", "lm_head"], &weight);
    let after = Model::new().with(EMBEDDING, weight.with_value(1, 1.0));
    let dir = merge(&before, &after, factors(&["lm_head"]), json!({}));
    dir.write("config.json", "{}");

    assert_eq!(dir.json(COMMAND).violations(), ["lm_head.weight removed"]);
    dir.run(&format!("{COMMAND} --allow tied")).assert_success();
}
