//! Prints a checkpoint's five largest tensors, from its headers alone: `cargo run --example catalog CHECKPOINT`.

use stdiff::Checkpoint;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let checkpoint = Checkpoint::open(std::env::args().nth(1).ok_or("usage: catalog CHECKPOINT")?)?;
    let mut tensors: Vec<_> = checkpoint.catalog().tensors().iter().collect();
    tensors.sort_by_key(|tensor| std::cmp::Reverse(tensor.bytes()));
    for tensor in tensors.iter().take(5) {
        println!(
            "{:>12} bytes  {:?} {:?}",
            tensor.bytes(),
            tensor.name(),
            tensor.shape()
        );
    }
    Ok(())
}
