//! What a path stands for.

use safetensors::Dtype;

use crate::support::*;

#[test]
fn layout_is_no_difference_and_passed_over_files_are_named() {
    let desk = Desk::new();
    desk.save("blob", &llama(2))
        .save_sharded("m", &llama(2), 3)
        .save("m/consolidated.safetensors", &llama(1));
    desk.write("m/._model.safetensors", "a resource fork");
    desk.exits(0, "blob m/model.safetensors.index.json");
    assert!(desk.exits(0, "diff blob m").contains("passed over in m"));
}

#[test]
fn an_index_is_read_as_editors_save_it() {
    let desk = Desk::new();
    desk.save("a", &llama(1)).save_sharded("m", &llama(1), 2);
    let index = desk
        .read("m/model.safetensors.index.json")
        .replace(',', ",\r\n");
    desk.write("m/model.safetensors.index.json", format!("\u{feff}{index}"))
        .exits(0, "a m");
    let wide: Vec<u8> = format!("\u{feff}{index}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    desk.write("m/model.safetensors.index.json", wide)
        .exits(0, "a m");
}

#[cfg(unix)]
#[test]
fn there_may_be_more_shards_than_open_files() {
    let desk = Desk::new();
    desk.save_sharded("m", &llama(30), 120);
    assert!(
        desk.command("sh")
            .args(["-c", "ulimit -n 24 && stdiff m m --threads 3"])
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn a_pipeline_is_its_components_in_the_chosen_variant() {
    let desk = Desk::new();
    for (side, value) in [("a", 1.0), ("b", 2.0)] {
        desk.write(
            &format!("{side}/model_index.json"),
            r#"{"_class_name": "P", "unet": ["d", "U"], "vae": ["d", "V"], "checker": [null, null]}"#,
        );
        desk.save(
            &format!("{side}/vae/diffusion_pytorch_model.safetensors"),
            &one(floats(&[0.0])),
        );
        desk.save(
            &format!("{side}/unet/diffusion_pytorch_model.safetensors"),
            &one(floats(&[value])),
        );
        desk.save(
            &format!("{side}/unet/diffusion_pytorch_model.fp16.safetensors"),
            &one(floats(&[3.0]).to(Dtype::F16)),
        );
    }
    assert_eq!(desk.json("a b").violations(), ["unet/w changed"]);
    assert_eq!(desk.json("a b --variant fp16").counts(), "2 unchanged");
    desk.refuses("a b --variant bf16", &["bf16"]);
}

#[test]
fn data_may_have_any_alignment() {
    let desk = Desk::new();
    desk.save("a", &one(floats(&[1.0, 2.0])));
    for padding in 0..8 {
        let header = format!(
            r#"{{"w":{{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}}}{}"#,
            " ".repeat(padding)
        );
        desk.write("b", raw(&header, &floats(&[1.0, 2.0]).bytes))
            .exits(0, "a b");
    }
}

#[test]
fn what_loaders_reject_is_compared_and_is_malformed() {
    let desk = Desk::new();
    desk.save("a", &llama(1))
        .write("long", [serialized(&llama(1), &[]), vec![0; 7]].concat());
    let shard = "m/model-00002-of-00002.safetensors";
    let mut second: Model = llama(1).into_iter().skip(1).step_by(2).collect();
    second.insert("model.embed_tokens.weight".into(), floats(&[9.0]));
    desk.save_sharded("m", &llama(1), 2).save(shard, &second);
    for path in ["long", "m"] {
        let report = desk.json(&format!("a {path}"));
        assert_eq!(
            (report.counts(), report.violations()),
            ("6 unchanged".into(), vec!["- malformed".into()])
        );
        desk.exits(0, &format!("a {path} --allow malformed"));
    }
}

#[test]
fn an_unknown_dtype_is_compared_by_its_bytes() {
    let odd = |last: u8| {
        raw(
            r#"{"w":{"dtype":"F8_FUTURE","shape":[2],"data_offsets":[0,2]}}"#,
            &[0, last],
        )
    };
    let desk = Desk::new();
    desk.write("a", odd(0))
        .write("b", odd(1))
        .save("c", &one(typed(Dtype::U8, &[0u8, 0])))
        .exits(0, "a a");
    assert_eq!(desk.json("a b --atol 1e9").violations(), ["w atol"]);
    assert_eq!(
        desk.json("a c --allow retyped,changed").violations(),
        ["w not-compared"]
    );
}

#[test]
fn configs_are_compared_as_json_between_folders() {
    let desk = Desk::new();
    desk.save("a/model.safetensors", &llama(1))
        .write("a/config.json", r#"{"limit": Infinity, "layers": 1}"#);
    desk.save("b/model.safetensors", &llama(1))
        .write("b/config.json", "{\r\n \"layers\": 1, \"limit\": Infinity}");
    desk.exits(0, "a b --deny metadata");
    desk.write("b/config.json", r#"{"limit": Infinity, "layers": 2}"#)
        .exits(0, "a b");
    assert_eq!(
        desk.json("a b --deny metadata").violations(),
        ["- metadata"]
    );
    desk.exits(0, "a b/model.safetensors --deny metadata");
}
