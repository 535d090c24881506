//! Redirects to addresses that are signed for one range.

use super::LARGE_FILE;
use crate::support::TestDir;
use crate::support::server::{Request, Response, Server};

const ANY_RANGE: &str = "any";

/// Compares [`LARGE_FILE`] with itself behind a redirect, and gives the requests that were
/// redirected. `unranged` is what an address is signed for if no range was asked for.
#[track_caller]
fn compare_through_redirect(refusal: u16, unranged: &'static str) -> Vec<Request> {
    let storage = Server::start(move |request| {
        let (_, signed_for) = request.target.split_once('?').unwrap();
        if signed_for == ANY_RANGE || Some(signed_for) == request.header("Range") {
            Response::ranged(request, &LARGE_FILE)
        } else {
            Response::status(refusal)
        }
    });
    let storage_url = storage.url.clone();
    let front = Server::start(move |request| {
        let signed_for = request.header("Range").unwrap_or(unranged);
        Response::status(302).with_header("Location", &format!("{storage_url}/blob?{signed_for}"))
    });
    let dir = TestDir::new();
    dir.write("a", &*LARGE_FILE);

    dir.run(&format!("a {}/m.safetensors", front.url))
        .assert_success();

    assert_eq!(storage.bytes_sent(), LARGE_FILE.len());
    front.requests()
}

#[test]
fn an_address_for_one_range_is_replaced_by_one_for_all() {
    for refusal in [403, 416] {
        let requests = compare_through_redirect(refusal, ANY_RANGE);

        let ranged = requests.iter().filter(|request| request.method == "GET");
        assert_eq!(ranged.count(), 1, "{refusal}");
    }
}

#[test]
fn where_no_address_serves_all_ranges_each_follows_the_redirect() {
    compare_through_redirect(403, "nothing");
}
