//! A listing that may be incomplete is an error, and never a smaller folder.

use super::mirrored;
use crate::support::bucket::{Cloud, FakeBucket, error, listed_prefix, page_token};
use crate::support::server::{Request, Response};
use crate::support::{Outcome, assert_contains};

/// Compares the folder, while `answer` stands in for every page but the first.
fn with_later_pages(cloud: Cloud, answer: fn(&FakeBucket, &Request) -> Response) -> Outcome {
    let (mut dir, bucket) = mirrored(cloud);
    bucket.serve_with(&mut dir, move |bucket, request| match page_token(request) {
        Some(_) => answer(bucket, request),
        None => bucket.answer(request),
    });
    dir.run(&format!("m {}", cloud.address("m/")))
}

#[test]
fn a_page_that_is_cut_short_is_refused() {
    for cloud in [Cloud::S3, Cloud::Azure] {
        let outcome = with_later_pages(cloud, |bucket, request| {
            let page = bucket.page(request);
            Response::whole(&page.as_bytes()[..page.rfind("</").unwrap()])
        });

        outcome.assert_refused(&["runs/m/", "cut short"]);
    }
}

#[test]
fn a_page_that_is_refused_is_not_the_end() {
    with_later_pages(Cloud::Gcs, |_, _| error(404, "NoSuchKey")).assert_refused(&["404"]);
}

#[test]
fn a_server_that_ignores_the_token_is_refused() {
    for cloud in Cloud::ALL {
        let outcome = with_later_pages(cloud, |bucket, request| {
            let mut for_first_page = request.clone();
            for_first_page.target = "/runs?prefix=m/".to_owned();
            Response::whole(bucket.page(&for_first_page).as_bytes())
        });

        outcome.assert_refused(&["names an object twice"]);
    }
}

fn empty_page(next: &str) -> Response {
    let page = format!(
        "<ListBucketResult><IsTruncated>true</IsTruncated>\
         <NextContinuationToken>{next}</NextContinuationToken></ListBucketResult>"
    );
    Response::whole(page.as_bytes())
}

#[test]
fn pages_that_never_end_are_refused() {
    with_later_pages(Cloud::S3, |_, _| empty_page("again")).assert_refused(&["in a circle"]);
    with_later_pages(Cloud::S3, |_, request| {
        empty_page(&request.index.to_string())
    })
    .assert_refused(&["more than 1000 pages"]);
}

#[test]
fn an_object_outside_the_folder_is_refused() {
    let outcome = with_later_pages(Cloud::Gcs, |bucket, request| {
        let page = bucket.page(request).replace("<Key>m/", "<Key>other/");
        Response::whole(page.as_bytes())
    });

    outcome.assert_refused(&["outside the folder"]);
}

#[test]
fn a_page_that_breaks_off_is_asked_for_again() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    bucket.serve_with(&mut dir, |bucket, request| match request.index {
        1 => bucket.answer(request).dropped_halfway(),
        _ => bucket.answer(request),
    });

    dir.run("m s3://runs/m/ --whole").assert_success();
}

#[test]
fn a_subfolder_that_is_listed_and_then_empty_is_refused() {
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        bucket.put("m/logs/loss", "1");
        bucket.serve_with(&mut dir, move |bucket, request| {
            match listed_prefix(request).as_deref() {
                Some("m/logs/") => FakeBucket::new(cloud).answer(request),
                _ => bucket.answer(request),
            }
        });

        dir.run(&format!("m {} --whole", cloud.address("m")))
            .assert_refused(&["m/logs/", "the folder above lists it"]);
    }
}

#[test]
fn an_outage_is_waited_for_in_one_subfolder_alone() {
    let (mut dir, mut bucket) = mirrored(Cloud::S3);
    for key in ["m/sub1/x", "m/sub2/x", "m/sub3/x"] {
        bucket.put(key, "1");
    }
    let server = bucket.serve_with(&mut dir, |bucket, request| {
        if request.target.contains("sub") && page_token(request).is_none() {
            return error(503, "SlowDown").with_header("Retry-After", "0");
        }
        bucket.answer(request)
    });

    let screen = dir.run("m s3://runs/m").assert_success().stdout;

    assert_contains(&screen, "m/sub3/");
    let mut prefixes = Vec::from_iter(server.requests().iter().filter_map(listed_prefix));
    prefixes.retain(|prefix| prefix.starts_with("m/sub"));
    prefixes.dedup();
    assert_eq!(prefixes, ["m/sub1/"]);
    dir.run("m s3://runs/m --whole")
        .assert_refused(&["m/sub3/", "503"]);
}
