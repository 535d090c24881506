//! ONNX models. scripts/fixtures/onnx_models.py wrote those that libraries can write, and [`proto`]
//! builds the rest.

mod damaged;
mod encodings;
mod exports;
mod external;
mod folders;
mod graph;
mod manual;
mod proto;
mod quantized;
mod stored_forms;
mod tensors;
mod tied;

use crate::support::{TestDir, read_fixture};

fn fixtures() -> TestDir {
    TestDir::in_fixtures("onnx")
}

fn fixture(path: &str) -> Vec<u8> {
    read_fixture(&format!("onnx/{path}"))
}

/// The names that `stdiff inspect ARGS` lists.
#[track_caller]
fn names(dir: &TestDir, args: &str) -> Vec<String> {
    let listing = dir.json(&format!("inspect {args}"));
    let tensors = listing.list("tensors").iter();
    let names = tensors.map(|tensor| tensor["name"].as_str().unwrap().to_owned());
    names.collect()
}

/// A folder with these two models, as `a` and `b`.
fn with_models(before: &proto::Message, after: &proto::Message) -> TestDir {
    let dir = TestDir::new();
    dir.write("a", before);
    dir.write("b", after);
    dir
}
