//! Where a PEFT adapter's tensors belong in the base: ties, orientations and other names.

use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, read_fixture};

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
