//! What a path stands for, and which oddities of a file are no difference.

use safetensors::{Dtype, SafeTensors};

use crate::support::{Model, Tensor, TestDir, assert_contains, raw_safetensors};

const INDEX: &str = "m/model.safetensors.index.json";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// One model twice: as the file `blob`, and in the folder `m` as shards among other files.
fn file_and_cluttered_folder() -> TestDir {
    let dir = TestDir::new();
    dir.save("blob", &Model::llama(2));
    dir.save_sharded("m", &Model::llama(2), 3);
    dir.save("m/consolidated.safetensors", &Model::llama(1));
    dir.write("m/._model.safetensors", "a resource fork");
    dir
}

#[test]
fn sharding_is_no_difference() {
    let dir = file_and_cluttered_folder();

    dir.run(&format!("blob {INDEX}")).assert_success();
}

#[test]
fn files_that_were_passed_over_are_named() {
    let dir = file_and_cluttered_folder();

    let screen = dir.run("diff blob m").assert_success().stdout;

    assert_contains(&screen, "passed over in m");
}

/// One model twice: as the file `a`, and in the folder `m` as two shards.
fn file_and_shards() -> TestDir {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(1));
    dir.save_sharded("m", &Model::llama(1), 2);
    dir
}

/// The index as an editor on Windows leaves it.
fn edited_index(dir: &TestDir) -> String {
    let lines = dir.read(INDEX).replace(',', ",\r\n");
    format!("{BYTE_ORDER_MARK}{lines}")
}

#[test]
fn an_index_may_have_a_byte_order_mark_and_crlf() {
    let dir = file_and_shards();
    dir.write(INDEX, edited_index(&dir));

    dir.run("a m").assert_success();
}

#[test]
fn an_index_may_be_utf16() {
    let dir = file_and_shards();
    let index = edited_index(&dir);
    let utf16: Vec<u8> = index.encode_utf16().flat_map(u16::to_le_bytes).collect();
    dir.write(INDEX, utf16);

    dir.run("a m").assert_success();
}

#[cfg(unix)]
#[test]
fn there_may_be_more_shards_than_open_files() {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(30), 120);

    let script = "ulimit -n 24 && stdiff m m --threads 3";
    let output = dir.command("sh").args(["-c", script]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
}

/// Two Diffusers pipelines, `a` and `b`, whose UNets differ but have equal `fp16` variants.
fn pipelines() -> TestDir {
    let dir = TestDir::new();
    save_pipeline(&dir, "a", 1.0);
    save_pipeline(&dir, "b", 2.0);
    dir
}

fn save_pipeline(dir: &TestDir, folder: &str, unet_value: f32) {
    let index =
        r#"{"_class_name": "P", "unet": ["d", "U"], "vae": ["d", "V"], "checker": [null, null]}"#;
    let vae = Model::single(Tensor::floats(&[0.0]));
    let unet = Model::single(Tensor::floats(&[unet_value]));
    let fp16_unet = Model::single(Tensor::floats(&[3.0])).cast(Dtype::F16);

    let stem = "diffusion_pytorch_model";
    dir.write(&format!("{folder}/model_index.json"), index);
    dir.save(&format!("{folder}/vae/{stem}.safetensors"), &vae);
    dir.save(&format!("{folder}/unet/{stem}.safetensors"), &unet);
    dir.save(
        &format!("{folder}/unet/{stem}.fp16.safetensors"),
        &fp16_unet,
    );
}

#[test]
fn a_pipeline_is_its_components() {
    assert_eq!(pipelines().json("a b").violations(), ["unet/w changed"]);
}

#[test]
fn a_variant_is_read_where_a_component_has_it() {
    let report = pipelines().json("a b --variant fp16");

    assert_eq!(report.counts(), "2 unchanged");
}

#[test]
fn a_variant_that_no_component_has_is_refused() {
    pipelines()
        .run("a b --variant bf16")
        .assert_refused(&["bf16"]);
}

#[test]
fn data_may_have_any_alignment() {
    let model = Model::single(Tensor::floats(&[1.0, 2.0]));
    let dir = TestDir::new();
    dir.save("a", &model);

    for padding in 0..8 {
        let name = format!("padded-by-{padding}");
        dir.write(&name, with_longer_header(&model.to_bytes(), padding));

        dir.run(&format!("a {name}")).assert_success();
    }
}

/// The `safetensors` crate reads data at any offset, but always writes it at a multiple of eight.
fn with_longer_header(file: &[u8], padding: usize) -> Vec<u8> {
    let (header_size, _) = SafeTensors::read_metadata(file).unwrap();
    let (header, data) = file[size_of::<u64>()..].split_at(header_size);
    let header = str::from_utf8(header).unwrap().to_owned() + &" ".repeat(padding);

    let padded = raw_safetensors(&header, data);
    SafeTensors::deserialize(&padded).expect("the padded file is well-formed");
    padded
}

/// Asserts that `path` equals `a`, and fails only for being a checkpoint that loaders reject.
#[track_caller]
fn assert_equal_but_malformed(dir: &TestDir, path: &str) {
    let report = dir.json(&format!("a {path}"));

    assert_eq!(report.counts(), "6 unchanged");
    assert_eq!(report.violations(), ["- malformed"]);
    dir.run(&format!("a {path} --allow malformed"))
        .assert_success();
}

#[test]
fn a_file_with_trailing_bytes_is_compared_and_is_malformed() {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(1));
    dir.write("long", [Model::llama(1).to_bytes(), vec![0; 7]].concat());

    assert_equal_but_malformed(&dir, "long");
}

#[test]
fn a_tensor_in_two_shards_is_read_where_the_index_says_and_is_malformed() {
    let dir = file_and_shards();
    let second_shard = Model::llama(1)
        .shard(1, 2)
        .with("model.embed_tokens.weight", Tensor::floats(&[9.0]));
    dir.save("m/model-00002-of-00002.safetensors", &second_shard);

    assert_equal_but_malformed(&dir, "m");
}

/// A file whose tensor `w` has two elements of a dtype that does not exist yet.
fn unknown_dtype_file(data: &[u8]) -> Vec<u8> {
    let header = r#"{"w":{"dtype":"F8_FUTURE","shape":[2],"data_offsets":[0,2]}}"#;
    raw_safetensors(header, data)
}

#[test]
fn equal_bytes_of_an_unknown_dtype_pass() {
    let dir = TestDir::new();
    dir.write("a", unknown_dtype_file(&[0, 0]));

    dir.run("a a").assert_success();
}

#[test]
fn different_bytes_of_an_unknown_dtype_meet_no_tolerance() {
    let dir = TestDir::new();
    dir.write("a", unknown_dtype_file(&[0, 0]));
    dir.write("b", unknown_dtype_file(&[0, 1]));

    assert_eq!(dir.json("a b --atol 1e9").violations(), ["w atol"]);
}

#[test]
fn an_unknown_dtype_is_not_compared_with_a_known_one() {
    let dir = TestDir::new();
    dir.write("a", unknown_dtype_file(&[0, 0]));
    dir.save("b", &Model::single(Tensor::new(Dtype::U8, &[0u8, 0])));

    let report = dir.json("a b --allow retyped,changed");

    assert_eq!(report.violations(), ["w not-compared"]);
}

/// The folders `a` and `b`, with equal weights. The config of `a` says that there is one layer.
fn folders_with_config(after_config: &str) -> TestDir {
    let dir = TestDir::new();
    dir.save("a/model.safetensors", &Model::llama(1));
    dir.save("b/model.safetensors", &Model::llama(1));
    // `Infinity` is not JSON, but Python writes it.
    dir.write("a/config.json", r#"{"limit": Infinity, "layers": 1}"#);
    dir.write("b/config.json", after_config);
    dir
}

#[test]
fn the_order_and_spacing_of_a_config_are_no_difference() {
    let dir = folders_with_config("{\r\n \"layers\": 1, \"limit\": Infinity}");

    dir.run("a b --deny metadata").assert_success();
}

#[test]
fn a_changed_config_fails_only_if_metadata_is_denied() {
    let dir = folders_with_config(r#"{"limit": Infinity, "layers": 2}"#);

    dir.run("a b").assert_success();
    assert_eq!(dir.json("a b --deny metadata").violations(), ["- metadata"]);
}

#[test]
fn configs_are_compared_only_between_two_folders() {
    let dir = folders_with_config(r#"{"limit": Infinity, "layers": 2}"#);

    dir.run("a b/model.safetensors --deny metadata")
        .assert_success();
}
