//! A model's folder: its weights, and the configs beside them.

use super::file_names::CONFIGS;
use super::layout::Layout;
use super::listing::Listing;
use super::{DecodeQuantized, shards};
use crate::checkpoint::Contents;
use crate::error::Result;
use crate::text::some_of;

/// How many files the note on those passed over names before it counts the rest.
const MAX_FILES_NAMED: usize = 8;

pub(super) fn read(
    listing: &Listing,
    layout: Layout,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let passed_over = listing.passed_over(layout.files());
    let mut contents = match layout {
        Layout::Indexed(index) => index.read_shards(listing.dir)?,
        Layout::Files(files) => shards::read(listing.dir, &files)?,
    };
    describe_folder(listing, &passed_over, &mut contents)?;
    decode_quantized(&mut contents, listing.dir)?;
    Ok(contents)
}

/// Adds the folder's configs, and a note on the weight files that were not read.
pub(super) fn describe_folder(
    listing: &Listing,
    passed_over: &[String],
    contents: &mut Contents,
) -> Result<()> {
    contents.is_folder = true;
    for name in listing.existing(&CONFIGS.map(String::from))? {
        let store = listing.open(&name)?;
        contents.configs.insert(name, store.text()?);
        contents.stores.push(store);
    }
    if !passed_over.is_empty() {
        let folder = listing.dir.label("");
        let files = some_of(passed_over, MAX_FILES_NAMED);
        let note = format!("passed over in {folder}: {files}");
        contents.notes.push(note);
    }
    Ok(())
}
