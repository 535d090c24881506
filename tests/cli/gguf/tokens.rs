//! `show` takes a GGUF file's tokens from its header.

use super::file::{Gguf, Value};
use crate::support::{Tensor, TestDir, assert_contains};

#[test]
fn a_row_of_the_embedding_is_named_by_its_token() {
    let before = Tensor::random(0, &[3, 2]);
    let dir = TestDir::new();
    for (side, embedding) in [("a", &before), ("b", &before.with_value(2, 9.0))] {
        let file = Gguf::of("test")
            .with_key(
                "tokenizer.ggml.tokens",
                Value::Texts(&["first", "second", "third"]),
            )
            .with("token_embd.weight", embedding);
        dir.write(side, file.to_bytes());
    }

    let outcome = dir.run("show a b token_embd.weight").assert_success();
    assert_contains(&outcome.stdout, "1  second");
}
