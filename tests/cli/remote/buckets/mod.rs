//! Checkpoints in S3, Google Cloud Storage and Azure, from fakes on loopback.

mod credentials;
mod folders;
mod listings;
mod many_objects;
mod refusals;
mod replies;
mod rights;
mod versions;

use crate::support::bucket::{Cloud, FakeBucket};
use crate::support::{Model, TestDir};

const SHARD: &str = "m/model-00002-of-00003.safetensors";
const INDEX: &str = "m/model.safetensors.index.json";

/// A folder with a sharded model in `m`, and a bucket with the same. Its listing takes three pages.
fn mirrored(cloud: Cloud) -> (TestDir, FakeBucket) {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(2), 3);
    dir.write("m/config.json", r#"{"hidden_size": 8}"#);
    let mut bucket = FakeBucket::new(cloud);
    bucket.upload(&dir, "m");
    (dir, bucket)
}
