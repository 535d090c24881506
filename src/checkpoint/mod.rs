//! An opened checkpoint: its catalog, its metadata and a way to its values.

mod contents;
mod format;
mod quantized;
mod resolve;

pub(crate) use contents::{Content, Contents, Tensor};
use resolve::Dir;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::catalog::{self, Catalog};
use crate::error::Result;
use crate::store::{self, HubOptions, Memory, Place, Store};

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
    /// How `hf://` sources are reached; see [`HubOptions::from_env`].
    pub hub: HubOptions,
}

/// A model checkpoint. Opening one reads headers alone; values are read when they are compared.
pub struct Checkpoint {
    source: String,
    /// Built when it is first asked for; a comparison does not need this second list.
    catalog: OnceLock<Catalog>,
    pub(crate) revision: Option<String>,
    pub(crate) raw: bool,
    /// Its tensors are in the catalog's order.
    pub(crate) contents: Contents,
}

impl Checkpoint {
    /// Opens a file, a shard index, a model folder or a diffusers pipeline: by its path, as
    /// `hf://owner/name[@revision][/path]`, or by its URL.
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
        Self::read(&locate(source.as_ref(), options)?, options)
    }

    /// Opens a checkpoint, and a file that has to lie beside its weights.
    pub(crate) fn open_beside(
        source: &Path,
        options: &OpenOptions,
        file: &str,
    ) -> Result<(Self, Arc<dyn Store>)> {
        let place = locate(source, options)?;
        let beside = Dir {
            folder: place.folder.as_ref(),
            prefix: &place.prefix,
        }
        .require(file, "it has to lie beside the weights")?;
        Ok((Self::read(&place, options)?, beside))
    }

    fn read(place: &Place, options: &OpenOptions) -> Result<Self> {
        let decode = |contents: &mut Contents, dir: Dir| {
            if options.raw {
                Ok(())
            } else {
                quantized::decode(contents, Some(dir))
            }
        };
        let contents = resolve::read_place(place, options.variant.as_deref(), &decode)?;
        Self::new(
            place.label.clone(),
            place.revision.clone(),
            contents,
            options.raw,
        )
    }

    /// Opens one file's bytes. `name` stands for it in reports and errors.
    ///
    /// # Errors
    /// If the bytes are not a whole checkpoint in a known format.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let store: Arc<dyn Store> = Arc::new(Memory {
            name: name.to_owned(),
            bytes,
        });
        let mut contents = format::read_file(&store)?;
        quantized::decode(&mut contents, None).map_err(|error| error.in_file(name))?;
        Self::new(name.to_owned(), None, contents, false)
    }

    fn new(
        source: String,
        revision: Option<String>,
        mut contents: Contents,
        raw: bool,
    ) -> Result<Self> {
        format::check_whole(&contents, &source)?;
        contents
            .tensors
            .iter_mut()
            .enumerate()
            .for_each(|(position, tensor)| tensor.position = position);
        catalog::put_in_order(&mut contents.tensors, Tensor::name)
            .map_err(|error| error.in_file(&source))?;
        Ok(Self {
            source,
            catalog: OnceLock::new(),
            revision,
            raw,
            contents,
        })
    }

    /// The path or address that was opened, without any password or query.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Its tensors.
    pub fn catalog(&self) -> &Catalog {
        let descriptors = || {
            self.tensors()
                .iter()
                .map(|tensor| tensor.descriptor.clone())
                .collect()
        };
        self.catalog
            .get_or_init(|| Catalog::new(descriptors()).expect("the names were checked on opening"))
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
        self.contents
            .stores
            .iter()
            .try_for_each(|store| store.verify())
    }
}

fn locate(source: &Path, options: &OpenOptions) -> Result<Place> {
    store::locate(source, options.label.as_deref(), &options.hub)
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}
