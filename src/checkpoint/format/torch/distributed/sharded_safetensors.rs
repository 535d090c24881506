//! What `HuggingFaceStorageWriter` saves before it consolidates: each rank's shards in a safetensors
//! file of its own, under the names of the whole tensors.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use super::assembly::{self, Assembly, Shard, Whole};
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, Result};
use crate::view::Region;

/// The key in a header's metadata that says where each shard belongs, as JSON text.
const SHARDING_KEY: &str = "DCP_SHARDING_INFO";

#[derive(Deserialize)]
struct Sharding {
    saved_offsets: Vec<u64>,
}

/// One file, and the region of each of its tensors.
struct ShardFile {
    file: Arc<str>,
    contents: Contents,
    regions: Vec<Region>,
}

/// Whether a safetensors file says that it holds shards.
pub(crate) fn is_sharded(contents: &Contents) -> bool {
    contents.metadata.contains_key(SHARDING_KEY)
}

/// `files` has the contents of each file, in the order of the ranks.
pub(crate) fn assemble(files: Vec<Contents>) -> Result<Contents> {
    let files: Result<Vec<ShardFile>> = files.into_iter().map(ShardFile::new).collect();
    let files = files?;
    let shapes = whole_shapes(&files);
    let mut assembly = Assembly::default();
    for ShardFile {
        file,
        mut contents,
        regions,
    } in files
    {
        for (local, region) in contents.tensors.drain(..).zip(regions) {
            let whole = Whole {
                name: local.name(),
                dtype: local.dtype(),
                shape: &shapes[local.name()],
            };
            let shard = Shard {
                file: file.clone(),
                region,
                values: assembly::values_of(&local),
            };
            assembly.add_shards(&whole, vec![shard], &file)?;
        }
        assembly.add_copies(contents, &file)?;
    }
    assembly.finish()
}

impl ShardFile {
    fn new(mut contents: Contents) -> Result<Self> {
        let file: Arc<str> = contents.stores[0].name().into();
        let regions = take_regions(&mut contents).map_err(|error| error.in_file(&file))?;
        Ok(Self {
            file,
            contents,
            regions,
        })
    }
}

/// Takes the sharding out of the metadata, since how a tensor was cut is no difference.
fn take_regions(contents: &mut Contents) -> Result<Vec<Region>> {
    let Some(text) = contents.metadata.remove(SHARDING_KEY) else {
        let cause = format!("it has no {SHARDING_KEY}, as the files beside it do");
        return Err(Error::invalid(cause));
    };
    let shardings: BTreeMap<String, Sharding> = serde_json::from_str(&text)
        .map_err(|error| Error::invalid(format!("bad {SHARDING_KEY}: {error}")))?;
    let region_of = |local: &Tensor| match shardings.get(local.name()) {
        Some(sharding) => assembly::region_at(&sharding.saved_offsets, local.shape()),
        None => Err(Error::invalid(format!("{SHARDING_KEY} does not list it"))),
    };
    assembly::check_unique(contents.tensors.iter().map(Tensor::name))?;
    let mut regions = Vec::new();
    for local in &contents.tensors {
        regions.push(region_of(local).map_err(|error| error.of_tensor(local.name()))?);
    }
    Ok(regions)
}

/// No file states a tensor's shape, so it is taken to end where its furthest shard does.
fn whole_shapes(files: &[ShardFile]) -> HashMap<String, Vec<u64>> {
    let mut shapes = HashMap::<String, Vec<u64>>::default();
    for file in files {
        for (local, region) in file.contents.tensors.iter().zip(&file.regions) {
            let shape = shapes.entry(local.name().to_owned());
            let shape = shape.or_insert_with(|| vec![0; region.len()]);
            for (len, range) in shape.iter_mut().zip(region) {
                *len = (*len).max(range.end);
            }
        }
    }
    shapes
}
