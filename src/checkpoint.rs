//! An opened checkpoint: its catalog, its metadata and a way to its values.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::catalog::{Catalog, natural};
use crate::error::Result;
use crate::format::{self, Contents, Tensor};
use crate::store::{self, Memory, Store};

/// How a path is read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// In a folder, read the weights of this variant, such as `fp16`.
    pub variant: Option<String>,
    /// Take tensors as stored: no decoding of quantized groups, no GGUF name or row mapping.
    pub raw: bool,
    /// What to call a local file in reports and errors, where its path is a temporary one.
    pub label: Option<String>,
}

/// A model checkpoint. Opening one reads headers alone; values are read when they are compared.
pub struct Checkpoint {
    source: String,
    catalog: Catalog,
    pub(crate) revision: Option<String>,
    /// Its tensors are in the catalog's order.
    pub(crate) contents: Contents,
}

impl Checkpoint {
    /// Opens a file, a shard index, a model folder or a diffusers pipeline.
    ///
    /// # Errors
    /// If the path is missing, ambiguous or damaged. The error names the file and the cause.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(source, &OpenOptions::default())
    }

    /// As [`Self::open`], with options.
    ///
    /// # Errors
    /// As [`Self::open`].
    pub fn open_with(source: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        let place = store::locate_local(source.as_ref(), options.label.as_deref())?;
        let contents = format::read_place(&place, options.variant.as_deref(), &|_, _| Ok(()))?;
        Self::new(place.label, place.revision, contents)
    }

    /// Opens one file's bytes. `name` stands for it in reports and errors.
    ///
    /// # Errors
    /// If the bytes are not a whole checkpoint in a known format.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let store: Arc<dyn Store> = Arc::new(Memory { name: name.to_owned(), bytes });
        Self::new(name.to_owned(), None, format::read_file(&store)?)
    }

    fn new(source: String, revision: Option<String>, mut contents: Contents) -> Result<Self> {
        contents.tensors.iter_mut().enumerate().for_each(|(position, tensor)| tensor.position = position);
        contents.tensors.sort_by(|a, b| natural(a.name(), b.name()));
        let descriptors = contents.tensors.iter().map(|tensor| tensor.descriptor.clone()).collect();
        let catalog = Catalog::new(descriptors).map_err(|error| error.in_file(&source))?;
        Ok(Self { source, catalog, revision, contents })
    }

    /// The path or address that was opened, without any password or query.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Its tensors.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The keys and values in its headers.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.contents.metadata
    }

    pub(crate) fn tensors(&self) -> &[Tensor] {
        &self.contents.tensors
    }

    /// Fails if any of its files has changed since it was opened.
    pub(crate) fn verify(&self) -> Result<()> {
        self.contents.stores.iter().try_for_each(|store| store.verify())
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("source", &self.source).finish_non_exhaustive()
    }
}
