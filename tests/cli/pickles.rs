//! A crafted pickle cannot run code, read outside its storage, or make stdiff hang.

use crate::support::TestDir;

// Opcodes, as CPython's `pickle` module names them.
const APPEND: u8 = b'a';
const BINGET: u8 = b'h';
const BININT1: u8 = b'K';
const BINPERSID: u8 = b'Q';
const BINPUT: u8 = b'q';
const BINUNICODE: u8 = b'X';
const BUILD: u8 = b'b';
const EMPTY_DICT: u8 = b'}';
const EMPTY_LIST: u8 = b']';
const EMPTY_TUPLE: u8 = b')';
const GLOBAL: u8 = b'c';
const LONG1: u8 = 0x8a;
const MARK: u8 = b'(';
const NEWFALSE: u8 = 0x89;
const NONE: u8 = b'N';
const POP: u8 = b'0';
const PROTO: u8 = 0x80;
const REDUCE: u8 = b'R';
const SETITEM: u8 = b's';
const SHORT_BINSTRING: u8 = b'U';
const STOP: u8 = b'.';
const TUPLE: u8 = b't';
const TUPLE1: u8 = 0x85;
const TUPLE2: u8 = 0x86;

/// The number that opens a legacy torch file, in little-endian order.
const TORCH_MAGIC: &[u8] = b"\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// The key and the size of the one storage in a [`legacy_file`].
const STORAGE_KEY: &str = "0";
const STORAGE_ELEMENTS: u8 = 4;

/// The memo slot that holds the storage, and one that a test may use.
const STORAGE_SLOT: u8 = 0;
const SPARE_SLOT: u8 = 1;

fn string(text: &str) -> Vec<u8> {
    [&[SHORT_BINSTRING, text.len() as u8], text.as_bytes()].concat()
}

fn small_int(value: u8) -> Vec<u8> {
    vec![BININT1, value]
}

fn long_int(little_endian: &[u8]) -> Vec<u8> {
    [&[LONG1, little_endian.len() as u8], little_endian].concat()
}

fn global(module: &str, name: &str) -> Vec<u8> {
    [vec![GLOBAL], format!("{module}\n{name}\n").into_bytes()].concat()
}

fn tuple(items: &[Vec<u8>]) -> Vec<u8> {
    [vec![MARK], items.concat(), vec![TUPLE]].concat()
}

fn call(function: Vec<u8>, args: &[Vec<u8>]) -> Vec<u8> {
    [function, tuple(args), vec![REDUCE]].concat()
}

/// A vector that views the storage from its start.
fn tensor(size: Vec<u8>, stride: u8) -> Vec<u8> {
    let storage = vec![BINGET, STORAGE_SLOT];
    let offset = small_int(0);
    let shape = tuple(&[size]);
    let strides = tuple(&[small_int(stride)]);
    let requires_grad = vec![NEWFALSE];
    let hooks = vec![EMPTY_DICT];
    call(
        global("torch._utils", "_rebuild_tensor_v2"),
        &[storage, offset, shape, strides, requires_grad, hooks],
    )
}

/// A legacy torch file of the value that the opcodes in `object` build, with a storage of zeros.
fn legacy_file(object: &[u8]) -> Vec<u8> {
    let mut file = vec![PROTO, 2];
    file.extend(long_int(TORCH_MAGIC));
    file.push(STOP);
    file.extend([NONE, STOP]); // The version of the format.
    file.extend([NONE, STOP]); // Facts about the machine that wrote it.

    file.extend(tuple(&[
        string("storage"),
        global("torch", "FloatStorage"),
        string(STORAGE_KEY),
        string("cpu"),
        small_int(STORAGE_ELEMENTS),
        vec![NONE],
    ]));
    file.extend([BINPERSID, BINPUT, STORAGE_SLOT, POP]);
    file.extend(object);
    file.push(STOP);

    // The list of storage keys comes last, and then each storage with its size.
    file.push(EMPTY_LIST);
    file.extend(string(STORAGE_KEY));
    file.extend([APPEND, STOP]);
    file.extend(u64::from(STORAGE_ELEMENTS).to_le_bytes());
    file.extend([0; STORAGE_ELEMENTS as usize * size_of::<f32>()]);
    file
}

#[track_caller]
fn assert_refused(object: &[u8], cause: &str) {
    let dir = TestDir::new();
    dir.write("bad", legacy_file(object));
    dir.run("inspect bad").assert_refused(&["bad", cause]);
}

/// Without this, the tests below could be refused for a fault of [`legacy_file`] itself.
#[test]
fn a_tensor_that_fits_its_storage_is_read() {
    let dir = TestDir::new();
    dir.write("good", legacy_file(&tensor(small_int(STORAGE_ELEMENTS), 1)));

    dir.run("good good").assert_success();
}

#[test]
fn a_stride_that_leaves_the_storage_is_refused() {
    let every_other_element = tensor(small_int(STORAGE_ELEMENTS), 2);

    assert_refused(&every_other_element, "leave its storage");
}

#[test]
fn one_element_expanded_to_terabytes_is_refused() {
    let two_to_the_40 = long_int(&[0, 0, 0, 0, 0, 1]);

    assert_refused(&tensor(two_to_the_40, 0), "expand");
}

#[test]
fn a_list_that_holds_itself_is_refused() {
    let list = [EMPTY_LIST, BINPUT, SPARE_SLOT, BINGET, SPARE_SLOT, APPEND];

    assert_refused(&list, "refers to itself");
}

#[test]
fn deep_nesting_is_refused() {
    let tuples = [vec![EMPTY_TUPLE], vec![TUPLE1; 100_000]].concat();

    assert_refused(&tuples, "nested");
}

#[test]
fn a_value_that_doubles_at_every_level_is_refused() {
    let mut pairs = vec![EMPTY_LIST, BINPUT, SPARE_SLOT];
    for _ in 0..60 {
        pairs.extend([BINGET, SPARE_SLOT, TUPLE2, BINPUT, SPARE_SLOT]);
    }

    assert_refused(&pairs, "unfolds");
}

#[test]
fn a_string_longer_than_the_file_is_refused() {
    let mut string_without_text = vec![BINUNICODE];
    string_without_text.extend(i32::MAX.to_le_bytes());

    assert_refused(&string_without_text, "truncated");
}

#[test]
fn a_call_is_described_and_never_run() {
    let mkdir = call(global("os", "mkdir"), &[string("ran")]);
    let dict = [vec![EMPTY_DICT], string("x"), mkdir, vec![SETITEM]].concat();
    let dir = TestDir::new();
    dir.write("m", legacy_file(&dict));

    let report = dir.json("inspect m");

    let description = report["metadata"]["x"].as_str().unwrap();
    assert!(description.starts_with("<os.mkdir"), "{description}");
    assert!(!dir.path("ran").exists());
}

#[test]
fn a_storage_that_nothing_refers_to_is_named_and_fails() {
    let dir = TestDir::new();
    dir.write("m", legacy_file(&[EMPTY_DICT]));

    assert_eq!(dir.json("m m").violations(), ["<storage 0> not-compared"]);
}

#[test]
fn a_tensor_that_is_altered_once_built_is_not_compared() {
    let altered = [tensor(small_int(1), 1), vec![EMPTY_TUPLE, BUILD]].concat();
    let dir = TestDir::new();
    dir.write("m", legacy_file(&altered));

    assert_eq!(dir.json("m m").violations(), ["tensor not-compared"]);
}
