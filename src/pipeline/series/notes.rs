//! The notes on a run's checkpoints, such as which weight files were passed over.

use foldhash::HashMap;

use crate::checkpoint::Checkpoint;
use crate::text::plural;

/// A trainer saves every checkpoint alike, so notes that differ only in their checkpoint are one.
#[derive(Default)]
pub(super) struct Notes {
    notes: Vec<Repeated>,
    /// By a note's text without the path of its checkpoint.
    index_of: HashMap<String, usize>,
}

struct Repeated {
    first: String,
    repeats: usize,
}

impl Notes {
    pub fn add(&mut self, checkpoint: &Checkpoint) {
        for note in &checkpoint.origin().notes {
            let key = note.replacen(checkpoint.source(), "", 1);
            if let Some(&index) = self.index_of.get(&key) {
                self.notes[index].repeats += 1;
                continue;
            }
            self.index_of.insert(key, self.notes.len());
            self.notes.push(Repeated {
                first: note.clone(),
                repeats: 0,
            });
        }
    }

    pub fn finish(self) -> Vec<String> {
        let text = |note: Repeated| match note.repeats {
            0 => note.first,
            more => format!(
                "{}; likewise in {}",
                note.first,
                plural(more, "more checkpoint")
            ),
        };
        self.notes.into_iter().map(text).collect()
    }
}
