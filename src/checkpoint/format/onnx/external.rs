//! The files beside a model that hold its tensors' values.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::FREELY_REPEATED_ELEMENTS;
use super::listing::Listed;
use super::model::{Data, External};
use super::tensor::Bytes;
use crate::catalog::element_count;
use crate::checkpoint::Contents;
use crate::checkpoint::format::OpenBeside;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::text::{plural, some_of};

/// Writers start a tensor on a boundary of up to this size, so that Windows can map it.
const MAX_ALIGNMENT: u64 = 64 << 10;

/// Tied weights share their bytes. Past this limit and a free amount, a small model asks for hours of reading.
const MAX_TIMES_CLAIMED: u64 = 64;
const FREELY_CLAIMED_BYTES: u64 = 1 << 30;

/// How many files a note names before it counts the rest.
const MAX_FILES_NAMED: usize = 4;

pub(super) struct DataFiles {
    /// Two locations may be spellings of one file.
    name_by_location: BTreeMap<String, String>,
    by_name: BTreeMap<String, DataFile>,
    /// Of all the tensors in them.
    elements: u64,
}

struct DataFile {
    store: Arc<dyn Store>,
    /// The bytes of each tensor in it.
    claims: Vec<Range<u64>>,
}

impl DataFiles {
    /// Opens every file that one of the tensors names.
    pub fn open(tensors: &[Listed], open_beside: OpenBeside) -> Result<Self> {
        let mut locations = BTreeSet::new();
        let mut elements: u64 = 0;
        for part in tensors.iter().flat_map(|tensor| tensor.record.parts()) {
            if let Data::External(external) = &part.data {
                locations.insert(external.location.as_str());
                // A shape that overflows is refused later, with its tensor's name.
                elements = elements.saturating_add(element_count(&part.shape).unwrap_or(0));
            }
        }
        let locations = Vec::from_iter(locations);

        let mut name_by_location = BTreeMap::new();
        let mut by_name = BTreeMap::new();
        for (&location, store) in locations.iter().zip(open_beside(&locations)?) {
            let name = store.name().to_owned();
            name_by_location.insert(location.to_owned(), name.clone());
            let claims = Vec::new();
            by_name.insert(name, DataFile { store, claims });
        }
        Ok(Self {
            name_by_location,
            by_name,
            elements,
        })
    }

    /// One tensor's bytes. If no length is stated they have `size`, or else end with the file.
    pub fn claim(&mut self, external: &External, size: Option<u64>) -> Result<Bytes> {
        let name = &self.name_by_location[&external.location];
        let file = self.by_name.get_mut(name).expect("every file was opened");
        let rest = file.store.len().saturating_sub(external.offset);
        let length = external.length.or(size).unwrap_or(rest);
        let range = external.offset..external.offset.saturating_add(length);
        file.store.require(range.end)?;
        file.claims.push(range.clone());
        Ok(Bytes {
            store: file.store.clone(),
            range,
        })
    }

    /// Counts the files as read. One that holds more than these tensors is named, and is not taken
    /// for the model's own, so that `--whole` compares the rest of it too.
    pub fn record_in(self, contents: &mut Contents) -> Result<()> {
        self.check_reuse()?;
        let mut partly_read = Vec::new();
        for (name, mut file) in self.by_name {
            match file.unclaimed_bytes()? {
                0 => contents.own_files.push(name),
                bytes => partly_read.push(format!("{} of {name}", plural(bytes, "byte"))),
            }
            contents.stores.push(file.store);
        }
        if !partly_read.is_empty() {
            let places = some_of(&partly_read, MAX_FILES_NAMED);
            let note = format!("passed over, as no tensor of the model lies there: {places}");
            contents.notes.push(note);
        }
        Ok(())
    }

    fn check_reuse(&self) -> Result<()> {
        let mut stored: u64 = 0;
        let mut claimed: u64 = 0;
        for file in self.by_name.values() {
            stored = stored.saturating_add(file.store.len());
            for claim in &file.claims {
                claimed = claimed.saturating_add(claim.end - claim.start);
            }
        }
        let is_much = claimed > FREELY_CLAIMED_BYTES || self.elements > FREELY_REPEATED_ELEMENTS;
        if is_much && claimed / MAX_TIMES_CLAIMED > stored {
            return Err(Error::limit(format!(
                "its tensors are past the limit of {MAX_TIMES_CLAIMED} times its external data"
            )));
        }
        Ok(())
    }
}

impl DataFile {
    /// The bytes that are neither a tensor's nor the zeros that pad one.
    fn unclaimed_bytes(&mut self) -> Result<u64> {
        self.claims.sort_by_key(|claim| claim.start);
        let mut unclaimed = 0;
        let mut short_gaps = Vec::new();
        let mut covered_end = 0;
        for claim in &self.claims {
            let gap = claim.start.saturating_sub(covered_end);
            if gap >= alignment_of(claim.start) {
                unclaimed += gap;
            } else if gap > 0 {
                short_gaps.push(covered_end..claim.start);
            }
            covered_end = covered_end.max(claim.end);
        }
        let trailing = self.store.len() - covered_end;
        Ok(unclaimed + trailing + self.bytes_in_filled(&short_gaps)?)
    }

    /// The size of those of the `gaps` that hold anything but zeros.
    fn bytes_in_filled(&self, gaps: &[Range<u64>]) -> Result<u64> {
        for gap in gaps {
            self.store.announce(gap.clone());
        }
        let mut total = 0;
        for gap in gaps {
            let len = gap.end - gap.start;
            let bytes = self.store.read_header(gap.start, len)?;
            if bytes.iter().any(|&byte| byte != 0) {
                total += len;
            }
        }
        Ok(total)
    }
}

/// The largest boundary that a writer may have aligned `offset` to. Padding is shorter than that.
fn alignment_of(offset: u64) -> u64 {
    let exponent = offset.trailing_zeros().min(MAX_ALIGNMENT.ilog2());
    1 << exponent
}
