//! Checkpoints at a URL and on a stand-in for the Hub, with every fault that a server can have.

use std::path::PathBuf;
use std::sync::LazyLock;

use safetensors::Dtype;

use crate::server::{Request, Response, Server};
use crate::support::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Larger than two requests' worth, and no two parts alike.
static LARGE: LazyLock<Vec<u8>> = LazyLock::new(|| serialized(&one(random(0, &[2_400_000])), &[]));

/// A desk whose `a` is the file that `fault` stands between us and.
fn behind(
    fault: impl Fn(&Request, Response) -> Response + Send + Sync + 'static,
) -> (Desk, Server, String) {
    let server = Server::start(move |request| fault(request, Response::ranged(request, &LARGE)));
    let desk = Desk::new();
    desk.write("a", &*LARGE);
    let args = format!("a {}/m.safetensors", server.url);
    (desk, server, args)
}

#[test]
fn headers_cost_little_and_each_byte_comes_once() {
    let (desk, server, args) = behind(|_, response| response);
    desk.exits(0, &format!("{args} --structure-only"));
    assert_eq!(server.bytes_sent(), 64 << 10);
    desk.exits(0, &args);
    assert_eq!(server.bytes_sent(), (64 << 10) + LARGE.len());
}

#[test]
fn ten_thousand_small_tensors_take_few_requests() {
    let many: Model = (0..10_000)
        .map(|at| (format!("e.{at}"), typed(Dtype::U16, &[at as u16; 256])))
        .collect();
    let bytes = serialized(&many, &[]);
    let desk = Desk::new();
    desk.save_sharded("m", &many, 3);
    let server = Server::start(move |request| Response::ranged(request, &bytes));
    desk.exits(0, &format!("{}/blob m", server.url));
    assert!(server.requests().len() <= 6, "{}", server.requests().len());
}

#[test]
fn passing_faults_are_retried_and_change_nothing() {
    let (desk, server, args) = behind(|request, response| match request.number {
        0 => Response::status(503),
        2 | 3 => Response {
            cut: Some(response.body.len() / 2),
            ..response
        },
        4 => Response::status(429).with("Retry-After", 1),
        5 => Response {
            cut: Some(10),
            stall: true,
            ..response
        },
        _ => response,
    });
    desk.exits(0, &args);
    assert_eq!(server.bytes_sent(), LARGE.len());
}

#[test]
fn a_lasting_fault_ends_the_run() {
    let (desk, _, args) = behind(|_, _| Response::status(500).with("Retry-After", 0));
    desk.refuses(&args, &["m.safetensors", "500", "6 times"]);
    let (desk, _, args) = behind(|_, _| Response::status(429).with("Retry-After", 3600));
    desk.refuses(&args, &["3600 seconds"]);
    let (desk, _, args) = behind(|_, _| Response::status(404));
    desk.refuses(&args, &["m.safetensors", "404"]);
}

#[test]
fn a_file_that_changes_on_the_server_has_no_verdict() {
    let (desk, _, args) = behind(|request, response| {
        if request.number > 0 {
            response.with("ETag", "\"two\"")
        } else {
            response
        }
    });
    desk.refuses(&args, &["changed while"]);
}

#[test]
fn a_wrong_range_is_refused_and_an_ignored_one_is_read_whole() {
    let (desk, _, args) = behind(|request, response| match request.number {
        0 => response,
        _ => response.with("Content-Range", format!("bytes 0-9/{}", LARGE.len())),
    });
    desk.refuses(&args, &["another range"]);
    let (desk, _, args) = behind(|_, _| Response {
        body: LARGE.clone(),
        ..Response::status(200)
    });
    desk.exits(0, &args);
}

#[test]
fn a_password_and_a_query_are_sent_and_never_shown() {
    let (desk, server, args) = behind(|request, response| {
        if request.target.ends_with("?sig=SECRET") {
            response
        } else {
            Response::status(403)
        }
    });
    let args = args.replace("http://", "http://me:SECRET@");
    assert!(
        !desk
            .exits(0, &format!("{args}?sig=SECRET --format json"))
            .contains("SECRET")
    );
    assert!(
        server
            .requests()
            .iter()
            .all(|request| request.headers["authorization"] == "Basic bWU6U0VDUkVU")
    );
    assert!(
        !desk
            .refuses(&format!("{args}?sig=SECRET2"), &["403"])
            .contains("SECRET")
    );
    for mistyped in [
        "a a http://me:SECRET@host/m?SECRET",
        "a htp://me:SECRET@host/m?SECRET",
    ] {
        let message = desk.run(mistyped).stderr;
        assert!(
            message.contains("host/m") && !message.contains("SECRET"),
            "{message}"
        );
    }
}

fn files(root: PathBuf) -> impl Fn(&Request, &str) -> Response {
    move |request, name| {
        std::fs::read(root.join(name)).map_or(Response::status(404), |content| {
            Response::ranged(request, &content)
        })
    }
}

#[test]
fn folders_and_every_format_are_read_by_url() {
    let desk = Desk::new();
    desk.save_sharded("m", &llama(2), 3).save("a", &llama(2));
    let (own, fixed) = (files(desk.path.clone()), files(fixtures("formats")));
    let server = Server::start(
        move |request| match request.target.strip_prefix("/formats/") {
            Some(name) => fixed(request, name),
            None => own(request, &request.target[1..]),
        },
    );
    for path in ["m/", "m", "m/model.safetensors.index.json"] {
        desk.exits(0, &format!("a {}/{path}", server.url));
    }
    for file in [
        "zip.bin",
        "legacy.bin",
        "compressed.npz",
        "blocks.gguf",
        "qwen2-00001-of-00002.gguf",
    ] {
        Desk::in_fixtures("formats").exits(0, &format!("{file} {}/formats/{file}", server.url));
    }
}

/// A Hub with the repository `o/m`, whose weights are on a second server behind addresses that work twice.
fn hub() -> (Desk, Server, Server) {
    let uses = std::sync::Mutex::new(std::collections::HashMap::<String, usize>::new());
    let cdn = Server::start(move |request| {
        match *uses
            .lock()
            .unwrap()
            .entry(request.target.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            ..=2 => Response::ranged(request, &LARGE),
            _ => Response::status(403),
        }
    });
    let cdn_url = cdn.url.clone();
    let hub = Server::start(move |request| {
        let error = |status, code| Response::status(status).with("X-Error-Code", code);
        match request.target.split('/').collect::<Vec<_>>()[1..] {
            ["o", "gated", ..] => error(403, "GatedRepo"),
            ["o", "old", ref rest @ ..] => {
                Response::status(307).with("Location", format!("/o/m/{}", rest.join("/")))
            }
            ["o", "m", "resolve", "main" | COMMIT, file] => match file {
                "model.safetensors" => Response::status(302).with(
                    "Location",
                    format!("{cdn_url}/blob?signature={}", request.number),
                ),
                _ => error(404, "EntryNotFound"),
            }
            .with("X-Repo-Commit", COMMIT),
            ["o", "m", "resolve", ..] => error(404, "RevisionNotFound"),
            _ => error(
                if request.headers.contains_key("authorization") {
                    404
                } else {
                    401
                },
                "RepoNotFound",
            ),
        }
    });
    let mut desk = Desk::new();
    desk.env.push(("HF_ENDPOINT", hub.url.clone()));
    desk.write("a", &*LARGE);
    (desk, hub, cdn)
}

#[test]
fn a_revision_is_pinned_and_the_token_stays_with_the_hub() {
    let (desk, hub, cdn) = hub();
    desk.write("hf/token", "hf_SECRET\r\n");
    for source in [
        "hf://o/m".to_owned(),
        "hf://o/old@main/model.safetensors".to_owned(),
        format!("{}/o/m/blob/main/model.safetensors", hub.url),
    ] {
        let report = desk.json(&format!("a {source}"));
        assert_eq!(
            (report.counts(), report.0["after"]["revision"].as_str()),
            ("1 unchanged".into(), Some(COMMIT))
        );
    }
    assert!(
        hub.requests()
            .iter()
            .all(|request| request.headers["authorization"] == "Bearer hf_SECRET")
    );
    assert!(
        hub.requests()
            .iter()
            .all(|request| request.method == "HEAD" || request.target.contains(COMMIT))
    );
    assert!(
        cdn.requests()
            .iter()
            .all(|request| !request.headers.contains_key("authorization"))
    );
    assert_eq!(desk.path.join("hf").read_dir().unwrap().count(), 1);
}

#[test]
fn each_refusal_of_the_hub_has_its_own_next_step() {
    let (mut desk, ..) = hub();
    desk.refuses("a hf://o/gated", &["gated", "accept its terms"]);
    desk.refuses("a hf://o/m@v9", &["no revision \"v9\""]);
    desk.refuses("a hf://o/none", &["hf://o/none", "private", "set HF_TOKEN"]);
    desk.env.push(("HF_TOKEN", "hf_SECRET".into()));
    assert!(
        !desk
            .refuses("a hf://o/none", &["not found", "your token"])
            .contains("SECRET")
    );
}

#[test]
fn cached_files_are_used_in_place_and_offline() {
    let (mut desk, hub, cdn) = hub();
    desk.write(
        &format!("hf/hub/models--o--m/snapshots/{COMMIT}/model.safetensors"),
        &*LARGE,
    )
    .write("hf/hub/models--o--m/refs/main", COMMIT);
    desk.exits(0, "a hf://o/m");
    let asked = hub.requests().len();
    desk.env.push(("HF_HUB_OFFLINE", "Yes".into()));
    desk.exits(0, "a hf://o/m");
    desk.refuses("a hf://o/other", &["HF_HUB_OFFLINE"]);
    assert_eq!((hub.requests().len(), cdn.requests().len()), (asked, 0));
}
