//! Where to cut announced spans into segments, so that neighbours share a request.
//!
//! A segment that several spans share is *open* from the first of their reads to the last, and has
//! to be kept for that long. A sharded tensor has a piece in every rank's file, so a segment of each
//! file is open at once. Where that would be too much, segments are shared less.

use super::segments::{MAX_GAP, MAX_SEGMENT_LEN, Span};

/// How many bytes may be open at once. What memory cannot hold of them is in the temporary file.
pub(super) const MAX_OPEN_LEN: u64 = 1 << 30;

/// A segment to be, and the positions in the announced order of the first and last span in it.
struct Cut {
    span: Span,
    first_use: usize,
    last_use: usize,
}

/// Ranges that cover the `announced` spans, in the order of the files. So many small tensors share a
/// request in whatever order they are read.
pub(super) fn choose(announced: &[Span]) -> Vec<Span> {
    let mut in_file_order: Vec<usize> = (0..announced.len()).collect();
    in_file_order.sort_by_key(|&position| {
        let span = &announced[position];
        (span.file, span.range.start)
    });

    let mut max_shared_len = MAX_SEGMENT_LEN;
    loop {
        let mut cuts = Vec::new();
        for &position in &in_file_order {
            add(&mut cuts, &announced[position], position, max_shared_len);
        }
        if max_shared_len == 0 || most_open(&cuts, announced.len()) <= MAX_OPEN_LEN {
            return cuts.into_iter().map(|cut| cut.span).collect();
        }
        max_shared_len /= 2;
    }
}

/// Covers `span`, by growing the last cut up to `max_shared_len` if it is near, and then by new ones.
fn add(cuts: &mut Vec<Cut>, span: &Span, position: usize, max_shared_len: u64) {
    let mut start = span.range.start;
    if let Some(last) = cuts.last_mut()
        && last.span.file == span.file
        && start <= last.span.range.end + MAX_GAP
    {
        let shared = &mut last.span.range;
        let limit = shared.end.max(shared.start + max_shared_len);
        if start < limit {
            shared.end = span.range.end.clamp(shared.end, limit);
            start = shared.end;
            last.first_use = last.first_use.min(position);
            last.last_use = last.last_use.max(position);
        }
    }
    while start < span.range.end {
        let end = span.range.end.min(start + MAX_SEGMENT_LEN);
        cuts.push(Cut {
            span: Span {
                file: span.file,
                range: start..end,
            },
            first_use: position,
            last_use: position,
        });
        start = end;
    }
}

/// The most bytes that are open between one of the `span_count` reads and the next.
fn most_open(cuts: &[Cut], span_count: usize) -> u64 {
    let mut opened = vec![0; span_count];
    let mut closed = vec![0; span_count];
    for cut in cuts {
        opened[cut.first_use] += cut.span.len();
        closed[cut.last_use] += cut.span.len();
    }
    let mut open = 0;
    let mut most = 0;
    for position in 0..span_count {
        open += opened[position];
        open -= closed[position];
        most = most.max(open);
    }
    most
}

#[cfg(test)]
mod tests {
    use super::super::segments::FileId;
    use super::*;

    const PIECE_LEN: u64 = 128 << 10;
    const TENSORS: u64 = 64;

    /// The lengths of the cuts, where each tensor has a piece in each of `ranks` files.
    fn lengths_for(ranks: usize) -> Vec<u64> {
        let mut announced = Vec::new();
        for tensor in 0..TENSORS {
            for rank in 0..ranks {
                announced.push(Span {
                    file: FileId(rank),
                    range: tensor * PIECE_LEN..(tensor + 1) * PIECE_LEN,
                });
            }
        }
        choose(&announced).iter().map(Span::len).collect()
    }

    #[test]
    fn the_pieces_in_a_few_files_fill_whole_segments() {
        assert_eq!(lengths_for(4), [MAX_SEGMENT_LEN; 8]);
    }

    #[test]
    fn a_segment_of_each_of_many_files_fits_the_limit() {
        assert_eq!(lengths_for(1024), [MAX_OPEN_LEN / 1024; 8 * 1024]);
    }
}
