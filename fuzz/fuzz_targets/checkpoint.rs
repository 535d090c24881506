//! Any bytes are refused or read, and what is read equals itself.
//!
//! A file is known by its content, so the seeds choose the parser; see docs/development.md.

#![no_main]

use std::io;
use std::num::NonZeroUsize;

use libfuzzer_sys::fuzz_target;
use stdiff::{Checkpoint, Format, Options, Style};

/// The largest [`expanded_size`] that is compared. Views may validly expand to gigabytes, which
/// would only slow the search.
const MAX_EXPANDED_SIZE: u64 = 1 << 20;

fuzz_target!(|bytes: &[u8]| check(bytes));

fn check(bytes: &[u8]) {
    let Ok(checkpoint) = Checkpoint::from_bytes("input", bytes.to_vec()) else {
        return;
    };
    if expanded_size(&checkpoint) > MAX_EXPANDED_SIZE {
        return;
    }

    let mut options = Options::default();
    options.threads = Some(NonZeroUsize::MIN);
    let Ok(report) = stdiff::compare(&checkpoint, &checkpoint, &options) else {
        return;
    };

    assert_eq!(report.diff.summary.changed, 0);
    report
        .write(Format::Text, &Style::default(), io::sink())
        .expect("a sink takes anything");
}

/// The work of a comparison: for each tensor, its elements or its bytes, whichever are more.
fn expanded_size(checkpoint: &Checkpoint) -> u64 {
    let tensors = checkpoint.catalog().tensors().iter();
    let sizes = tensors.map(|tensor| tensor.elements().max(tensor.bytes()));
    sizes.fold(0, u64::saturating_add)
}
