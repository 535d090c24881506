//! PyTorch, NumPy and GGUF, against files that their own libraries wrote (scripts/fixtures/formats.py).

use stdiff::{Checkpoint, ErrorKind, Options};

use crate::support::*;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixtures("formats").join(name)).unwrap()
}

#[test]
fn each_file_equals_what_its_library_reads_from_it() {
    let torch = [
        ("zip.bin", "zip"),
        ("deflated.bin", "zip"),
        ("legacy.bin", "legacy"),
        ("module.pt", "module"),
    ];
    let gguf = [
        ("llama.gguf", "llama"),
        ("qwen2-00002-of-00002.gguf", "qwen2"),
        ("qwen3.gguf", "qwen3"),
        ("gemma2.gguf", "gemma2"),
    ];
    for (file, twin) in torch.into_iter().chain(gguf).chain([
        ("extras.pt", "extras"),
        ("framed.pt", "framed"),
        ("stored.npz", "arrays"),
        ("one.npy", "one"),
    ]) {
        Desk::in_fixtures("formats").exits(0, &format!("{file} {twin}.safetensors"));
        Desk::in_fixtures("formats").exits(0, &format!("{twin}.safetensors {file}"));
    }
}

#[test]
fn a_compressed_member_is_read_whole() {
    let report = Desk::in_fixtures("formats").json("arrays.safetensors compressed.npz");
    assert_eq!(report.counts(), "1 added, 4 unchanged");
    assert_near(&report.row("long")["after"]["stats"]["mean"], 3.95, 1e-12);
}

#[test]
fn gguf_blocks_are_decoded_and_other_types_are_bytes() {
    let desk = Desk::in_fixtures("formats");
    assert_eq!(
        desk.json("blocks.safetensors blocks.gguf --allow retyped --max-rel-l2 1e-7")
            .violations(),
        ["opaque not-compared"]
    );
    desk.exits(0, "blocks.gguf blocks.gguf");
    assert!(
        desk.exits(0, "inspect blocks.gguf --metadata")
            .contains("100 items")
    );
    assert!(
        desk.exits(1, "llama.safetensors blocks.gguf")
            .contains("\"test\" is not in stdiff's table")
    );
    assert_eq!(
        desk.json("llama.safetensors llama.gguf --raw --no-renames")
            .counts(),
        "11 added, 11 removed"
    );
}

#[test]
fn one_token_of_a_long_vocabulary_is_a_difference() {
    let mut other = fixture("blocks.gguf");
    let at = other
        .windows(7)
        .position(|window| window == b"token77")
        .unwrap();
    other[at] = b'T';
    let desk = Desk::new();
    desk.write("a", fixture("blocks.gguf")).write("b", other);
    assert_eq!(desk.json("a b").list("metadata")[0]["key"], "vocabulary");
}

#[test]
fn a_training_checkpoint_has_dotted_names_and_its_plain_values_are_metadata() {
    let report = Desk::in_fixtures("formats").json("inspect training.ckpt");
    assert_eq!(
        report.row("optimizer.state.0.exp_avg")["shape"],
        report.row("model.0.weight")["shape"]
    );
    let metadata = &report.0["metadata"];
    assert_eq!(
        [
            &metadata["epoch"],
            &metadata["optimizer.param_groups.0.betas"]
        ],
        ["3", "[0.9, 0.999]"]
    );
    assert!(
        metadata["args"]
            .as_str()
            .unwrap()
            .starts_with("<argparse.Namespace")
    );
}

#[test]
fn a_trainers_other_files_are_passed_over() {
    let desk = Desk::new();
    desk.write("run/pytorch_model.bin", fixture("zip.bin"))
        .write("run/optimizer.pt", fixture("training.ckpt"));
    assert!(
        desk.write("twin", fixture("zip.safetensors"))
            .exits(0, "run twin")
            .contains("optimizer.pt")
    );
}

#[test]
fn a_torch_dtype_that_we_cannot_decode_is_compared_by_its_bytes() {
    assert_eq!(
        Desk::in_fixtures("formats")
            .json("chalf.pt chalf.pt")
            .counts(),
        "1 unchanged"
    );
}

#[test]
fn data_after_the_end_is_malformed() {
    for name in ["legacy.bin", "llama.gguf", "one.npy"] {
        let desk = Desk::new();
        desk.write("a", fixture(name))
            .write("b", fixture(name).repeat(2));
        assert_eq!(desk.json("a b").violations(), ["- malformed"], "{name}");
    }
}

#[test]
fn gguf_mapping_holds_across_a_wrapper() {
    Desk::in_fixtures("formats").exits(
        0,
        r"gemma2.safetensors gemma2.gguf --rename ^model\.= --allow renamed",
    );
}

#[test]
fn a_split_gguf_needs_all_its_parts() {
    let desk = Desk::new();
    desk.write(
        "m-00001-of-00002.gguf",
        fixture("qwen2-00001-of-00002.gguf"),
    )
    .refuses("inspect m-00001-of-00002.gguf", &["m-00002-of-00002"]);
    desk.write("blob", fixture("qwen2-00001-of-00002.gguf"))
        .refuses("inspect blob", &["split over 2"]);
}

#[test]
fn no_prefix_of_a_file_is_taken_for_the_whole() {
    for name in [
        "zip.bin",
        "legacy.bin",
        "stored.npz",
        "one.npy",
        "blocks.gguf",
        "zip.safetensors",
    ] {
        let bytes = fixture(name);
        // GGUF ends in padding, which holds no data.
        for len in (16..bytes.len() - 32).step_by(13) {
            assert_eq!(
                Checkpoint::from_bytes(name, bytes[..len].to_vec())
                    .unwrap_err()
                    .kind(),
                ErrorKind::Truncated,
                "{name} at {len}"
            );
        }
    }
}

#[test]
fn a_damaged_file_is_refused_or_read_without_a_panic() {
    let rng = &mut fastrand::Rng::with_seed(0);
    for name in [
        "zip.bin",
        "deflated.bin",
        "legacy.bin",
        "module.pt",
        "compressed.npz",
        "one.npy",
        "blocks.gguf",
    ] {
        let refused = (0..150).filter(|_| {
            let mut bytes = fixture(name);
            let at = rng.usize(..bytes.len().min(3000));
            bytes[at] = rng.u8(..);
            Checkpoint::from_bytes(name, bytes)
                .and_then(|damaged| stdiff::compare(&damaged, &damaged, &Options::default()))
                .is_err()
        });
        assert!(refused.count() > 0, "{name}");
    }
}

/// A legacy torch file around one pickle, with a storage "0" of four `F32` zeros.
fn legacy(pickle: &[u8]) -> Vec<u8> {
    let start = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.";
    let storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x04NtQq\x000";
    [
        &start[..],
        storage,
        pickle,
        b".]U\x010a.",
        &4u64.to_le_bytes(),
        &[0; 16],
    ]
    .concat()
}

#[test]
fn pickles_that_would_hang_or_leave_their_storage_are_refused() {
    let tensor = |shape: &[u8], stride: u8| {
        [
            b"ctorch._utils\n_rebuild_tensor_v2\n(h\x00K\x00(",
            shape,
            b"t(K",
            &[stride],
            b"t\x89}tR",
        ]
        .concat()
    };
    let doubling: Vec<u8> = [b"]q\x01".to_vec(), b"h\x01\x86q\x01".repeat(60)].concat();
    let desk = Desk::new();
    desk.write("good", legacy(&tensor(b"K\x04", 1)))
        .exits(0, "good good");
    for (pickle, cause) in [
        (tensor(b"K\x04", 2), "leave its storage"),
        (tensor(b"\x8a\x06\0\0\0\0\0\x01", 0), "expand"),
        (b"]q\x01h\x01a".to_vec(), "refers to itself"),
        ([b")".to_vec(), vec![0x85; 100_000]].concat(), "nested"),
        (doubling, "unfolds"),
        (b"X\xff\xff\xff\x7f".to_vec(), "truncated"),
    ] {
        desk.write("bad", legacy(&pickle))
            .refuses("inspect bad", &["bad", cause]);
    }
}

#[test]
fn a_pickle_is_never_run() {
    let desk = Desk::new();
    let report = desk
        .write("m", legacy(b"}U\x01xcos\nmkdir\n(U\x03rantRs"))
        .json("inspect m");
    assert!(
        report.0["metadata"]["x"]
            .as_str()
            .unwrap()
            .starts_with("<os.mkdir")
            && !desk.path.join("ran").exists()
    );
}

#[test]
fn counts_and_sizes_past_the_file_are_refused() {
    let desk = Desk::new();
    let header = |tensors: u64| [&b"GGUF\x03\0\0\0"[..], &tensors.to_le_bytes(), &[0; 8]].concat();
    desk.write("counts", header(u64::MAX))
        .refuses("inspect counts", &["truncated"]);
    desk.write("big-endian", b"GGUF\0\0\0\x03")
        .refuses("inspect big-endian", &["big-endian"]);

    // The size of the first member, as the archive's directory states it.
    let mut archive = fixture("compressed.npz");
    let size = archive
        .windows(4)
        .position(|window| window == b"PK\x01\x02")
        .unwrap()
        + 24;
    archive[size..][..4].copy_from_slice(&(3u32 << 30).to_le_bytes());
    desk.write("bomb", &archive)
        .refuses("inspect bomb", &["inflates"]);
}
