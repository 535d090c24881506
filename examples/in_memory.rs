//! Compares tensors that are in memory, and in no file.

use std::sync::Arc;

use stdiff::{Checkpoint, CheckpointBuilder, Format, OpenOptions, Options, Style};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The checkpoints share these, and copy nothing.
    let bias: Arc<[f32]> = Arc::new([0.5, -0.5]);
    let before = layer("before", vec![1.0, 2.0, 3.0, 4.0], bias.clone())?;
    let after = layer("after", vec![1.0, 2.0, 3.0, 4.5], bias)?;

    let report = stdiff::compare(&before, &after, &Options::default())?;
    report.write(Format::Text, &Style::default(), std::io::stdout())?;
    Ok(())
}

fn layer(name: &str, weight: Vec<f32>, bias: Arc<[f32]>) -> stdiff::Result<Checkpoint> {
    let mut builder = CheckpointBuilder::new(name);
    builder.add("linear.weight", &[2, 2], weight)?;
    builder.add("linear.bias", &[2], bias)?;
    builder.build(&OpenOptions::default())
}
