//! A checkpoint of many ranks, each of whose files is read a little at a time.

use safetensors::Dtype;

use crate::support::bucket::{Cloud, FakeBucket};
use crate::support::{Model, Tensor, TestDir};

const RANKS: usize = 1024;
/// Together these make 128 MiB, which is more than stdiff keeps in memory.
const PIECES_PER_RANK: usize = 8;
const PIECE_ELEMENTS: usize = 2048;

#[test]
fn each_byte_is_fetched_about_once_over_a_few_connections() {
    let mut dir = TestDir::new();
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.page_len = 1000;
    let mut whole = Model::new();
    let mut values = vec![0.5; PIECE_ELEMENTS];
    for rank in 0..RANKS {
        let mut shard = Model::new();
        for piece in 0..PIECES_PER_RANK {
            // Tensors are read by name, so each takes its turn with those of all other ranks.
            let name = format!("{piece}.{rank:04}");
            values.fill((piece * RANKS + rank) as f64);
            let tensor = Tensor::new(Dtype::F64, &values);
            whole.insert(&name, tensor.clone());
            shard.insert(&name, tensor);
        }
        let key = format!("m/model-{:05}-of-{RANKS:05}.safetensors", rank + 1);
        bucket.put(&key, shard.to_bytes());
    }
    dir.save("a", &whole);
    let server = bucket.serve(&mut dir);

    dir.run("a s3://runs/m/ --threads 2").assert_success();

    let data_len = RANKS * PIECES_PER_RANK * PIECE_ELEMENTS * size_of::<f64>();
    let times = server.bytes_sent() as f64 / data_len as f64;
    let requests = server.requests().len();
    let connections = server.connections();
    // The heads were read for their headers, and are fetched again for their values.
    assert!(times < 1.6, "fetched {times} times");
    assert!(requests < 4 * RANKS, "{requests} requests");
    assert!(connections < 64, "{connections} connections");
}
