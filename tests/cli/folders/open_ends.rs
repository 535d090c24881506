//! Shards without an index, of which the first or the last may be lost.

use std::ops::RangeInclusive;

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty};

/// The folder `m`, with these of the shards 0, 1 and 2 "of 2". Each holds the layer of its number.
fn shards(numbers: RangeInclusive<usize>) -> TestDir {
    let dir = TestDir::new();
    for number in numbers {
        let shard = Model::new().with(&format!("layers.{number}.w"), Tensor::floats(&[1.0]));
        dir.save(&format!("m/model-{number}-of-2.safetensors"), &shard);
    }
    dir
}

#[test]
fn a_set_with_both_ends_leaves_no_doubt() {
    assert_empty(shards(0..=2).json("m m").list("notes"));
}

#[test]
fn a_shard_that_may_be_lost_is_named() {
    for (numbers, lost) in [(0..=1, "model-2-of-2"), (1..=2, "model-0-of-2")] {
        let outcome = shards(numbers).run("m m");

        assert_contains(&outcome.assert_success().stdout, lost);
    }
}

#[test]
fn a_config_with_more_layers_shows_the_loss() {
    for numbers in [0..=1, 1..=2] {
        let dir = shards(numbers);
        dir.write("m/config.json", r#"{"num_hidden_layers": 3}"#);
        assert_eq!(dir.json("m m").violations(), ["- malformed"]);

        dir.write("m/config.json", r#"{"num_hidden_layers": 2}"#);
        dir.run("m m").assert_success();
    }
}

#[test]
fn the_other_side_shows_the_loss() {
    let whole = shards(0..=2);
    for numbers in [0..=1, 1..=2] {
        let dir = shards(numbers);

        let outcome = dir.stdiff().arg(whole.path("m")).arg("m").output().unwrap();

        assert_eq!(outcome.status.code(), Some(1));
    }
}
