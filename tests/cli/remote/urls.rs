//! Checkpoints at a URL, with every fault that a server can have.

use std::fs;
use std::path::PathBuf;

use safetensors::Dtype;

use super::LARGE_FILE;
use crate::support::server::{Request, Response, Server};
use crate::support::{
    Model, Outcome, Tensor, TestDir, assert_contains, assert_lacks, fixture_path,
};

/// What stdiff's first request for a file asks for.
const FIRST_REQUEST_BYTES: usize = 64 << 10;

/// [`LARGE_FILE`] twice: as the local file `a`, and at `url`.
struct Mirror {
    dir: TestDir,
    server: Server,
    url: String,
}

impl Mirror {
    fn sound() -> Self {
        Self::faulty(|_, response| response)
    }

    /// `fault` gets each request with its correct response, and returns the response to send.
    fn faulty(fault: fn(&Request, Response) -> Response) -> Self {
        let server = Server::start(move |request| {
            let correct = Response::ranged(request, &LARGE_FILE);
            fault(request, correct)
        });
        let url = format!("{}/m.safetensors", server.url);
        let dir = TestDir::new();
        dir.write("a", &*LARGE_FILE);
        Self { dir, server, url }
    }

    /// Compares the local file with the remote one.
    #[track_caller]
    fn compare(&self) -> Outcome {
        self.dir.run(&format!("a {}", self.url))
    }
}

#[test]
fn comparing_structure_fetches_only_the_start_of_the_file() {
    let mirror = Mirror::sound();

    let args = format!("a {} --structure-only", mirror.url);
    mirror.dir.run(&args).assert_success();

    assert_eq!(mirror.server.bytes_sent(), FIRST_REQUEST_BYTES);
}

#[test]
fn each_byte_is_fetched_once() {
    let mirror = Mirror::sound();

    mirror.compare().assert_success();

    assert_eq!(mirror.server.bytes_sent(), LARGE_FILE.len());
}

#[test]
fn ten_thousand_small_tensors_take_few_requests() {
    let mut model = Model::new();
    for index in 0..10_000u16 {
        let tensor = Tensor::new(Dtype::U16, &[index; 256]);
        model.insert(&format!("e.{index}"), tensor);
    }
    let dir = TestDir::new();
    dir.save_sharded("m", &model, 3);
    let file = model.to_bytes();
    let server = Server::start(move |request| Response::ranged(request, &file));

    dir.run(&format!("{}/blob m", server.url)).assert_success();

    let requests = server.requests().len();
    assert!(requests <= 6, "{requests} requests");
}

/// This waits out a real stall of ten seconds, so it is the slowest test of the suite.
#[test]
fn transient_faults_are_retried_from_the_first_missing_byte() {
    let mirror = Mirror::faulty(|request, response| match request.index {
        0 => Response::status(503),
        2 | 3 => response.dropped_halfway(),
        4 => Response::status(429).with_header("Retry-After", "1"),
        5 => response.stalled_after(10),
        _ => response,
    });

    mirror.compare().assert_success();

    assert_eq!(mirror.server.bytes_sent(), LARGE_FILE.len());
}

#[test]
fn a_server_error_that_lasts_ends_the_run() {
    let mirror = Mirror::faulty(|_, _| Response::status(500).with_header("Retry-After", "0"));

    mirror
        .compare()
        .assert_refused(&["m.safetensors", "500", "6 times"]);
}

#[test]
fn a_long_retry_after_is_not_waited_for() {
    let mirror = Mirror::faulty(|_, _| Response::status(429).with_header("Retry-After", "3600"));

    mirror.compare().assert_refused(&["3600 seconds"]);
}

#[test]
fn a_missing_file_is_refused() {
    let mirror = Mirror::faulty(|_, _| Response::status(404));

    mirror.compare().assert_refused(&["m.safetensors", "404"]);
}

#[test]
fn a_file_that_changes_on_the_server_has_no_verdict() {
    let mirror = Mirror::faulty(|request, response| match request.index {
        0 => response,
        _ => response.with_header("ETag", "\"two\""),
    });

    mirror.compare().assert_refused(&["changed while"]);
}

#[test]
fn a_wrong_range_is_refused() {
    let mirror = Mirror::faulty(|request, response| match request.index {
        0 => response,
        _ => response.with_header("Content-Range", &format!("bytes 0-9/{}", LARGE_FILE.len())),
    });

    mirror.compare().assert_refused(&["another range"]);
}

#[test]
fn a_server_that_ignores_ranges_is_read_whole() {
    let mirror = Mirror::faulty(|_, _| Response::whole(&LARGE_FILE));

    mirror.compare().assert_success();
}

/// A mirror whose `url` holds a password, and which answers only to the query `?sig=SECRET`.
fn mirror_with_secrets() -> Mirror {
    let mut mirror = Mirror::faulty(|request, response| {
        if request.target.ends_with("?sig=SECRET") {
            response
        } else {
            Response::status(403)
        }
    });
    mirror.url = mirror.url.replace("http://", "http://me:SECRET@");
    mirror
}

#[test]
fn a_password_and_a_query_are_sent_and_stay_out_of_the_report() {
    let mirror = mirror_with_secrets();

    let args = format!("a {}?sig=SECRET --format json", mirror.url);
    let report = mirror.dir.run(&args).assert_success().stdout;

    assert_lacks(&report, "SECRET");
    for request in mirror.server.requests() {
        // This is "me:SECRET" in Base64.
        assert_eq!(request.header("Authorization"), Some("Basic bWU6U0VDUkVU"));
    }
}

#[test]
fn a_password_and_a_query_stay_out_of_a_refusal() {
    let mirror = mirror_with_secrets();

    let args = format!("a {}?sig=SECRET2", mirror.url);
    let message = mirror.dir.run(&args).assert_refused(&["403"]).stderr;

    assert_lacks(&message, "SECRET");
}

#[test]
fn a_password_and_a_query_stay_out_of_the_message_for_a_mistyped_command() {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(1));
    let one_path_too_many = "a a http://me:SECRET@host/m?SECRET";
    let misspelt_scheme = "a htp://me:SECRET@host/m?SECRET";

    for args in [one_path_too_many, misspelt_scheme] {
        let message = dir.run(args).stderr;
        assert_contains(&message, "host/m");
        assert_lacks(&message, "SECRET");
    }
}

/// Serves the files under `root`, below the path `/files/`.
fn serve_folder(root: PathBuf) -> Server {
    Server::start(move |request| {
        let Some(path) = request.target.strip_prefix("/files/") else {
            return Response::status(404);
        };
        match fs::read(root.join(path)) {
            Ok(content) => Response::ranged(request, &content),
            Err(_) => Response::status(404),
        }
    })
}

#[test]
fn a_sharded_checkpoint_is_found_by_its_folder_or_its_index() {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(2));
    dir.save_sharded("m", &Model::llama(2), 3);
    let server = serve_folder(dir.path("."));

    for path in ["m/", "m", "m/model.safetensors.index.json"] {
        let args = format!("a {}/files/{path}", server.url);
        dir.run(&args).assert_success();
    }
}

#[test]
fn every_format_is_read_by_url() {
    let dir = TestDir::in_fixtures("formats");
    let server = serve_folder(fixture_path("formats"));

    for file in [
        "zip.bin",
        "legacy.bin",
        "compressed.npz",
        "blocks.gguf",
        "qwen2-00001-of-00002.gguf",
    ] {
        let args = format!("{file} {}/files/{file}", server.url);
        dir.run(&args).assert_success();
    }
}
