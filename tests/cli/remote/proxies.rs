//! Which requests go through a proxy. The one here refuses them all.

use crate::support::server::{Response, Server};
use crate::support::{Model, Outcome, TestDir, assert_empty, assert_lacks};

/// A checkpoint on a server, and a proxy that no variable names yet.
struct Network {
    dir: TestDir,
    server: Server,
    proxy: Server,
}

impl Network {
    fn new() -> Self {
        let weights = Model::llama(1).to_bytes();
        Self {
            dir: TestDir::new(),
            server: Server::start(move |request| Response::ranged(request, &weights)),
            proxy: Server::start(|_| Response::status(403)),
        }
    }

    fn with_proxy_in(variable: &'static str) -> Self {
        let mut network = Self::new();
        network.dir.set_env(variable, &network.proxy.url);
        network
    }

    fn inspect(&self) -> Outcome {
        self.dir
            .run(&format!("inspect {}/m.safetensors", self.server.url))
    }
}

#[test]
fn a_request_goes_through_the_proxy_of_its_scheme() {
    let network = Network::with_proxy_in("HTTP_PROXY");

    network.inspect().assert_refused(&["the proxy refused"]);

    assert_empty(&network.server.requests());
}

#[test]
fn the_proxy_of_another_scheme_is_not_used() {
    let network = Network::with_proxy_in("HTTPS_PROXY");

    network.inspect().assert_success();
}

#[test]
fn no_proxy_is_a_list_that_may_hold_spaces_and_networks() {
    let mut network = Network::with_proxy_in("ALL_PROXY");
    network.dir.set_env("NO_PROXY", "localhost, 127.0.0.0/8");

    network.inspect().assert_success();
}

#[test]
fn a_proxy_that_cannot_be_used_is_not_gone_around() {
    let mut network = Network::new();
    let socks = network.proxy.url.replace("http://", "socks5://me:SECRET@");
    network.dir.set_env("ALL_PROXY", &socks);

    let outcome = network.inspect().assert_refused(&["ALL_PROXY", "SOCKS"]);

    assert_lacks(&outcome.stderr, "SECRET");
    assert_empty(&network.server.requests());
}
