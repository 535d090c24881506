//! No ZIP archive passes if one reader would find other members in it than another.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::{TestDir, assert_contains, offset_of, read_fixture};

const NPZ: &str = "formats/stored.npz";
const TORCH: &str = "formats/zip.bin";
const END_SIGNATURE: &[u8] = b"PK\x05\x06";
/// Where the end record has its two counts of members, and the directory's size.
const COUNT_OFFSETS: [usize; 2] = [8, 10];
const DIRECTORY_LEN_OFFSET: usize = 12;
/// Where the first member's local header has its name.
const FIRST_NAME_OFFSET: usize = 30;

fn with_member(fixture: &str, path: &str) -> Vec<u8> {
    let mut writer = ZipWriter::new_append(Cursor::new(read_fixture(fixture))).unwrap();
    writer
        .start_file(path, SimpleFileOptions::default())
        .unwrap();
    writer.write_all(b"data").unwrap();
    writer.finish().unwrap().into_inner()
}

#[track_caller]
fn assert_ambiguous(archive: &[u8]) {
    let dir = TestDir::new();
    dir.write("archive", archive);
    dir.run("archive archive")
        .assert_refused(&["readers would disagree"]);
}

#[test]
fn a_low_count_hides_no_member() {
    for fixture in [NPZ, TORCH] {
        let mut archive = read_fixture(fixture);
        let end = offset_of(&archive, END_SIGNATURE);
        for offset in COUNT_OFFSETS {
            archive[end + offset] -= 1;
            assert_ambiguous(&archive);
        }
    }
}

#[test]
fn the_directory_ends_at_the_end_record() {
    let mut archive = read_fixture(NPZ);
    assert_ambiguous(&archive.repeat(2));

    let end = offset_of(&archive, END_SIGNATURE);
    archive[end + DIRECTORY_LEN_OFFSET] ^= 1;
    assert_ambiguous(&archive);
}

#[test]
fn a_member_has_one_name() {
    assert_ambiguous(&with_member(NPZ, "a.npy\0b"));

    let mut archive = read_fixture(NPZ);
    archive[FIRST_NAME_OFFSET] ^= 1;
    assert_ambiguous(&archive);
}

#[test]
fn a_folder_hides_no_data() {
    assert_ambiguous(&with_member(NPZ, "folder/"));
}

#[test]
fn a_member_that_torch_could_take_for_another_is_malformed() {
    for path in ["other/data.pkl", "zip/DATA.PKL"] {
        let dir = TestDir::new();
        dir.write("archive", with_member(TORCH, path));
        let violations = dir.json("archive archive").violations();
        assert!(violations.concat().contains("malformed"), "{path}");
    }
}

#[test]
fn an_earlier_archive_in_the_same_file_is_not_passed_over() {
    let mut file = Cursor::new(read_fixture(NPZ));
    file.set_position(file.get_ref().len() as u64);
    let mut later = ZipWriter::new(file);
    let mut earlier = ZipArchive::new(Cursor::new(read_fixture(NPZ))).unwrap();
    later.raw_copy_file(earlier.by_index(0).unwrap()).unwrap();
    let dir = TestDir::new();
    dir.write("twice", later.finish().unwrap().into_inner());

    let screen = dir.run("twice twice").assert_gate_failed().stdout;

    assert_contains(&screen, "belong to no member");
}

#[test]
fn a_byte_order_that_torch_does_not_know_is_refused() {
    let mut archive = read_fixture(TORCH);
    let byte_order = offset_of(&archive, b"little");
    archive[byte_order] = b'L';
    let dir = TestDir::new();
    dir.write("archive", archive);

    dir.run("archive archive").assert_refused(&["byteorder"]);
}
