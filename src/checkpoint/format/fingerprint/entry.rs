//! From a tensor to its entry in a fingerprint, and back.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytemuck::cast_slice;

use super::document::{Entry, Nonfinite};
use super::{damaged, from_hex, to_hex};
use crate::catalog::{TensorDescriptor, element_count};
use crate::checkpoint::stored_parts::StoredParts;
use crate::checkpoint::{Content, Digest, DigestStats, Tensor, TensorRef};
use crate::error::Result;
use crate::kernel::{Hashes, sketch_len};

impl Entry {
    /// `tensor` has a digest for its content, unless it could not be decoded.
    pub fn of(tensor: TensorRef) -> Self {
        let is_encoded = tensor.dtype().bits().is_none();
        let name = tensor.descriptor.name();
        let mut entry = Self {
            name: name.to_owned(),
            dtype: tensor.dtype().clone(),
            shape: tensor.shape().to_vec(),
            bytes: is_encoded.then(|| tensor.descriptor.bytes()),
            parts: tensor.history.parts.as_ref().map(|parts| parts.keep(name)),
            undecoded: None,
            hash: None,
            stats: None,
            nonfinite: None,
            sketch: None,
        };
        match tensor.content {
            Content::Digest(digest) => entry.set_digest(digest),
            Content::Unknown(reason) => entry.undecoded = Some(reason.to_string()),
            Content::Composite(weight) => entry.undecoded = Some(weight.reason.to_string()),
            Content::Bytes(_) | Content::Values(_) => {
                entry.undecoded = Some(format!("stdiff cannot decode {}", tensor.dtype()));
            }
        }
        entry
    }

    fn set_digest(&mut self, digest: &Digest) {
        self.hash = Some(to_hex(digest.hashes.values));
        self.stats = Some(digest.stats.clone());
        self.nonfinite = digest.first_nonfinite.map(|first| Nonfinite {
            first,
            hash: to_hex(digest.hashes.nonfinite),
        });
        if let Some(sketch) = &digest.sketch {
            self.sketch = Some(BASE64_STANDARD.encode(cast_slice::<f32, u8>(sketch)));
        }
    }

    /// The checksum is no signature, so all that later code relies on is checked here.
    pub fn to_tensor(&self) -> Result<Tensor> {
        let count = element_count(&self.shape)?;
        let bytes = match self.dtype.bits() {
            Some(bits) => count * u64::from(bits) / u64::from(u8::BITS),
            None => self.bytes.unwrap_or(0),
        };
        let dtype = self.dtype.clone();
        let descriptor = TensorDescriptor::computed(&self.name, dtype, &self.shape, bytes)?;
        let content = match (&self.undecoded, &self.hash, &self.stats) {
            (Some(reason), None, None) => Content::Unknown(reason.as_str().into()),
            (None, Some(hash), Some(stats)) => {
                Content::Digest(Arc::new(self.digest(hash, stats, count)?))
            }
            _ => return Err(damaged("it needs either hash and stats, or undecoded")),
        };
        let mut tensor = Tensor::new(descriptor, content);
        if let Some(kept) = &self.parts {
            let parts = StoredParts::recalled(&self.name, kept);
            tensor.history.parts = Some(Arc::new(parts));
        }
        Ok(tensor)
    }

    fn digest(&self, hash: &str, stats: &DigestStats, count: u64) -> Result<Digest> {
        let first_nonfinite = self.nonfinite.as_ref().map(|nonfinite| nonfinite.first);
        let nonfinite_count = stats.nan.saturating_add(stats.inf);
        let counts_fit = nonfinite_count.saturating_add(stats.zeros) <= count
            && first_nonfinite.is_some() == (nonfinite_count > 0)
            && first_nonfinite.is_none_or(|first| first < count);
        if !counts_fit || stats.l2.is_some_and(|norm| norm < 0.0) {
            return Err(damaged("its statistics cannot be those of its shape"));
        }
        let mut hashes = Hashes {
            values: from_hex(hash)?,
            nonfinite: 0,
        };
        if let Some(nonfinite) = &self.nonfinite {
            hashes.nonfinite = from_hex(&nonfinite.hash)?;
        }
        let sketch = match &self.sketch {
            Some(text) => Some(decode_sketch(text, sketch_len(&self.dtype, count))?),
            None => None,
        };
        Ok(Digest {
            hashes,
            stats: stats.clone(),
            first_nonfinite,
            sketch,
        })
    }
}

fn decode_sketch(text: &str, len: usize) -> Result<Vec<f32>> {
    let misfit = || damaged(format!("its sketch is not {len} finite floats in Base64"));
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| misfit())?;
    let (words, rest) = bytes.as_chunks();
    let sketch: Vec<f32> = words.iter().copied().map(f32::from_le_bytes).collect();
    if sketch.len() != len || !rest.is_empty() || !sketch.iter().all(|sum| sum.is_finite()) {
        return Err(misfit());
    }
    Ok(sketch)
}
