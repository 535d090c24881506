//! What can be read without the right to list, and what is said of the rest.

use super::{INDEX, SHARD, mirrored};
use crate::support::TestDir;
use crate::support::bucket::{Cloud, FakeBucket, error};

#[test]
fn a_file_and_an_index_need_no_listing() {
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        bucket.allows_listing = false;
        bucket.serve(&mut dir);

        for key in [SHARD, INDEX] {
            dir.run(&format!("{key} {}", cloud.address(key)))
                .assert_success();
        }
    }
}

#[test]
fn a_folder_that_may_not_be_listed_is_refused_for_that() {
    let (mut dir, mut bucket) = mirrored(Cloud::S3);
    bucket.allows_listing = false;
    bucket.serve(&mut dir);

    for address in ["s3://runs/m", "s3://runs/m/"] {
        dir.run(&format!("m {address}"))
            .assert_refused(&["listing is denied"]);
    }
}

#[test]
fn a_metadata_file_needs_a_listing_and_the_advice_says_what_does_not() {
    let mut dir = TestDir::in_fixtures("trainers");
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.upload(&dir, "dcp-rows");
    bucket.allows_listing = false;
    bucket.serve(&mut dir);

    dir.run("dcp-rows s3://runs/dcp-rows/.metadata")
        .assert_refused(&[
            "listing is denied",
            "only a weights file or its *.index.json",
        ]);
}

/// Serves `bucket` without the right to list, or to read the keys that hold `withheld`.
fn serve_without(dir: &mut TestDir, mut bucket: FakeBucket, withheld: &'static str) {
    bucket.allows_listing = false;
    bucket.serve_with(dir, move |bucket, request| {
        if request.target.contains(withheld) {
            return error(403, "AccessDenied");
        }
        bucket.answer(request)
    });
}

#[test]
fn a_denied_shard_is_not_called_missing() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    serve_without(&mut dir, bucket, SHARD);

    dir.run(&format!("m s3://runs/{INDEX}")).assert_refused(&[
        SHARD,
        "withheld or missing",
        "reading is denied",
    ]);
}

#[test]
fn a_denied_adapter_config_is_not_called_missing() {
    let mut dir = TestDir::in_fixtures("lora/modules-to-save");
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.upload(&dir, "adapter");
    serve_without(&mut dir, bucket, "adapter_config.json");

    dir.run("base merged --lora s3://runs/adapter/adapter_model.safetensors")
        .assert_refused(&["adapter_config.json", "reading is denied"]);
}
