//! Makes whole tensors of what the ranks hold: shards, and copies of the whole.
//!
//! Ranks are added in order. Where several hold the same elements, the first counts, and the others
//! become [`Replica`]s, for the pipeline to check against it.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::mem;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::catalog::{Dtype, TensorDescriptor, element_count};
use crate::checkpoint::format::tally::Tally;
use crate::checkpoint::{Content, Contents, Copies, Evidence, Replica, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::view::{self, BadCover, Block, Region, View};

/// The tensor that some shards are of.
pub(super) struct Whole<'a> {
    pub name: &'a str,
    pub dtype: &'a Dtype,
    pub shape: &'a [u64],
}

/// A part of a tensor, in one rank's file.
pub(super) struct Shard {
    pub file: Arc<str>,
    pub region: Region,
    /// `None` if they cannot be decoded.
    pub values: Option<View>,
}

/// The names of the tensors in one rank's file.
pub(super) struct Holding<'a> {
    pub file: &'a str,
    pub names: HashSet<&'a str>,
}

#[derive(Default)]
pub(super) struct Assembly {
    /// In the order in which they were first met.
    tensors: Vec<Collected>,
    index_by_name: HashMap<String, usize>,
    /// All that needs no assembling.
    pub contents: Contents,
    tally: Tally,
}

/// A tensor, and its shards so far.
struct Collected {
    /// If it is sharded, this has no values yet.
    tensor: Tensor,
    /// `None` if the ranks hold it whole.
    shards: Option<Vec<Shard>>,
}

impl Assembly {
    /// Adds what one rank's file holds in full: tensors, and plain values.
    pub fn add_copies(&mut self, mut contents: Contents, file: &Arc<str>) -> Result<()> {
        check_unique(contents.tensors.iter().map(Tensor::name))
            .map_err(|error| error.in_file(file))?;
        for tensor in mem::take(&mut contents.tensors) {
            self.add_copy(tensor, file)?;
        }
        for (key, value) in &contents.metadata {
            if self.contents.metadata.get(key) != Some(value) {
                self.tally.count_metadata(key, value)?;
            }
        }
        self.contents.absorb(contents, "");
        Ok(())
    }

    fn add_copy(&mut self, tensor: Tensor, file: &Arc<str>) -> Result<()> {
        let Some(&index) = self.index_by_name.get(tensor.name()) else {
            return self.push(tensor, None);
        };
        let first = &mut self.tensors[index];
        if first.shards.is_some() {
            return Err(disagreement(tensor.name(), file));
        }
        let first = &mut first.tensor;
        let Some(evidence) = evidence(first, &tensor) else {
            first.content = undecoded();
            return Ok(());
        };
        self.contents.replicas.push(Replica {
            tensor: first.descriptor.shared_name(),
            file: file.clone(),
            evidence,
        });
        Ok(())
    }

    /// Adds some shards of a tensor. `file` is where its dtype and its shape are stated.
    pub fn add_shards(&mut self, whole: &Whole, shards: Vec<Shard>, file: &str) -> Result<()> {
        let of_tensor = |error: Error| error.of_tensor(whole.name).in_file(file);
        for shard in &shards {
            check_within(&shard.region, whole.shape).map_err(of_tensor)?;
        }
        let Some(&index) = self.index_by_name.get(whole.name) else {
            let tensor = Tensor::new(whole.descriptor().map_err(of_tensor)?, undecoded());
            return self.push(tensor, Some(shards));
        };
        let Collected {
            tensor,
            shards: earlier,
        } = &mut self.tensors[index];
        match earlier {
            Some(earlier) if tensor.dtype() == whole.dtype && tensor.shape() == whole.shape => {
                earlier.extend(shards);
                Ok(())
            }
            _ => Err(disagreement(whole.name, file)),
        }
    }

    /// Where every rank saves every name: notes, for each name, the first file that lacks it.
    pub fn add_absences(&mut self, ranks: &[Holding]) {
        let names = BTreeSet::from_iter(ranks.iter().flat_map(|rank| &rank.names));
        for &name in names {
            if let Some(lacking) = ranks.iter().find(|rank| !rank.names.contains(name)) {
                self.contents.replicas.push(Replica {
                    tensor: name.into(),
                    file: lacking.file.into(),
                    evidence: Evidence::Headers,
                });
            }
        }
    }

    /// Fails unless the shards of each tensor cover it exactly.
    pub fn finish(self) -> Result<Contents> {
        let mut contents = self.contents;
        for Collected { mut tensor, shards } in self.tensors {
            if let Some(shards) = shards {
                tensor.content = join(&tensor.descriptor, shards, &mut contents.replicas)
                    .map_err(|error| error.of_tensor(tensor.name()))?;
            }
            contents.tensors.push(tensor);
        }
        Ok(contents)
    }

    fn push(&mut self, tensor: Tensor, shards: Option<Vec<Shard>>) -> Result<()> {
        self.tally.count_tensor(&tensor)?;
        self.index_by_name
            .insert(tensor.name().to_owned(), self.tensors.len());
        self.tensors.push(Collected { tensor, shards });
        Ok(())
    }
}

impl Whole<'_> {
    pub fn descriptor(&self) -> Result<TensorDescriptor> {
        let element_bytes = match self.dtype {
            Dtype::Encoded(_) => 0,
            plain => plain.size() as u64,
        };
        let bytes = element_count(self.shape)?.saturating_mul(element_bytes);
        TensorDescriptor::computed(self.name, self.dtype.clone(), self.shape, bytes)
    }
}

/// Two tensors of one name in one file are no replicas.
pub(super) fn check_unique<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::default();
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(Error::invalid("two tensors have this name").of_tensor(name)),
        None => Ok(()),
    }
}

/// The region of a shard of this shape, whose first element is at `offsets`.
pub(super) fn region_at(offsets: &[u64], shape: &[u64]) -> Result<Region> {
    if offsets.len() != shape.len() {
        let cause = format!("a shard of shape {shape:?} has the offsets {offsets:?}");
        return Err(Error::invalid(cause));
    }
    let range = |(&offset, &len): (&u64, &u64)| offset..offset.saturating_add(len);
    Ok(offsets.iter().zip(shape).map(range).collect())
}

/// The values of a shard that is stored as a tensor. Shards of a packed dtype are counted in bytes by
/// torch, and in values by us, so they are not placed.
pub(super) fn values_of(local: &Tensor) -> Option<View> {
    let values = local.values()?;
    (values.dtype() == local.dtype()).then(|| values.clone())
}

/// What tells whether two copies of a whole tensor differ. `None` if nothing can.
fn evidence(first: &Tensor, other: &Tensor) -> Option<Evidence> {
    if first.dtype() != other.dtype() || first.shape() != other.shape() {
        return Some(Evidence::Headers);
    }
    let copies = match (&first.content, &other.content) {
        (Content::Values(values), Content::Values(other)) => {
            Copies::new(values.clone(), other.clone(), first.descriptor.elements())
        }
        (Content::Bytes(bytes), Content::Bytes(other)) => {
            Copies::new(bytes.clone(), other.clone(), first.descriptor.bytes())
        }
        _ => return None,
    };
    Some(Evidence::Values(copies))
}

fn join(
    whole: &TensorDescriptor,
    shards: Vec<Shard>,
    replicas: &mut Vec<Replica>,
) -> Result<Content> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut index_by_region = HashMap::<Region, usize>::default();
    for shard in shards {
        let Some(values) = shard.values else {
            return Ok(undecoded());
        };
        let region = shard.region;
        if region.iter().any(|range| range.is_empty()) {
            continue;
        }
        match index_by_region.entry(region.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(blocks.len());
                blocks.push(Block { region, values });
            }
            Entry::Occupied(entry) => replicas.push(Replica {
                tensor: whole.shared_name(),
                file: shard.file,
                evidence: Evidence::Values(Copies::new(
                    blocks[*entry.get()].values.clone(),
                    values,
                    view::shape_of(&region).iter().product(),
                )),
            }),
        }
    }
    if matches!(whole.dtype(), Dtype::Encoded(_)) {
        return Ok(undecoded());
    }
    match view::assembled(whole.shape(), blocks, whole.dtype()) {
        Ok(values) => Ok(Content::Values(values)),
        Err(fault) => Err(bad_cover(&fault)),
    }
}

fn bad_cover(fault: &BadCover) -> Error {
    match fault {
        BadCover::Hole(index) => Error::new(
            ErrorKind::Invalid,
            format!("its shards leave a hole: none has the element at {index:?}"),
            "a rank's file is missing, or the save did not finish; copy or save it again",
        ),
        BadCover::Overlap(index) => Error::new(
            ErrorKind::Invalid,
            format!("its shards overlap: two have the element at {index:?}"),
            "the folder may hold files of two saves; save to an empty one",
        ),
        BadCover::TooIrregular => {
            Error::limit("its shards are past the limit of 64 cuts each, to bring them into a grid")
        }
    }
}

/// An empty shard may lie anywhere.
fn check_within(region: &Region, shape: &[u64]) -> Result<()> {
    let is_empty = region.iter().any(|range| range.is_empty());
    let fits = region
        .iter()
        .zip(shape)
        .all(|(range, &len)| range.end <= len);
    if region.len() != shape.len() || !(fits || is_empty) {
        let cause = format!("its shard {region:?} is outside its shape {shape:?}");
        return Err(Error::invalid(cause));
    }
    Ok(())
}

fn undecoded() -> Content {
    Content::Unknown("it is spread over ranks, in a form that stdiff cannot decode".into())
}

fn disagreement(name: &str, file: &str) -> Error {
    let error = Error::new(
        ErrorKind::Invalid,
        "the save has this name twice, in two dtypes or shapes, or both whole and in shards",
        "the folder may hold files of two saves; save to an empty one",
    );
    error.of_tensor(name).in_file(file)
}
