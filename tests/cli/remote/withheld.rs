//! A file that a server refuses is no missing file.

use std::fs;

use serde_json::json;

use crate::support::hub::COMMIT;
use crate::support::server::{Request, Response, Server};
use crate::support::{Model, Tensor, TestDir, read_fixture};

/// The pipelines `a` and `b`, which differ in their `unet` alone.
fn pipelines() -> TestDir {
    let dir = TestDir::new();
    let index = json!({"unet": ["diffusers", "UNet"], "vae": ["diffusers", "Autoencoder"]});
    for (side, value) in [("a", 1.0), ("b", 2.0)] {
        let unet = Model::single(Tensor::floats(&[value]));
        let vae = Model::single(Tensor::floats(&[0.0]));
        dir.write(&format!("{side}/model_index.json"), index.to_string());
        dir.save(&format!("{side}/unet/model.safetensors"), &unet);
        dir.save(&format!("{side}/vae/model.safetensors"), &vae);
    }
    dir
}

/// Serves `dir`, with the status `absent` for what it lacks. `withhold` may answer first.
fn serve(dir: &TestDir, absent: u16, withhold: fn(&Request) -> Option<Response>) -> Server {
    let root = dir.path(".");
    Server::start(move |request| {
        if let Some(response) = withhold(request) {
            return response;
        }
        match fs::read(root.join(&request.target[1..])) {
            Ok(content) => Response::ranged(request, &content),
            Err(_) => Response::status(absent),
        }
    })
}

fn forbid_unet(request: &Request) -> Option<Response> {
    let is_unet = request.target.contains("/unet/");
    is_unet.then(|| Response::status(403))
}

fn both_sides(server: &Server) -> String {
    format!("{0}/a/ {0}/b/", server.url)
}

#[test]
fn a_component_that_is_served_is_compared() {
    let dir = pipelines();
    let server = serve(&dir, 404, |_| None);

    dir.run(&both_sides(&server)).assert_gate_failed();
}

#[test]
fn a_forbidden_component_has_no_verdict() {
    let dir = pipelines();
    let server = serve(&dir, 404, forbid_unet);

    dir.run(&both_sides(&server))
        .assert_refused(&["unet", "403", "withheld"]);
}

#[test]
fn a_bucket_that_hides_what_is_absent_cannot_hide_a_component() {
    let dir = pipelines();
    let server = serve(&dir, 403, forbid_unet);

    dir.run(&both_sides(&server)).assert_refused(&["unet"]);
}

#[test]
fn such_a_bucket_is_read_as_a_folder_with_a_note() {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(1), 2);
    let server = serve(&dir, 403, |_| None);

    let outcome = dir.run(&format!("m {}/m/", server.url)).assert_success();
    assert!(outcome.stdout.contains("answers 403"), "{}", outcome.stdout);
}

#[test]
fn such_a_bucket_is_read_by_its_file_or_its_index() {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(1));
    dir.save_sharded("m", &Model::llama(1), 2);
    let server = serve(&dir, 403, |_| None);

    for path in ["a", "m/model.safetensors.index.json"] {
        dir.run(&format!("a {}/{path}", server.url))
            .assert_success();
    }
}

#[test]
fn a_redirect_to_a_login_is_no_missing_file() {
    let dir = pipelines();
    let server = serve(&dir, 404, |request| {
        if request.target == "/login/" {
            return Some(Response::whole(b"<html>"));
        }
        let is_unet = request.target.contains("/unet/");
        is_unet.then(|| Response::status(302).with_header("Location", "/login/"))
    });

    dir.run(&both_sides(&server))
        .assert_refused(&["unet", "login"]);
}

#[test]
fn a_file_that_the_storage_of_the_hub_has_lost_is_not_absent() {
    let storage = Server::start(|_| Response::status(404));
    let weights = Model::llama(1).to_bytes();
    let hub = Server::start(move |request| {
        let response = match request.target.rsplit('/').next() {
            Some("model.safetensors") => Response::ranged(request, &weights),
            Some("config.json") => Response::status(302).with_header("Location", &storage.url),
            _ => Response::status(404),
        };
        response.with_header("X-Repo-Commit", COMMIT)
    });
    let mut dir = TestDir::new();
    dir.set_env("HF_ENDPOINT", &hub.url);

    dir.run("hf://o/m hf://o/m")
        .assert_refused(&["config.json", "404"]);
}

#[test]
fn a_shard_that_such_a_bucket_withholds_is_not_called_missing() {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(1), 2);
    let server = serve(&dir, 403, |request| {
        let is_last_shard = request.target.contains("00002-of");
        is_last_shard.then(|| Response::status(403))
    });

    dir.run(&format!("m {}/m/", server.url)).assert_refused(&[
        "00002-of",
        "withheld or missing",
        "403",
    ]);
}

#[test]
fn a_config_that_fails_to_load_is_no_missing_config() {
    let dir = TestDir::new();
    dir.write(
        "model.safetensors",
        read_fixture("formats/llama.safetensors"),
    );
    dir.write("model.gguf", read_fixture("formats/llama.gguf"));
    let server = serve(&dir, 404, |request| {
        let is_config = request.target.ends_with("/config.json");
        is_config.then(|| Response::status(501))
    });

    dir.run(&format!("{}/model.safetensors model.gguf", server.url))
        .assert_refused(&["config.json", "501"]);
}
