//! How long a server's `RateLimit` header asks its client to wait.

use crate::support::server::{Response, Server};
use crate::support::{Outcome, TestDir};

/// A wait that is too long is named in the error, so no test has to sit one out.
fn run_against_limit(rate_limit: &'static str) -> Outcome {
    let server = Server::start(move |_| {
        Response::status(429)
            .with_header("RateLimit", rate_limit)
            .with_header("Retry-After", "7000")
    });
    TestDir::new().run(&format!("inspect {}/m.safetensors", server.url))
}

#[test]
fn a_quota_that_is_used_up_sets_the_wait() {
    run_against_limit(r#""resolvers";r=0;t=900"#).assert_refused(&["901 seconds"]);
}

#[test]
fn of_several_quotas_the_last_to_be_renewed_sets_the_wait() {
    run_against_limit(r#""a";r=0;t=5, "b"; t=900; r=0, "c";r=3;t=2000"#)
        .assert_refused(&["901 seconds"]);
}

#[test]
fn any_other_quota_leaves_the_wait_to_retry_after() {
    for rate_limit in [r#""api";r=5;t=900"#, r#""api";r=0;t=soon"#] {
        run_against_limit(rate_limit).assert_refused(&["7000 seconds"]);
    }
}
