//! Prints a checkpoint's five largest tensors, from its headers alone.
//!
//! ```sh
//! cargo run --example catalog CHECKPOINT
//! ```

use std::cmp::Reverse;
use std::env;
use std::error::Error;

use stdiff::Checkpoint;

const TENSORS_SHOWN: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: catalog CHECKPOINT")?;

    // Opening reads names, dtypes and shapes. No value is read until a comparison needs it.
    let checkpoint = Checkpoint::open(path)?;

    let mut tensors: Vec<_> = checkpoint.catalog().tensors().iter().collect();
    tensors.sort_by_key(|tensor| Reverse(tensor.bytes()));

    for tensor in tensors.iter().take(TENSORS_SHOWN) {
        let bytes = tensor.bytes();
        // A name comes from the file, and `{:?}` escapes whatever a terminal would act on.
        println!(
            "{bytes:>12} bytes  {:?} {:?}",
            tensor.name(),
            tensor.shape()
        );
    }
    Ok(())
}
