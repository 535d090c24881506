//! Fingerprints: making them, storing them, and what they can judge.

mod commands;
mod gate;
mod making;
mod stored;

use crate::support::{Model, Tensor, TestDir};

/// The ways to compare `a` with `b` through their fingerprints.
const PAIRS: [&str; 3] = ["a.fp b", "a b.fp", "a.fp b.fp"];

/// A folder with the two models as `a` and `b`, and their fingerprints as `a.fp` and `b.fp`.
fn with_models(before: &Model, after: &Model) -> TestDir {
    let dir = TestDir::with_models(before, after);
    make_both(&dir);
    dir
}

/// The same for two models of one tensor named `w`.
fn with_tensors(before: &Tensor, after: &Tensor) -> TestDir {
    let dir = TestDir::with_tensors(before, after);
    make_both(&dir);
    dir
}

fn make_both(dir: &TestDir) {
    dir.run("fingerprint a -o a.fp").assert_success();
    dir.run("fingerprint b -o b.fp").assert_success();
}

/// Large enough to be sketched.
fn weight() -> Tensor {
    Tensor::random(1, &[64, 128])
}

/// Copies a fixture into the folder.
fn copy_in(dir: &TestDir, fixture: &str, path: &str) {
    dir.write(path, crate::support::read_fixture(fixture));
}
