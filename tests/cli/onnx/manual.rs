//! docs/onnx.md shows what its commands print, on the fixtures.

use super::fixtures;

const PAGE: &str = include_str!("../../../docs/onnx.md");

#[test]
fn each_example_shows_what_its_command_prints() {
    let blocks = PAGE.split("```").skip(1).step_by(2);
    let examples = blocks.filter_map(|block| block.strip_prefix("console\n$ stdiff "));
    let examples = Vec::from_iter(examples);
    assert_eq!(examples.len(), 2);

    for example in examples {
        let (args, shown) = example.split_once('\n').unwrap();
        assert_eq!(fixtures().run(args).stdout, shown, "{args}");
    }
}
