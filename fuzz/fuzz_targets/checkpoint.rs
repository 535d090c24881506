//! Any bytes are refused or read, and what is read equals itself.
//!
//! A file is known by its content, so the seeds choose the parser; see docs/development.md.

#![no_main]

use stdiff::{Checkpoint, Format, Options, Style};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(checkpoint) = Checkpoint::from_bytes("input", bytes.to_vec()) else {
        return;
    };
    // Views may validly expand to gigabytes, which would only slow the search.
    let sizes = checkpoint
        .catalog()
        .tensors()
        .iter()
        .map(|tensor| tensor.elements().max(tensor.bytes()));
    if sizes.fold(0, u64::saturating_add) > 1 << 20 {
        return;
    }
    let mut options = Options::default();
    options.threads = std::num::NonZeroUsize::new(1);
    if let Ok(report) = stdiff::compare(&checkpoint, &checkpoint, &options) {
        assert_eq!(report.diff.summary.changed, 0);
        report
            .write(Format::Text, &Style::default(), std::io::sink())
            .expect("a sink takes anything");
    }
});
