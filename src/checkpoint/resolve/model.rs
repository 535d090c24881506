//! A model's folder: its weights, and the sidecars beside them.

use super::layout::Layout;
use super::listing::Listing;
use super::{DecodeQuantized, open_ends, shards, sidecars};
use crate::checkpoint::Contents;
use crate::error::Result;

pub(super) fn read(
    listing: &Listing,
    layout: Layout,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    let contents = match layout {
        Layout::Indexed(index) => index.read_shards(listing.dir)?,
        Layout::Files(files) => {
            let mut contents = shards::read(listing.dir, &files)?;
            open_ends::check(listing, &files, &mut contents)?;
            contents
        }
    };
    complete(listing, contents, decode_quantized)
}

/// Adds what the rest of the folder says to the weights that were read from it.
pub(super) fn complete(
    listing: &Listing,
    mut contents: Contents,
    decode_quantized: DecodeQuantized,
) -> Result<Contents> {
    sidecars::add(listing, &mut contents)?;
    decode_quantized(&mut contents, listing.dir)?;
    Ok(contents)
}
