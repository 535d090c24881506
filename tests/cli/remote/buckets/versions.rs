//! Every range of an object comes from one version of it, through faults too.

use super::super::LARGE_FILE;
use super::{SHARD, mirrored};
use crate::support::bucket::{Cloud, FakeBucket, error, has_credentials, is_listing};
use crate::support::{Model, TestDir};

fn with_large_file(cloud: Cloud) -> (TestDir, FakeBucket) {
    let dir = TestDir::new();
    dir.write("a", &*LARGE_FILE);
    let mut bucket = FakeBucket::new(cloud);
    bucket.put("a", LARGE_FILE.clone());
    (dir, bucket)
}

#[test]
fn an_object_that_is_replaced_after_the_listing_is_refused() {
    for cloud in Cloud::ALL {
        let (mut dir, bucket) = mirrored(cloud);
        let mut later = bucket.clone();
        later.put(SHARD, Model::llama(2).tuned(0.01).shard(1, 3).to_bytes());
        bucket.serve_with(&mut dir, move |bucket, request| {
            if is_listing(request) {
                return bucket.answer(request);
            }
            later.answer(request)
        });

        dir.run(&format!("m {}", cloud.address("m")))
            .assert_refused(&[SHARD, "changed while"]);
    }
}

#[test]
fn a_change_is_seen_where_the_server_ignores_if_match() {
    let (mut dir, bucket) = with_large_file(Cloud::S3);
    bucket.serve_with(&mut dir, |bucket, request| match request.index {
        0 => bucket.answer(request),
        _ => bucket.answer(request).with_header("ETag", "\"other\""),
    });

    dir.run("a s3://runs/a").assert_refused(&["changed while"]);
}

#[test]
fn an_object_that_is_deleted_meanwhile_is_refused() {
    let (mut dir, bucket) = with_large_file(Cloud::Gcs);
    bucket.serve_with(&mut dir, |bucket, request| match request.index {
        0 => bucket.answer(request),
        _ => error(404, "NoSuchKey"),
    });

    dir.run("a gs://runs/a").assert_refused(&["changed while"]);
}

#[test]
fn faults_are_retried_with_credentials_and_the_version() {
    for cloud in Cloud::ALL {
        let (mut dir, bucket) = with_large_file(cloud);
        let server = bucket.serve_with(&mut dir, |bucket, request| match request.index {
            // The head and the listing come first.
            2 => error(503, "SlowDown"),
            3 => bucket.answer(request).dropped_halfway(),
            _ => bucket.answer(request),
        });

        dir.run(&format!("a {}", cloud.address("a")))
            .assert_success();

        for request in &server.requests()[2..] {
            assert!(has_credentials(request), "{request:?}");
            assert!(request.header("If-Match").is_some(), "{request:?}");
        }
    }
}

#[test]
fn an_object_that_is_listed_without_an_etag_keeps_its_listed_length() {
    let changes: [fn(&mut FakeBucket); 3] = [
        |bucket| bucket.put("m/notes", "old"),
        |bucket| bucket.put("m/notes", ""),
        |bucket| bucket.remove("m/notes"),
    ];
    for change in changes {
        let (mut dir, mut bucket) = mirrored(Cloud::S3);
        dir.write("m/notes", "old");
        bucket.put("m/notes", "newer");
        bucket.lists_etags = false;
        let mut later = bucket.clone();
        change(&mut later);
        bucket.serve_with(&mut dir, move |bucket, request| {
            if is_listing(request) {
                return bucket.answer(request);
            }
            later.answer(request)
        });

        dir.run("m s3://runs/m").assert_success();
        dir.run("m s3://runs/m --whole")
            .assert_refused(&["m/notes", "changed while"]);
    }
}
