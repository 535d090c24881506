//! A model's folder: its weights, and the configs beside them.

use super::file_names::CONFIGS;
use super::layout::Layout;
use super::listing::Listing;
use super::{DecodeQuantized, shards};
use crate::checkpoint::Contents;
use crate::error::Result;

pub(super) fn read(
    listing: &Listing,
    layout: Layout,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let mut contents = match layout {
        Layout::Indexed(index) => index.read_shards(listing.dir)?,
        Layout::Files(files) => shards::read(listing.dir, &files)?,
    };
    describe_folder(listing, &mut contents)?;
    decode_quantized(&mut contents, listing.dir)?;
    Ok(contents)
}

/// Adds the folder's configs.
pub(super) fn describe_folder(listing: &Listing, contents: &mut Contents) -> Result<()> {
    contents.is_folder = true;
    for name in listing.existing(&CONFIGS.map(String::from))? {
        let store = listing.open(&name)?;
        contents.configs.insert(name, store.text()?);
        contents.stores.push(store);
    }
    Ok(())
}
