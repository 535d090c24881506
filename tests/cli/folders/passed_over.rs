//! Weight files that are not compared are named.

use super::weights;
use crate::support::{Model, TestDir};

/// The file `a`, and the folder `m` with the same weights and these other files.
fn folder_with(files: &[impl AsRef<str>]) -> TestDir {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(1));
    dir.save_sharded("m", &Model::llama(1), 2);
    for file in files {
        dir.save(&format!("m/{}", file.as_ref()), &weights(1.0));
    }
    dir
}

#[track_caller]
fn assert_passed_over(dir: &TestDir, files: &str) {
    let report = dir.json("a m");

    assert_eq!(report.list("notes"), [format!("passed over in m: {files}")]);
}

#[test]
fn files_at_any_depth_are_named_nearest_first() {
    let dir = folder_with(&["a/b/c.pt", "onnx/model.onnx", "z.PTH", "notes.txt"]);

    assert_passed_over(&dir, "z.PTH, onnx/model.onnx, a/b/c.pt");
}

#[test]
fn a_long_list_is_whole_in_json() {
    let files: Vec<String> = (0..40).map(|rank| format!("rng_{rank}.pth")).collect();

    assert_passed_over(&folder_with(&files), &files.join(", "));
}

#[test]
fn hidden_folders_are_left_alone() {
    let dir = folder_with(&[".git/lfs/x.bin", "ema/.cache/x.bin", "ema/x.bin"]);

    assert_passed_over(&dir, "ema/x.bin");
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_a_circle() {
    use std::os::unix::fs::symlink;

    let dir = folder_with(&["one/x.pt"]);
    dir.save("elsewhere/y.pt", &weights(1.0));
    symlink("../../elsewhere", dir.path("m/one/out")).unwrap();
    symlink("../m/one", dir.path("elsewhere/back")).unwrap();
    symlink(".", dir.path("m/here")).unwrap();
    symlink("..", dir.path("m/up")).unwrap();
    symlink("itself", dir.path("m/itself")).unwrap();

    assert_passed_over(&dir, "one/x.pt, one/out/y.pt");
}

#[cfg(feature = "remote")]
#[test]
fn a_folder_that_cannot_be_listed_says_so() {
    let dir = folder_with(&["optimizer.pt"]);
    let server = super::serve(&dir);

    let report = dir.json(&format!("a {}/m/", server.url));

    let note = format!(
        "not searched for other weight files: {}/m/ (it cannot be listed)",
        server.url
    );
    assert_eq!(report.list("notes")[0], note);
}
