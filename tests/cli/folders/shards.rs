//! Shards whose names are numbered.

use serde_json::json;

use super::weights;
use crate::support::{Model, Tensor, TestDir};

/// The folder `m`, with a shard of one tensor for each number. `name` has `#` for the number.
fn shards(name: &str, numbers: impl IntoIterator<Item = usize>) -> TestDir {
    let dir = TestDir::new();
    for number in numbers {
        let file = name.replace('#', &number.to_string());
        let shard = Model::new().with(&format!("t{number}"), Tensor::floats(&[1.0]));
        dir.save(&format!("m/{file}"), &shard);
    }
    dir
}

#[test]
fn shards_may_count_from_zero() {
    for name in ["m-0000#-of-00003.safetensors", "m-#-of-3.pt"] {
        assert_eq!(shards(name, 0..3).json("m m").counts(), "3 unchanged");
        assert_eq!(shards(name, 0..=3).json("m m").counts(), "4 unchanged");
    }
}

#[test]
fn numbers_need_no_padding() {
    for name in ["m-#-of-10.safetensors", "m-#-of-10.pt"] {
        assert_eq!(shards(name, 1..=10).json("m m").counts(), "10 unchanged");
    }
}

#[test]
fn the_loss_of_any_one_shard_is_refused() {
    for name in ["m-0000#-of-00003.safetensors", "m-#-of-3.pt"] {
        for all in [0..=2, 1..=3] {
            for lost in all.clone() {
                let dir = shards(name, all.clone().filter(|&number| number != lost));

                dir.run("m m").assert_refused(&["-of-", "missing"]);
            }
        }
    }
}

#[test]
fn an_index_that_skips_a_number_is_malformed() {
    let dir = TestDir::new();
    let file = "model-00001-of-00002.safetensors";
    dir.save(&format!("m/{file}"), &weights(1.0));
    let index = json!({"weight_map": {"w": file}});
    dir.write("m/model.safetensors.index.json", index.to_string());

    assert_eq!(dir.json("m m").violations(), ["- malformed"]);
}
