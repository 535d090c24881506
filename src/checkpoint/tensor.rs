//! One tensor of a checkpoint: its descriptor, and the way to its values.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::composite::Composite;
use super::digest::Digest;
use super::stored_parts::StoredParts;
use crate::catalog::{Dtype, Storage, TensorDescriptor};
use crate::error::Result;
use crate::store::Store;
use crate::view::{self, View};

/// A tensor that a reader or a transform is still working on.
#[derive(Clone)]
pub(crate) struct Tensor {
    pub descriptor: TensorDescriptor,
    pub content: Content,
    pub history: History,
}

/// A tensor of an opened checkpoint.
#[derive(Clone, Copy)]
pub(crate) struct TensorRef<'a> {
    pub descriptor: &'a TensorDescriptor,
    pub content: &'a Content,
    pub history: &'a History,
}

/// What can be done with a tensor's data.
#[derive(Clone)]
pub(crate) enum Content {
    Values(View),
    /// Bytes of a dtype that we cannot decode. They can still be equal to others.
    Bytes(View),
    Composite(Arc<Composite>),
    /// All that a fingerprint has of the values.
    Digest(Arc<Digest>),
    /// Data that we cannot interpret, and why.
    Unknown(Arc<str>),
}

/// Where a tensor was in its files, and what transforms have done to it since.
///
/// It dereferences to its [`Edits`]. Most tensors have none, so those take room only once they are written to.
#[derive(Clone, Default)]
pub(crate) struct History {
    /// Its place in the order of the files and of their data.
    pub position: usize,
    edits: Option<Box<Edits>>,
}

/// How a tensor differs from what its file has under its name.
#[derive(Clone)]
pub(crate) struct Edits {
    /// Set if it stands for several stored tensors.
    pub parts: Option<Arc<StoredParts>>,
    /// Set if its name is not the one in its file.
    pub renamed: Option<Renamed>,
    /// Its values before an adapter was merged into it.
    pub unmerged: Option<View>,
    /// Whether the adapter gave it another shape.
    pub is_resized: bool,
    /// Set where a comparison is of updates.
    pub update: Option<Update>,
    /// The stored names of the tensors that a map made it from. It then goes by the map's name alone.
    pub mapped_from: Option<Arc<[String]>>,
}

static NO_EDITS: Edits = Edits {
    parts: None,
    renamed: None,
    unmerged: None,
    is_resized: false,
    update: None,
    mapped_from: None,
};

/// What training did to a tensor.
#[derive(Clone)]
pub(crate) enum Update {
    /// Its values are an adapter's ΔW.
    Itself,
    /// Its values minus those of the base.
    Since(Arc<Base>),
    /// Nothing tells what it was trained from.
    Unknown,
}

pub(crate) struct Base {
    /// In the shape of the tensor.
    pub values: View,
    /// What an adapter adds to them, which subtracting them again would give only roughly.
    pub added: Option<View>,
}

/// The name that a tensor has in its file, and who gave it another.
#[derive(Clone)]
pub(crate) struct Renamed {
    pub from: Arc<str>,
    pub by: Renamer,
}

#[derive(Clone, Copy)]
pub(crate) enum Renamer {
    /// A rename in the policy.
    User,
    /// The mapping from a format's own naming, such as GGUF's.
    Format,
}

impl Content {
    pub fn values(&self) -> Option<&View> {
        match self {
            Self::Values(view) => Some(view),
            Self::Bytes(_) | Self::Unknown(_) | Self::Composite(_) | Self::Digest(_) => None,
        }
    }

    pub fn digest(&self) -> Option<&Digest> {
        match self {
            Self::Digest(digest) => Some(digest),
            _ => None,
        }
    }

    /// Whether it has values, or had them when a fingerprint was made.
    pub fn is_decoded(&self) -> bool {
        matches!(self, Self::Values(_) | Self::Digest(_))
    }

    /// What a digest becomes where a transform would have changed the values.
    pub fn untransformed_digest() -> Self {
        Self::Unknown("its values would have to be converted, and a fingerprint has none".into())
    }
}

impl Deref for History {
    type Target = Edits;

    fn deref(&self) -> &Edits {
        self.edits.as_deref().unwrap_or(&NO_EDITS)
    }
}

impl DerefMut for History {
    fn deref_mut(&mut self) -> &mut Edits {
        self.edits.get_or_insert_with(|| Box::new(NO_EDITS.clone()))
    }
}

impl History {
    /// Whether an adapter was merged into it.
    pub fn is_adapted(&self) -> bool {
        self.unmerged.is_some()
    }

    /// What a map made it from. Empty if no map made it.
    pub fn sources(&self) -> &[String] {
        self.mapped_from.as_deref().unwrap_or_default()
    }

    fn stored_name<'a>(&'a self, descriptor: &'a TensorDescriptor) -> &'a str {
        match &self.renamed {
            Some(renamed) => &renamed.from,
            None => descriptor.name(),
        }
    }
}

impl Tensor {
    pub fn new(descriptor: TensorDescriptor, content: Content) -> Self {
        Self {
            descriptor,
            content,
            history: History::default(),
        }
    }

    /// A weight that stands for `parts`, whose names start with `stem`.
    pub fn of_parts(
        descriptor: TensorDescriptor,
        content: Content,
        stem: &str,
        parts: &[&Self],
    ) -> Self {
        let mut weight = Self::new(descriptor, content);
        weight.history.parts = Some(Arc::new(StoredParts::new(weight.name(), stem, parts)));
        weight
    }

    /// A tensor that is one little-endian run of `store`.
    pub fn stored(
        name: &str,
        dtype: Dtype,
        shape: &[u64],
        storage: Storage,
        store: &Arc<dyn Store>,
    ) -> Result<Self> {
        Self::stored_with_shared_shape(name, dtype, shape.into(), storage, store)
    }

    /// As [`Self::stored`], for a reader that keeps one copy of each shape.
    pub fn stored_with_shared_shape(
        name: &str,
        dtype: Dtype,
        shape: Arc<[u64]>,
        storage: Storage,
        store: &Arc<dyn Store>,
    ) -> Result<Self> {
        let range = storage.offset..storage.offset.saturating_add(storage.length);
        let descriptor = TensorDescriptor::with_shared_shape(name, dtype, shape, storage)?;
        let content = match descriptor.dtype() {
            Dtype::Encoded(_) => Content::Bytes(view::stored(store.clone(), range, &Dtype::U8)),
            plain => Content::Values(view::stored(store.clone(), range, plain)),
        };
        Ok(Self::new(descriptor, content))
    }

    /// The name by which it is aligned.
    pub fn name(&self) -> &str {
        self.descriptor.name()
    }

    /// The name that it has in its file, which is the one that users see.
    pub fn stored_name(&self) -> &str {
        self.history.stored_name(&self.descriptor)
    }

    pub fn shape(&self) -> &[u64] {
        self.descriptor.shape()
    }

    pub fn dtype(&self) -> &Dtype {
        self.descriptor.dtype()
    }

    pub fn values(&self) -> Option<&View> {
        self.content.values()
    }

    /// Wraps its values in a view, and in the same way those that it had without an adapter, so
    /// that the two stay comparable. Data that cannot be decoded is left as it is.
    pub fn map_values(&mut self, wrap: impl Fn(View) -> View) {
        match &mut self.content {
            Content::Values(values) => *values = wrap(values.clone()),
            Content::Digest(_) => self.content = Content::untransformed_digest(),
            Content::Bytes(_) | Content::Composite(_) | Content::Unknown(_) => {}
        }
        if let Some(unmerged) = self.history.unmerged.clone() {
            self.history.unmerged = Some(wrap(unmerged));
        }
    }

    /// Gives it another name to be aligned by. It keeps its stored name.
    pub fn rename(&mut self, name: &str, by: Renamer) {
        let from = match self.history.renamed.take() {
            Some(earlier) => earlier.from,
            None => self.descriptor.shared_name(),
        };
        self.history.renamed = Some(Renamed { from, by });
        self.descriptor.set_name(name);
    }
}

impl<'a> TensorRef<'a> {
    /// The name that it has in its file, which is the one that users see.
    pub fn stored_name(self) -> &'a str {
        self.history.stored_name(self.descriptor)
    }

    pub fn shape(self) -> &'a [u64] {
        self.descriptor.shape()
    }

    pub fn dtype(self) -> &'a Dtype {
        self.descriptor.dtype()
    }

    pub fn elements(self) -> u64 {
        self.descriptor.elements()
    }

    pub fn values(self) -> Option<&'a View> {
        self.content.values()
    }

    pub fn to_tensor(self) -> Tensor {
        Tensor {
            descriptor: self.descriptor.clone(),
            content: self.content.clone(),
            history: self.history.clone(),
        }
    }
}
