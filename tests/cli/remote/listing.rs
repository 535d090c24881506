//! The list of a repository's files: its pages, and its failures.

use crate::support::hub::{COMMIT, listing};
use crate::support::server::{Request, Response, Server};
use crate::support::{Model, TestDir};

/// Only a listing can find these.
const WEIGHTS: &str = "weights.safetensors";
const WEIGHTS_IN_FOLDER: &str = "last.ckpt/weights.safetensors";

/// A folder whose file `a` equals the weights on a Hub, whose API is `api`.
fn client_of_hub(api: fn(&Request) -> Response) -> TestDir {
    let weights = Model::llama(1).to_bytes();
    let mut dir = TestDir::new();
    dir.write("a", &weights);
    let hub = Server::start(move |request| {
        if request.target.starts_with("/api/") {
            return api(request);
        }
        let response = if request.target.ends_with(WEIGHTS) {
            Response::ranged(request, &weights)
        } else {
            Response::status(404)
        };
        response.with_header("X-Repo-Commit", COMMIT)
    });
    dir.set_env("HF_ENDPOINT", &hub.url);
    dir
}

fn first_of_two_pages() -> Response {
    listing(&["README.md"]).with_header("Link", "</prev>; rel=\"prev\", </api/2>; rel=\"next\"")
}

#[test]
fn every_page_is_read() {
    let dir = client_of_hub(|request| match request.target.as_str() {
        "/api/2" => listing(&[WEIGHTS]),
        _ => first_of_two_pages(),
    });

    dir.run("a hf://o/m").assert_success();
}

#[test]
fn a_missing_page_has_no_verdict() {
    let dir = client_of_hub(|request| match request.target.as_str() {
        "/api/2" => Response::status(404),
        _ => first_of_two_pages(),
    });

    dir.run("a hf://o/m").assert_refused(&["cannot be listed"]);
}

#[test]
fn pages_that_lead_in_a_circle_come_to_an_end() {
    let dir = client_of_hub(|_| first_of_two_pages());

    dir.run("a hf://o/m").assert_refused(&["too long"]);
}

#[test]
fn a_refused_listing_is_no_empty_repository() {
    let dir = client_of_hub(|_| Response::status(403));

    dir.run("a hf://o/m")
        .assert_refused(&["cannot be listed", "403"]);
    dir.run(&format!("a hf://o/m/{WEIGHTS}")).assert_success();
}

#[test]
fn a_listing_that_keeps_failing_names_its_status() {
    let dir = client_of_hub(|_| Response::status(500).with_header("Retry-After", "0"));

    dir.run("a hf://o/m").assert_refused(&["/tree/", "500"]);
}

#[test]
fn a_listing_that_breaks_off_is_asked_for_again() {
    // The first request is the one for the commit.
    let dir = client_of_hub(|request| match request.index {
        1 => listing(&[WEIGHTS]).dropped_halfway(),
        _ => listing(&[WEIGHTS]),
    });

    dir.run("a hf://o/m").assert_success();
}

#[test]
fn a_page_of_html_is_no_listing() {
    let dir = client_of_hub(|_| Response::whole(b"<html>"));

    dir.run("a hf://o/m").assert_refused(&["no list of files"]);
}

#[test]
fn a_listed_path_stays_within_the_repository() {
    let dir = client_of_hub(|_| listing(&["../weights.safetensors"]));

    dir.run("a hf://o/m")
        .assert_refused(&["outside the repository"]);
}

#[test]
fn a_missing_file_of_any_format_is_not_taken_for_a_folder() {
    let dir = client_of_hub(|_| listing(&[WEIGHTS]));

    for extension in [
        "safetensors",
        "bin",
        "pt",
        "pth",
        "ckpt",
        "gguf",
        "npz",
        "npy",
    ] {
        dir.run(&format!("a hf://o/m/x.{extension}"))
            .assert_refused(&["no such file"]);
    }
}

#[test]
fn a_folder_may_be_named_like_a_file() {
    let dir = client_of_hub(|_| listing(&[WEIGHTS_IN_FOLDER]));

    dir.run("a hf://o/m/last.ckpt").assert_success();
}
