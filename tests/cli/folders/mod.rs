//! Nothing in a folder goes unread in silence.

mod components;
mod configured;
#[cfg(unix)]
mod entry_points;
mod links_back;
mod open_ends;
mod passed_over;
mod shards;
mod sidecars;
mod unusual_names;
mod weightless;
mod whole;

use crate::support::{Model, Tensor};
#[cfg(feature = "remote")]
use crate::support::{
    TestDir,
    server::{Response, Server},
};

/// A model of one tensor, `w`, with one value.
fn weights(value: f32) -> Model {
    Model::single(Tensor::floats(&[value]))
}

/// Serves the files of `dir` as an object store does: with no listing, and 403 for what it lacks.
#[cfg(feature = "remote")]
fn serve(dir: &TestDir) -> Server {
    let root = dir.path(".");
    Server::start(move |request| {
        let path = root.join(request.target.trim_start_matches('/'));
        match std::fs::read(path) {
            Ok(content) => Response::ranged(request, &content),
            Err(_) => Response::status(403),
        }
    })
}
