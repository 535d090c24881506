//! An opened checkpoint: its catalog, its metadata and a way to its values.
//!
//! Opening takes three steps. `resolve` finds the files that a path stands for, `format` reads
//! each file's header, and `quantized` joins quantized weights with their scales.

mod builder;
mod composite;
mod contents;
mod digest;
mod format;
mod metadata_types;
mod quantized;
mod replica;
mod resolve;
mod stored_parts;
mod tensor;
mod vocabulary;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use builder::{ByteSource, CheckpointBuilder, Element, Layout};
use composite::Composite;
use contents::Contents;
pub(crate) use digest::{Digest, DigestStats};
pub(crate) use format::{ONNX_GRAPH_KEY, fingerprint};
use metadata_types::MetadataTypes;
pub(crate) use replica::{Copies, Evidence, Replica};
use resolve::{Dir, Root};
pub(crate) use resolve::{Inventory, is_readable};
pub(crate) use tensor::{Base, Content, History, Renamer, Tensor, TensorRef, Update};

use crate::catalog::{Catalog, TensorId};
use crate::error::{Error, ErrorKind, Result};
use crate::names::sort_by_name;
use crate::store::{self, BucketOptions, HubOptions, Memory, Place, Store};
use crate::view::View;

/// How a path is read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// In a folder, read the weights of this variant, such as `fp16`.
    pub variant: Option<String>,
    /// Take tensors as stored: no decoding of quantized groups, no GGUF name or row mapping, no
    /// names for an ONNX export's anonymous weights.
    pub raw: bool,
    /// What to call a local file in reports and errors, where its path is a temporary one.
    pub label: Option<String>,
    /// Where to look for a quantization config, for a file that was copied out of its folder.
    pub config_folder: Option<PathBuf>,
    /// How `hf://` sources are reached; see [`HubOptions::from_env`].
    pub hub: HubOptions,
    /// How `s3://`, `gs://` and `az://` sources are reached; see [`BucketOptions::from_env`].
    pub buckets: BucketOptions,
}

/// A model checkpoint. Opening one reads headers alone; values are read when they are compared.
///
/// A clone is cheap: it shares the open files and the catalog.
#[derive(Clone)]
pub struct Checkpoint {
    catalog: Arc<Catalog>,
    /// What the catalog does not say of each tensor, in the catalog's order.
    data: Arc<Vec<TensorData>>,
    origin: Arc<Origin>,
}

struct TensorData {
    content: Content,
    history: History,
}

/// Where a checkpoint was read from, and what its files hold besides tensors.
pub(crate) struct Origin {
    /// The path or address, without any password or query.
    pub source: String,
    /// The commit that a Hub repository was read at.
    pub revision: Option<String>,
    /// Whether it was opened with [`OpenOptions::raw`].
    pub raw: bool,
    pub is_gguf: bool,
    pub is_onnx: bool,
    pub is_folder: bool,
    pub is_fingerprint: bool,
    /// The keys and values in its headers.
    pub metadata: BTreeMap<String, String>,
    pub metadata_types: MetadataTypes,
    /// See [`Contents::as_exported`].
    pub as_exported: BTreeMap<String, Tensor>,
    /// The configs, tokenizers and chat templates of its folders, by path. They are yet to be read.
    pub sidecars: BTreeMap<String, Arc<dyn Store>>,
    /// What a fingerprint keeps of the sidecars that it does not hold whole.
    pub sidecar_summaries: BTreeMap<String, String>,
    /// Why loaders would reject it, or disagree on it.
    pub malformed: Vec<String>,
    /// The copies that other ranks hold of its tensors. They are yet to be read.
    pub replicas: Vec<Replica>,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
    /// Those of the notes that are on weight files that were not read.
    pub passed_over: Vec<String>,
    /// `None` unless it was opened as a folder.
    pub root: Option<Root>,
    /// `None` if it was made from bytes.
    place: Option<Place>,
    /// Every file that was read.
    stores: Vec<Arc<dyn Store>>,
}

impl Checkpoint {
    /// Opens a file, a shard index, a model folder, a diffusers pipeline, a distributed trainer's
    /// folder or a fingerprint: by its path, as `hf://owner/name[@revision][/path]`, by its URL, or in
    /// a bucket.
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
        let place = options.locate(source.as_ref())?;
        Self::read(&place, options)
    }

    /// Opens one file's bytes. `name` stands for it in reports and errors.
    ///
    /// # Errors
    /// If the bytes are not a whole checkpoint in a known format. An ONNX model with external data is not.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let store: Arc<dyn Store> = Arc::new(Memory {
            name: name.to_owned(),
            bytes,
        });
        let mut contents = format::read_file_or_fingerprint(&store, &format::nothing_beside)?;
        decode(&mut contents, None).map_err(|error| error.in_file(name))?;
        Self::new(contents, name, None, &OpenOptions::default())
    }

    /// One file by itself, with its tensors as they are stored.
    pub(crate) fn from_store(store: &Arc<dyn Store>) -> Result<Self> {
        let options = OpenOptions {
            raw: true,
            ..OpenOptions::default()
        };
        let contents = format::read_file(store, &format::nothing_beside)?;
        Self::new(contents, store.name(), None, &options)
    }

    /// The path or address that was opened, without any password or query.
    pub fn source(&self) -> &str {
        &self.origin.source
    }

    /// Its tensors.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The keys and values in its headers.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.origin.metadata
    }

    /// Whether it is a [`Fingerprint`](crate::Fingerprint), and so has no values.
    pub fn is_fingerprint(&self) -> bool {
        self.origin.is_fingerprint
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn tensor(&self, id: TensorId) -> TensorRef<'_> {
        let data = &self.data[id.index()];
        TensorRef {
            descriptor: &self.catalog[id],
            content: &data.content,
            history: &data.history,
        }
    }

    /// How `tensor` stands to this checkpoint as its base, which takes real floats under its stored
    /// name and in its shape. `added` is what an adapter added to those.
    pub(crate) fn update_of(&self, tensor: &Tensor, added: Option<View>) -> Update {
        if let Some(id) = self.catalog.find(tensor.stored_name())
            && let namesake = self.tensor(id)
            && namesake.shape() == tensor.shape()
            && namesake.dtype().can_be_rounded()
            && let Some(values) = namesake.values().cloned()
        {
            return Update::Since(Arc::new(Base { values, added }));
        }
        Update::Unknown
    }

    /// Every tensor, in the catalog's order.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = TensorRef<'_>> {
        self.catalog.ids().map(|id| self.tensor(id))
    }

    /// A copy of its tensors for a transform to edit. No values are copied.
    pub(crate) fn to_tensors(&self) -> Vec<Tensor> {
        self.tensors().map(TensorRef::to_tensor).collect()
    }

    /// The same checkpoint with these tensors in place of its own.
    pub(crate) fn with_tensors(&self, tensors: Vec<Tensor>) -> Result<Self> {
        Self::from_tensors(tensors, self.origin.clone())
    }

    /// Fails if any of its files has changed since it was opened.
    pub(crate) fn verify(&self) -> Result<()> {
        for store in &self.origin.stores {
            store.verify()?;
        }
        Ok(())
    }

    pub(crate) fn read(place: &Place, options: &OpenOptions) -> Result<Self> {
        let config_place = match &options.config_folder {
            Some(folder) => Some(options.locate(folder)?),
            None => None,
        };
        let decode_quantized = |contents: &mut Contents, dir: Dir| {
            if options.raw {
                return Ok(());
            }
            let dir = config_place.as_ref().map_or(dir, Dir::of);
            decode(contents, Some(dir))
        };
        let variant = options.variant.as_deref();
        let mut contents = resolve::read_place(place, variant, &decode_quantized)?;
        contents.notes.extend_from_slice(&contents.passed_over);
        contents.notes.extend(place.folder.caveat());
        Self::new(contents, &place.label, Some(place), options)
    }

    fn new(
        mut contents: Contents,
        source: &str,
        place: Option<&Place>,
        options: &OpenOptions,
    ) -> Result<Self> {
        format::check_gguf_parts(&contents, source)?;
        if !options.raw && !contents.is_fingerprint {
            format::apply_gguf_scales(&mut contents)?;
        }
        let mut tensors = contents.tensors;
        for (position, tensor) in tensors.iter_mut().enumerate() {
            tensor.history.position = position;
        }
        let root = match place {
            Some(place) if contents.is_folder && !contents.is_fingerprint => {
                Some(Root::new(place, &contents.own_files))
            }
            _ => None,
        };
        let origin = Origin {
            source: source.to_owned(),
            revision: place.and_then(|place| place.revision.clone()),
            raw: options.raw,
            is_gguf: contents.gguf.is_some(),
            is_onnx: !contents.onnx.is_empty(),
            is_folder: contents.is_folder,
            is_fingerprint: contents.is_fingerprint,
            metadata: contents.metadata,
            metadata_types: contents.metadata_types,
            as_exported: contents.as_exported,
            sidecars: contents.sidecars,
            sidecar_summaries: contents.sidecar_summaries,
            malformed: contents.malformed,
            replicas: contents.replicas,
            notes: contents.notes,
            passed_over: contents.passed_over,
            root,
            place: place.cloned(),
            stores: contents.stores,
        };
        Self::from_tensors(tensors, Arc::new(origin))
    }

    fn from_tensors(mut tensors: Vec<Tensor>, origin: Arc<Origin>) -> Result<Self> {
        // Sorted here, so that the catalog keeps this order and `data` has it too.
        sort_by_name(&mut tensors, Tensor::name);
        let mut data = Vec::with_capacity(tensors.len());
        let split_off_data = |tensor: Tensor| {
            data.push(TensorData {
                content: tensor.content,
                history: tensor.history,
            });
            tensor.descriptor
        };
        // Collected, the descriptors take over the memory of the tensors.
        let mut descriptors: Vec<_> = tensors.into_iter().map(split_off_data).collect();
        descriptors.shrink_to_fit();
        let catalog = Catalog::new(descriptors).map_err(|error| error.in_file(&origin.source))?;
        Ok(Self {
            catalog: Arc::new(catalog),
            data: Arc::new(data),
            origin,
        })
    }
}

/// Turns stored tensors into the weights that they stand for. `dir` is where a config may lie.
fn decode(contents: &mut Contents, dir: Option<Dir>) -> Result<()> {
    if contents.onnx.is_empty() {
        return quantized::decode(contents, dir);
    }
    // Its graph says what its tensors are. A config beside it is that of the model it was made from.
    format::restore_onnx_weights(contents)
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("source", &self.source())
            .finish_non_exhaustive()
    }
}

impl OpenOptions {
    /// The default, with the environment's variables for the Hub and for buckets.
    pub fn from_env() -> Self {
        Self {
            hub: HubOptions::from_env(),
            buckets: BucketOptions::from_env(),
            ..Self::default()
        }
    }

    /// The file or folder that a path or an address names.
    pub(crate) fn locate(&self, source: &Path) -> Result<Place> {
        store::locate(
            source,
            self.label.as_deref(),
            &self.hub,
            &self.buckets,
            resolve::is_file_name,
        )
    }
}

impl Origin {
    /// A file that has to lie beside the weights.
    pub fn file_beside(&self, file: &str) -> Result<Arc<dyn Store>> {
        let Some(place) = &self.place else {
            let cause = format!("it needs {file}, and was not read from a folder");
            return Err(Error::new(
                ErrorKind::NotFound,
                cause,
                "open it by its path",
            ));
        };
        Dir::of(place).require(file, "it has to lie beside the weights")
    }

    /// A config or a tokenizer file of the component that `tensor` is in, if there is one.
    pub fn sidecar(&self, tensor: &str, file: &str) -> Result<Option<Arc<dyn Store>>> {
        if self.is_folder {
            let component = tensor.rfind('/').map_or("", |slash| &tensor[..=slash]);
            return Ok(self.sidecars.get(&format!("{component}{file}")).cloned());
        }
        match &self.place {
            Some(place) => Dir::of(place).open(file),
            None => Ok(None),
        }
    }

    /// The files that were read, and the configs that may have a say in its values.
    pub fn files(&self) -> impl Iterator<Item = &Arc<dyn Store>> {
        self.stores.iter().chain(self.sidecars.values())
    }

    /// How many small reads of its files are worth making at once.
    pub fn concurrency(&self) -> usize {
        let place = self.place.as_ref();
        place.map_or(1, |place| place.folder.concurrency())
    }
}
