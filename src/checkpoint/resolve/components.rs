//! A checkpoint in several folders that a manifest names, read as one.

use std::collections::BTreeMap;

use super::listing::Listing;
use super::{DecodeQuantized, layout, model, onnx, sidecars};
use crate::checkpoint::Contents;
use crate::error::{Error, ErrorKind, Result};

/// Pipelines have about ten. Each may cost dozens of requests to a server.
const MAX_COMPONENTS: usize = 256;

/// What a loader has to find in a component's folder, from the least to the most.
/// Weights that are there are read in any case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Needs {
    Nothing,
    /// One of these sidecars, the first of which is its usual config.
    OneOf(&'static [&'static str]),
    /// Its class is not one that we know, so it may need weights.
    Unknown,
    Weights,
}

/// The folders that a manifest names.
pub(super) struct Components {
    /// The manifest's file name.
    manifest: &'static str,
    /// By the way from the manifest's folder: empty, or ending in `/`.
    needs: BTreeMap<String, Needs>,
}

impl Components {
    pub fn new(manifest: &'static str) -> Self {
        Self {
            manifest,
            needs: BTreeMap::new(),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.needs.contains_key(path)
    }

    /// A folder that is added twice is read once, and has to meet the greater need.
    pub fn add(&mut self, path: &str, needs: Needs) -> Result<()> {
        let held = self.needs.entry(path.to_owned()).or_insert(needs);
        *held = needs.max(*held);
        if self.needs.len() > MAX_COMPONENTS {
            let cause = format!("it has more components than the limit of {MAX_COMPONENTS}");
            return Err(Error::limit(cause));
        }
        Ok(())
    }

    /// Reads them as one checkpoint, with names such as `unet/conv_in.weight`.
    ///
    /// A component that lacks `variant` is read in its plain form, but at least one has to have it.
    pub fn read(
        &self,
        root: &Listing,
        variant: Option<&str>,
        decode_quantized: DecodeQuantized,
    ) -> Result<Contents> {
        let mut whole = Contents::default();
        let mut found_as_asked = false;
        for (path, &needs) in &self.needs {
            let prefix = root.dir.path_of(path);
            let listing = Listing::of(root.dir.at(&prefix))?;
            let contents = if let Some(layout) = layout::find(&listing, variant)? {
                found_as_asked = true;
                model::read(&listing, layout, decode_quantized)?
            } else if let Some(variant) = variant
                && let Some(layout) = layout::find(&listing, None)?
            {
                whole.notes.push(note_on_plain_weights(path, variant));
                model::read(&listing, layout, decode_quantized)?
            } else if needs == Needs::Weights
                && let Some(export) = onnx::read_lone(&listing, variant, decode_quantized)?
            {
                found_as_asked = true;
                export
            } else {
                self.read_without_weights(&listing, needs, variant)?
            };
            whole.absorb(contents, path);
        }
        if !found_as_asked {
            return Err(layout::not_found(root, variant));
        }
        if !self.has("") {
            sidecars::add(root, &mut whole)?;
        }
        whole.is_folder = true;
        Ok(whole)
    }

    /// Missing weights are an error, as a missing shard is. Without a config all the weights can still
    /// be compared, though no loader takes the checkpoint.
    fn read_without_weights(
        &self,
        listing: &Listing,
        needs: Needs,
        variant: Option<&str>,
    ) -> Result<Contents> {
        if needs == Needs::Weights {
            return Err(self.missing_weights(listing, variant));
        }
        let mut contents = Contents::default();
        sidecars::add(listing, &mut contents)?;

        let folder = listing.dir.label("");
        let manifest = self.manifest;
        if needs == Needs::Unknown {
            contents.malformed.push(format!(
                "{folder}: no weights, though {manifest} names it, with a class that may need them"
            ));
        } else if let Needs::OneOf(files) = needs
            && !files
                .iter()
                .any(|&file| contents.sidecars.contains_key(file))
        {
            let config = files[0];
            let fault = format!("{folder}: its {config} is missing, though {manifest} names it");
            contents.malformed.push(fault);
        }
        Ok(contents)
    }

    fn missing_weights(&self, listing: &Listing, variant: Option<&str>) -> Error {
        if !listing.weight_files().is_empty() {
            return layout::not_found(listing, variant);
        }
        let mut cause = format!("its weights are missing, though {} names it", self.manifest);
        if listing.len().is_none() {
            cause += "; the folder cannot be listed, so they may be withheld, or named otherwise";
        }
        let advice = "fetch this component, or compare the others by their own folders";
        Error::new(ErrorKind::NotFound, cause, advice).in_file(listing.dir.label(""))
    }
}

fn note_on_plain_weights(path: &str, variant: &str) -> String {
    let name = path.strip_suffix('/').unwrap_or("the top folder");
    format!("{name} has no variant \"{variant}\"; its plain weights were read")
}
