//! Offline, a snapshot may hold only some of its commit's files.

use serde_json::json;

use crate::support::hub::COMMIT;
use crate::support::{Model, TestDir};

const REPOSITORY: &str = "hf/hub/models--o--m";

/// The file `a`, and a snapshot of `o/m` that holds a copy of it as `file`.
fn cache_with(file: &str) -> TestDir {
    let mut dir = TestDir::new();
    dir.set_env("HF_HUB_OFFLINE", "1");
    dir.save("a", &Model::llama(1));
    dir.write(&format!("{REPOSITORY}/refs/main"), COMMIT);
    dir.save(&in_snapshot(file), &Model::llama(1));
    dir
}

fn in_snapshot(file: &str) -> String {
    format!("{REPOSITORY}/snapshots/{COMMIT}/{file}")
}

/// Lists the commit's files, as `snapshot_download` does.
fn write_tree(dir: &TestDir, paths: &[&str]) {
    let mut tree = json!({"format_version": 1, "files": {}});
    for &path in paths {
        tree["files"][path] = json!({"size": 1, "blob_id": "0"});
    }
    dir.write(
        &format!("{REPOSITORY}/trees/{COMMIT}.json"),
        tree.to_string(),
    );
}

#[test]
fn the_cached_files_of_a_subfolder_are_not_taken_for_all_of_them() {
    let dir = cache_with("sub/one.safetensors");

    dir.run("a hf://o/m/sub").assert_refused(&["hf://o/m/sub"]);
    dir.run("a hf://o/m/sub/one.safetensors").assert_success();
}

#[test]
fn a_usual_name_needs_no_listing() {
    let dir = cache_with("sub/model.safetensors");

    dir.run("a hf://o/m/sub").assert_success();
}

#[test]
fn a_cached_listing_shows_that_a_folder_is_complete() {
    let dir = cache_with("sub/one.safetensors");
    write_tree(&dir, &["README.md", "sub/one.safetensors"]);

    dir.run("a hf://o/m/sub").assert_success();
}

#[test]
fn a_listed_file_that_is_not_cached_has_no_verdict() {
    for missing in ["sub/two.safetensors", "sub/config.json"] {
        let dir = cache_with("sub/one.safetensors");
        write_tree(&dir, &["sub/one.safetensors", missing]);

        dir.run("a hf://o/m/sub")
            .assert_refused(&[missing, "HF_HUB_OFFLINE"]);
    }
}

#[cfg(unix)]
#[test]
fn a_file_whose_blob_is_gone_is_not_absent() {
    let dir = cache_with("model.safetensors");
    let link = dir.path(&in_snapshot("config.json"));
    std::os::unix::fs::symlink("../../blobs/0", link).unwrap();

    dir.run("a hf://o/m")
        .assert_refused(&["config.json", "HF_HUB_OFFLINE"]);
}
