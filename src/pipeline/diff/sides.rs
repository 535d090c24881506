//! Each side's tensors as they are to be compared: GGUF's mapped, and an adapter merged in.

use std::borrow::Cow;

use super::Options;
use crate::checkpoint::Checkpoint;
use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::pipeline::align::rewrite;
use crate::transform::gguf::reconcile;

pub(super) fn prepare<'a>(
    before: &'a Checkpoint,
    after: &'a Checkpoint,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<[Cow<'a, [Tensor]>; 2]> {
    let [mut old, mut new] = [before, after].map(|side| Cow::Borrowed(side.tensors()));
    let maps = |side: &Checkpoint, other: &Checkpoint| {
        side.contents.gguf.is_some() && other.contents.gguf.is_none() && !side.raw
    };
    if maps(before, after) {
        let names: Vec<_> = new.iter().map(|tensor| tensor.name().to_owned()).collect();
        notes.extend(reconcile(
            &before.contents,
            old.to_mut(),
            new.to_mut(),
            &names,
        ));
    }
    // The adapter is merged while BEFORE has the Hugging Face layout that it was trained in.
    if let Some(adapter) = &options.lora {
        notes.push(adapter.merge_into(old.to_mut(), &new)?);
    }
    if maps(after, before) {
        let names: Vec<_> = old
            .iter()
            .map(|tensor| rewrite(tensor.name(), &options.policy.renames, drop).into_owned())
            .collect();
        notes.extend(reconcile(
            &after.contents,
            new.to_mut(),
            old.to_mut(),
            &names,
        ));
    }
    Ok([old, new])
}
