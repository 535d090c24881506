//! `show` fetches the one tensor, once.

use crate::support::server::{Response, Server};
use crate::support::{Model, Tensor, TestDir};

#[test]
fn the_other_tensors_are_not_fetched() {
    const TENSOR_BYTES: usize = 4 << 20;
    let tensor = Tensor::floats(&vec![1.0; TENSOR_BYTES / size_of::<f32>()]);
    let mut model = Model::new();
    for name in ["a", "b", "c", "d"] {
        model.insert(name, tensor.clone());
    }
    let dir = TestDir::new();
    dir.save("m", &model);
    let file = model.to_bytes();
    let server = Server::start(move |request| Response::ranged(request, &file));

    dir.run(&format!("show m {}/m.safetensors c", server.url))
        .assert_success();

    let tensors = server.bytes_sent() as f64 / TENSOR_BYTES as f64;
    assert!((1.0..1.5).contains(&tensors), "fetched {tensors} tensors");
}
