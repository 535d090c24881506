//! What a service refuses, and what a user mistypes.

use std::net::TcpStream;

use safetensors::Dtype;

use super::{INDEX, SHARD, mirrored};
use crate::support::bucket::{Cloud, FakeBucket, SECRET, error};
use crate::support::server::{Response, Server};
use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks};

#[test]
fn what_does_not_exist_is_named() {
    for cloud in Cloud::ALL {
        let (mut dir, bucket) = mirrored(cloud);
        bucket.serve(&mut dir);

        for key in ["absent", "absent/", "m/model"] {
            let address = cloud.address(key);
            dir.run(&format!("m {address}"))
                .assert_refused(&[&address, "no such object or folder"]);
        }
        let address = cloud.address("m").replace("runs", "other");
        dir.run(&format!("m {address}"))
            .assert_refused(&[&address, "no such bucket"]);
    }
}

#[test]
fn each_refusal_names_the_object_and_its_cause() {
    let cases = [
        (Cloud::S3, 403, "AccessDenied", "reading is denied"),
        (Cloud::S3, 403, "InvalidObjectState", "archived"),
        (Cloud::S3, 400, "ExpiredToken", "have expired"),
        (Cloud::S3, 403, "RequestTimeTooSkewed", "clock"),
        (Cloud::S3, 301, "PermanentRedirect", "another region"),
        (Cloud::Gcs, 401, "AuthenticationRequired", "not accepted"),
        (Cloud::Gcs, 400, "UserProjectMissing", "bills its readers"),
        (Cloud::Azure, 409, "BlobArchived", "archived"),
    ];
    for (cloud, status, code, cause) in cases {
        let (mut dir, bucket) = mirrored(cloud);
        bucket.serve_with(&mut dir, move |bucket, request| {
            if request.target.contains(SHARD) {
                return error(status, code);
            }
            bucket.answer(request)
        });

        for key in ["m", INDEX] {
            dir.run(&format!("m {}", cloud.address(key)))
                .assert_refused(&[&cloud.address(SHARD), cause]);
        }
    }
}

#[test]
fn an_object_that_google_would_inflate_is_refused() {
    let (mut dir, bucket) = mirrored(Cloud::Gcs);
    bucket.serve_with(&mut dir, |_, _| {
        Response::whole(b"inflated").with_header("x-goog-stored-content-encoding", "gzip")
    });

    dir.run("inspect gs://runs/w.safetensors")
        .assert_refused(&["stored with Content-Encoding: gzip"]);
}

#[test]
fn without_the_right_to_list_a_file_is_read_with_a_note() {
    // A scale makes stdiff look for a quantization config beside the file.
    let model = Model::new()
        .with(
            "q.weight",
            Tensor::new(Dtype::F8_E4M3, &[0u8; 4]).reshape(&[2, 2]),
        )
        .with("q.weight_scale", Tensor::floats(&[1.0]));
    let mut dir = TestDir::new();
    dir.save("a", &model);
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.put("model", model.to_bytes());
    bucket.serve_with(&mut dir, |bucket, request| {
        if !request.target.contains("/model") {
            return error(403, "AccessDenied");
        }
        bucket.answer(request)
    });

    let report = dir.json("a s3://runs/model");

    assert_eq!(report.violations().len(), 0);
    assert_contains(&format!("{:?}", report.list("notes")), "counts as absent");
}

#[test]
fn a_request_to_the_wrong_region_is_signed_again_for_the_right_one() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    let server = bucket.serve_with(&mut dir, |bucket, request| {
        let authorization = request.header("Authorization").unwrap();
        if !authorization.contains("/eu-north-1/s3/") {
            return error(301, "PermanentRedirect")
                .with_header("x-amz-bucket-region", "eu-north-1");
        }
        bucket.answer(request)
    });

    dir.run("m s3://runs/m").assert_success();

    let mut requests = server.requests();
    requests.retain(|request| {
        request
            .header("Authorization")
            .unwrap()
            .contains("us-east-1")
    });
    assert_eq!(requests.len(), 1);
}

#[test]
fn a_redirect_is_not_followed() {
    for cloud in Cloud::ALL {
        let (mut dir, bucket) = mirrored(cloud);
        let elsewhere = Server::start(|_| Response::status(404));
        let location = elsewhere.url.clone();
        bucket.serve_with(&mut dir, move |_, _| {
            Response::status(307)
                .with_header("Location", &location)
                .with_header("x-amz-bucket-region", "elsewhere.test/")
        });

        dir.run(&format!("m {}", cloud.address(SHARD)))
            .assert_refused(&["redirects"]);

        assert_eq!(elsewhere.requests().len(), 0, "{cloud:?}");
    }
}

#[test]
fn a_secret_that_the_server_repeats_is_not_shown() {
    for cloud in Cloud::ALL {
        let (mut dir, bucket) = mirrored(cloud);
        bucket.serve_with(&mut dir, |_, request| {
            let echo =
                format!("<Error><Code>{SECRET}</Code><Message>{request:?}</Message></Error>");
            Response::status(400)
                .with_body(echo.as_bytes())
                .with_header("x-ms-error-code", SECRET)
                .with_header("x-amz-bucket-region", SECRET)
        });

        let outcome = dir.run(&format!("m {}", cloud.address("m")));

        assert_lacks(&outcome.assert_refused(&["400"]).stderr, SECRET);
    }
}

#[test]
fn a_secret_in_an_address_is_refused_and_not_shown() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    let server = bucket.serve(&mut dir);

    for address in [
        format!("s3://reader:{SECRET}/x@runs/m"),
        format!("s3://runs/m?sig={SECRET}"),
        "s3://".to_owned(),
    ] {
        let outcome = dir.run(&format!("m {address}"));
        assert_lacks(&outcome.assert_refused(&["bucket"]).stderr, SECRET);
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn an_object_with_a_customers_key_is_told_from_other_invalid_requests() {
    for (message, cause) in [
        (
            "stored using a form of Server Side Encryption",
            "encrypted with a key",
        ),
        ("something else", "answered 400"),
    ] {
        let (mut dir, bucket) = mirrored(Cloud::S3);
        let body =
            format!("<Error><Code>InvalidRequest</Code><Message>{message}</Message></Error>");
        bucket.serve_with(&mut dir, move |_, _| {
            Response::status(400).with_body(body.as_bytes())
        });

        dir.run(&format!("inspect s3://runs/{SHARD}"))
            .assert_refused(&[cause]);
    }
}

#[test]
fn a_long_wait_comes_with_no_advice_about_the_hub() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    bucket.serve_with(&mut dir, |_, _| {
        error(503, "SlowDown").with_header("Retry-After", "999")
    });

    let outcome = dir.run("m s3://runs/m").assert_refused(&["999 seconds"]);

    assert_lacks(&outcome.stderr, "Hub");
}

#[test]
fn a_refused_connection_names_the_endpoint_and_its_variable() {
    let (mut dir, bucket) = mirrored(Cloud::Azure);
    let server = bucket.serve(&mut dir);
    // The near end of a connection holds a port, at which nothing listens.
    let connection = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let endpoint = format!("http://{}", connection.local_addr().unwrap());
    dir.set_env("AZURE_STORAGE_SERVICE_ENDPOINT", &endpoint);

    let outcome = dir.run("m az://runs/m");

    let outcome = outcome.assert_refused(&[&endpoint, "AZURE_STORAGE_SERVICE_ENDPOINT"]);
    assert_lacks(&outcome.stderr, SECRET);
}

#[test]
fn another_tools_scheme_is_not_taken_for_a_missing_file() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    bucket.serve(&mut dir);

    for scheme in ["s3a", "abfss"] {
        let outcome = dir.run(&format!("m {scheme}://me:{SECRET}@runs/m?sig={SECRET}"));

        let outcome = outcome.assert_refused(&[&format!("does not read {scheme}://"), "az://"]);
        assert_lacks(&outcome.stderr, SECRET);
    }
}
