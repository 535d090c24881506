//! The progress bar, on stderr.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use stdiff::{Options, Progress};

use super::terminal::Verbosity;

const TEMPLATE: &str = "{wide_bar:.cyan/dim} {decimal_bytes}/{decimal_total_bytes}  \
                        {decimal_bytes_per_sec}  {eta} left";

/// Work that ends sooner than this shows no bar at all.
const DELAY: Duration = Duration::from_secs(1);

/// Runs `work` with `options` that report to a progress bar, if stderr is a terminal.
pub fn with_bar<T>(
    verbosity: Verbosity,
    mut options: Options,
    work: impl FnOnce(Options) -> T,
) -> T {
    if verbosity == Verbosity::Quiet || !io::stderr().is_terminal() {
        return work(options);
    }
    let style = ProgressStyle::with_template(TEMPLATE).expect("a valid template");
    let bar = ProgressBar::hidden().with_style(style);
    let same_bar = bar.clone();
    options.progress = Some(Arc::new(move |progress| update(&same_bar, progress)));
    let result = work(options);
    bar.finish_and_clear();
    result
}

fn update(bar: &ProgressBar, progress: Progress) {
    if bar.is_hidden() && bar.elapsed() > DELAY {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.set_length(progress.total);
    bar.set_position(progress.done);
}
