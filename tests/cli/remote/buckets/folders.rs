//! What an address stands for.

use super::{INDEX, SHARD, mirrored};
use crate::support::bucket::{Cloud, FakeBucket};
use crate::support::{Model, TestDir, assert_contains};

#[test]
fn a_folder_an_index_and_a_file_equal_their_local_copies() {
    for cloud in Cloud::ALL {
        let (mut dir, bucket) = mirrored(cloud);
        bucket.serve(&mut dir);

        for key in ["m", "m/", INDEX, SHARD] {
            dir.run(&format!("{key} {}", cloud.address(key)))
                .assert_success();
        }
    }
}

#[test]
fn one_changed_shard_fails_the_gate() {
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        bucket.put(SHARD, Model::llama(2).tuned(0.01).shard(1, 3).to_bytes());
        bucket.serve(&mut dir);

        dir.run(&format!("m {}", cloud.address("m")))
            .assert_gate_failed();
    }
}

#[test]
fn a_whole_bucket_is_a_folder() {
    let mut dir = TestDir::new();
    dir.save("a", &Model::llama(1));
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.put("model.safetensors", Model::llama(1).to_bytes());
    bucket.serve(&mut dir);

    dir.run("a s3://runs").assert_success();
    dir.run("a S3://runs/").assert_success();
}

#[test]
fn hidden_files_and_awkward_names_are_compared() {
    let names = [".metadata", "a b+c=d%20é&.txt", " sub dir/#1 ;x", "empty"];
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        for name in names {
            dir.write(&format!("m/{name}"), name.replace("empty", ""));
        }
        bucket.upload(&dir, "m");
        bucket.serve(&mut dir);
        let args = format!("m {} --whole", cloud.address("m"));
        dir.run(&args).assert_success();

        for name in names {
            dir.write(&format!("m/{name}"), "x".repeat(name.len()));
        }
        let screen = dir.run(&args).assert_gate_failed().stdout;
        for name in names {
            assert_contains(&screen, name);
        }
    }
}

#[test]
fn an_address_is_not_percent_decoded() {
    let folder = "lr=1e+3%20é";
    for cloud in Cloud::ALL {
        let mut dir = TestDir::new();
        dir.save_sharded(folder, &Model::llama(1), 2);
        let mut bucket = FakeBucket::new(cloud);
        bucket.upload(&dir, folder);
        bucket.serve(&mut dir);

        dir.run(&format!("{folder} {}", cloud.address(folder)))
            .assert_success();
    }
}

#[test]
fn folder_markers_are_not_files() {
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        for marker in ["m", "m/", "m/logs", "m/logs/", "m/logs_$folder$"] {
            bucket.put(marker, []);
        }
        bucket.serve(&mut dir);

        dir.run(&format!("m {} --whole", cloud.address("m")))
            .assert_success();
    }
}

#[test]
fn weights_in_a_subfolder_are_named_as_passed_over() {
    let (mut dir, mut bucket) = mirrored(Cloud::Azure);
    bucket.put("m/ema/model.safetensors", Model::llama(1).to_bytes());
    bucket.serve(&mut dir);

    let screen = dir.run("m az://runs/m").assert_success().stdout;

    assert_contains(&screen, "ema/model.safetensors");
}

#[test]
fn a_key_that_a_server_would_shorten_is_refused() {
    let (mut dir, mut bucket) = mirrored(Cloud::S3);
    bucket.put("m/x/../config.json", "{}");
    let server = bucket.serve(&mut dir);

    dir.run("m s3://runs/m/x/../config.json")
        .assert_refused(&["a key with . or .."]);

    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_series_follows_the_step_folders() {
    let mut dir = TestDir::new();
    let mut bucket = FakeBucket::new(Cloud::Gcs);
    bucket.put("checkpoint-5/model.safetensors", Model::llama(1).to_bytes());
    let tuned = Model::llama(1).tuned(0.01);
    bucket.put("checkpoint-10/model.safetensors", tuned.to_bytes());
    bucket.serve(&mut dir);

    let screen = dir.run("series gs://runs").assert_success().stdout;

    assert_contains(&screen, "checkpoint-10");
}

#[test]
fn a_distributed_checkpoint_is_found_by_its_hidden_metadata() {
    for cloud in Cloud::ALL {
        let mut dir = TestDir::in_fixtures("trainers");
        let mut bucket = FakeBucket::new(cloud);
        bucket.upload(&dir, "dcp-mesh");
        bucket.serve(&mut dir);

        dir.run(&format!("dcp-rows {}", cloud.address("dcp-mesh")))
            .assert_success();
    }
}

#[test]
fn a_name_that_is_both_an_object_and_a_folder_is_ambiguous() {
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        bucket.put("m", Model::llama(2).to_bytes());
        bucket.serve(&mut dir);

        dir.run(&format!("m {}", cloud.address("m")))
            .assert_refused(&["both an object and a folder"]);
        dir.run(&format!("m {}", cloud.address("m/")))
            .assert_success();
    }
}

#[test]
fn a_step_that_is_both_an_object_and_a_folder_is_ambiguous() {
    let mut dir = TestDir::new();
    let model = Model::llama(1);
    let mut bucket = FakeBucket::new(Cloud::S3);
    bucket.put("checkpoint-5/model.safetensors", model.to_bytes());
    bucket.put("checkpoint-10", model.to_bytes());
    bucket.put(
        "checkpoint-10/model.safetensors",
        model.tuned(0.01).to_bytes(),
    );
    bucket.serve(&mut dir);

    dir.run("series s3://runs --atol 0")
        .assert_refused(&["both an object and a folder are named checkpoint-10"]);
}

#[test]
fn data_under_a_key_that_ends_in_a_slash_is_not_skipped() {
    for key in ["m/", "m/logs/"] {
        let (mut dir, mut bucket) = mirrored(Cloud::S3);
        bucket.put(key, "data");
        bucket.serve(&mut dir);

        dir.run("m s3://runs/m/ --whole")
            .assert_refused(&[&Cloud::S3.address(key), "holds data"]);
        dir.run("m s3://runs/m/").assert_success();
    }
}

#[test]
fn an_object_with_data_is_no_marker() {
    let (mut dir, mut bucket) = mirrored(Cloud::S3);
    bucket.put("m/logs_$folder$", "data");
    bucket.serve(&mut dir);

    dir.run("m s3://runs/m --whole").assert_gate_failed();
}

#[test]
fn a_folder_is_called_as_it_was_typed() {
    let (mut dir, mut bucket) = mirrored(Cloud::S3);
    bucket.put("m/ema/model.safetensors", Model::llama(1).to_bytes());
    bucket.serve(&mut dir);

    for address in ["s3://runs/m", "s3://runs/m/"] {
        let screen = dir.run(&format!("m {address}")).assert_success().stdout;

        assert_contains(&screen, &format!("passed over in {address}: ema/"));
    }
}

#[test]
fn a_note_that_a_local_folder_shares_is_given_once() {
    let (mut dir, mut bucket) = mirrored(Cloud::S3);
    dir.save("m/ema/model.safetensors", &Model::llama(1));
    bucket.upload(&dir, "m");
    bucket.serve(&mut dir);

    let screen = dir.run("series m s3://runs/m").assert_success().stdout;

    assert_eq!(screen.matches("passed over").count(), 1, "{screen}");
}
