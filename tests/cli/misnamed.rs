//! A file that is named as safetensors, and is something else, is compared and is malformed.

use crate::support::{TestDir, read_fixture};

/// A folder with a torch file at `path`, and its safetensors twin at `twin`.
fn with_torch_file(path: &str) -> TestDir {
    let dir = TestDir::new();
    dir.write(path, read_fixture("formats/zip.bin"));
    dir.write("twin", read_fixture("formats/zip.safetensors"));
    dir
}

#[test]
fn any_other_format_is_malformed() {
    for file in [
        "zip.bin",
        "legacy.bin",
        "stored.npz",
        "one.npy",
        "llama.gguf",
    ] {
        let dir = TestDir::new();
        dir.write("blob", read_fixture(&format!("formats/{file}")));
        dir.write("m.safetensors", read_fixture(&format!("formats/{file}")));

        let violations = dir.json("blob m.safetensors").violations();

        assert_eq!(violations, ["- malformed"], "{file}");
        dir.run("blob m.safetensors --allow malformed")
            .assert_success();
    }
}

#[test]
fn a_folders_weights_file_is_checked_too() {
    let dir = with_torch_file("m/model.safetensors");

    assert_eq!(dir.json("twin m").violations(), ["- malformed"]);
}

#[cfg(unix)]
#[test]
fn a_link_to_a_blob_goes_by_its_own_name() {
    let dir = with_torch_file("blob");
    std::os::unix::fs::symlink("blob", dir.path("m.safetensors")).unwrap();

    dir.run("twin blob").assert_success();
    assert_eq!(dir.json("twin m.safetensors").violations(), ["- malformed"]);
}

#[cfg(feature = "remote")]
mod remote {
    use super::with_torch_file;
    use crate::support::hub::FakeHub;
    use crate::support::read_fixture;
    use crate::support::server::{Response, Server};

    #[test]
    fn a_url_goes_by_its_path_and_not_by_its_query() {
        let file = read_fixture("formats/zip.bin");
        let server = Server::start(move |request| {
            if request.target.contains(".json") {
                return Response::status(404);
            }
            Response::ranged(request, &file)
        });
        let dir = with_torch_file("blob");
        let violations = |path: &str| {
            dir.json(&format!("twin {}/{path}", server.url))
                .violations()
        };

        assert_eq!(violations("m.safetensors?download=true"), ["- malformed"]);
        assert_eq!(violations("m%2Esafetensors"), ["- malformed"]);
        assert!(violations("m.bin?name=m.safetensors").is_empty());
    }

    #[test]
    fn a_file_on_the_hub_goes_by_its_name_in_the_repository() {
        let hub = FakeHub::start(read_fixture("formats/zip.bin").leak());
        let mut dir = with_torch_file("blob");
        dir.set_env("HF_ENDPOINT", &hub.endpoint.url);

        assert_eq!(dir.json("twin hf://o/m").violations(), ["- malformed"]);
    }
}
