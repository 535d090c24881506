//! Replies that hold an object in another form than the range that was asked for.

use super::super::LARGE_FILE;
use super::mirrored;
use crate::support::bucket::{Cloud, FakeBucket, SECRET, error, is_listing};
use crate::support::server::Response;
use crate::support::{Outcome, TestDir, assert_lacks};

/// Serves a large file as `m/model.safetensors`, with `body` in answer to any request for it.
fn ignoring_range(body: &'static [u8]) -> TestDir {
    let mut dir = TestDir::new();
    dir.write("a", &*LARGE_FILE);
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.put("m/model.safetensors", LARGE_FILE.clone());
    bucket.serve_with(&mut dir, move |bucket, request| {
        if is_listing(request) || !request.target.ends_with(".safetensors") {
            return bucket.answer(request);
        }
        let etag = request.header("If-Match").unwrap_or("\"any\"");
        Response::whole(body).with_header("ETag", etag)
    });
    dir
}

#[test]
fn a_server_that_ignores_range_is_read_whole() {
    let dir = ignoring_range(&LARGE_FILE);

    dir.run("a s3://runs/m/").assert_success();
    dir.run("a s3://runs/m/model.safetensors").assert_success();
}

#[test]
fn a_whole_object_of_another_length_than_the_listed_one_is_refused() {
    let dir = ignoring_range(&LARGE_FILE[1..]);

    dir.run("a s3://runs/m/").assert_refused(&["changed while"]);
}

#[test]
fn a_200_is_taken_for_a_range_that_is_the_whole_object() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    let config = dir.read("m/config.json");
    bucket.serve_with(&mut dir, move |bucket, request| {
        if !request.target.ends_with("config.json") {
            return bucket.answer(request);
        }
        let etag = request.header("If-Match").unwrap();
        Response::whole(config.as_bytes()).with_header("ETag", etag)
    });

    dir.run("m s3://runs/m --whole").assert_success();
}

#[test]
fn a_416_that_states_a_length_is_no_empty_object() {
    let mut dir = TestDir::new();
    FakeBucket::new(Cloud::S3).serve_with(&mut dir, |_, _| {
        error(416, "InvalidRange").with_header("Content-Range", "bytes */4")
    });

    dir.run("inspect s3://runs/a").assert_refused(&["416"]);
}

fn with_content_encoding(encoding: &'static str) -> Outcome {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    bucket.serve_with(&mut dir, move |bucket, request| {
        bucket
            .answer(request)
            .with_header("Content-Encoding", encoding)
    });
    dir.run("m s3://runs/m --whole")
}

#[test]
fn an_encoding_that_changes_no_byte_is_read() {
    with_content_encoding("aws-chunked").assert_success();
    with_content_encoding("UTF-8").assert_success();
}

#[test]
fn any_other_encoding_is_refused_as_the_objects_own() {
    with_content_encoding("br").assert_refused(&["stored with Content-Encoding: br"]);
    with_content_encoding("gzip,aws-chunked").assert_refused(&["Content-Encoding: gzip"]);

    let outcome = with_content_encoding(SECRET).assert_refused(&["unknown Content-Encoding"]);
    assert_lacks(&outcome.stderr, SECRET);
}
