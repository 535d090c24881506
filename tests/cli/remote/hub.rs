//! `hf://` sources: revisions, tokens, refusals and the cache.

use super::LARGE_FILE;
use crate::support::hub::{COMMIT, FakeHub};
use crate::support::{TestDir, assert_empty, assert_lacks};

/// A folder whose runs use `hub`, and whose file `a` equals the weights of `o/m`.
fn client_of(hub: &FakeHub) -> TestDir {
    let mut dir = TestDir::new();
    dir.set_env("HF_ENDPOINT", &hub.endpoint.url);
    dir.write("a", &*LARGE_FILE);
    dir
}

/// Asserts that `source` is read as the weights of `o/m` at one commit, with the token going to the
/// Hub alone, and that nothing is cached.
#[track_caller]
fn assert_pinned_and_private(hub: &FakeHub, source: &str) {
    let dir = client_of(hub);
    dir.write("hf/token", "hf_SECRET\r\n");

    let report = dir.json(&format!("a {source}"));

    assert_eq!(report.counts(), "1 unchanged");
    assert_eq!(report["after"]["revision"], COMMIT);
    for request in hub.endpoint.requests() {
        assert_eq!(request.header("Authorization"), Some("Bearer hf_SECRET"));
        if request.method != "HEAD" {
            assert!(request.target.contains(COMMIT), "not pinned: {request:?}");
        }
    }
    for request in hub.cdn.requests() {
        assert_eq!(request.header("Authorization"), None);
    }
    let files_in_hf_home = dir.path("hf").read_dir().unwrap().count();
    assert_eq!(files_in_hf_home, 1, "only the token is in HF_HOME");
}

#[test]
fn a_repository_is_pinned_and_the_token_stays_with_the_hub() {
    let hub = FakeHub::start(&LARGE_FILE);

    assert_pinned_and_private(&hub, "hf://o/m");
}

#[test]
fn a_file_of_a_renamed_repository_is_followed() {
    let hub = FakeHub::start(&LARGE_FILE);

    assert_pinned_and_private(&hub, "hf://o/old@main/model.safetensors");
}

#[test]
fn the_address_of_a_page_stands_for_its_file() {
    let hub = FakeHub::start(&LARGE_FILE);
    let page = format!("{}/o/m/blob/main/model.safetensors", hub.endpoint.url);

    assert_pinned_and_private(&hub, &page);
}

#[test]
fn a_gated_repository_says_to_accept_its_terms() {
    let hub = FakeHub::start(&LARGE_FILE);

    client_of(&hub)
        .run("a hf://o/gated")
        .assert_refused(&["gated", "accept its terms"]);
}

#[test]
fn an_unknown_revision_is_named() {
    let hub = FakeHub::start(&LARGE_FILE);

    client_of(&hub)
        .run("a hf://o/m@v9")
        .assert_refused(&["no revision \"v9\""]);
}

#[test]
fn without_a_token_an_unknown_repository_may_be_private() {
    let hub = FakeHub::start(&LARGE_FILE);

    client_of(&hub).run("a hf://o/none").assert_refused(&[
        "hf://o/none",
        "private",
        "set HF_TOKEN",
    ]);
}

#[test]
fn with_a_token_an_unknown_repository_is_not_found() {
    let hub = FakeHub::start(&LARGE_FILE);
    let mut dir = client_of(&hub);
    dir.set_env("HF_TOKEN", "hf_SECRET");

    let outcome = dir.run("a hf://o/none");

    let message = outcome.assert_refused(&["not found", "your token"]).stderr;
    assert_lacks(&message, "SECRET");
}

/// As [`client_of`], with `o/m` in the cache as `huggingface_hub` leaves it.
fn client_with_cache(hub: &FakeHub) -> TestDir {
    let dir = client_of(hub);
    let repository = "hf/hub/models--o--m";
    dir.write(&format!("{repository}/refs/main"), COMMIT);
    dir.write(
        &format!("{repository}/snapshots/{COMMIT}/model.safetensors"),
        &*LARGE_FILE,
    );
    dir
}

#[test]
fn cached_files_are_not_fetched_again() {
    let hub = FakeHub::start(&LARGE_FILE);
    let dir = client_with_cache(&hub);

    dir.run("a hf://o/m").assert_success();

    assert_empty(&hub.cdn.requests());
}

#[test]
fn offline_the_cache_alone_is_used() {
    let hub = FakeHub::start(&LARGE_FILE);
    let mut dir = client_with_cache(&hub);
    dir.set_env("HF_HUB_OFFLINE", "Yes");

    dir.run("a hf://o/m").assert_success();
    dir.run("a hf://o/other")
        .assert_refused(&["HF_HUB_OFFLINE"]);

    assert_empty(&hub.endpoint.requests());
    assert_empty(&hub.cdn.requests());
}
