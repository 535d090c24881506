//! A tensor that is read in many passes, and that memory cannot hold, is still fetched once.

use crate::support::TestDir;
use crate::support::server::{Response, Server};

/// More than the 72 MiB that stdiff keeps behind its readers, with the 24 MiB ahead of them.
const DATA_LEN: usize = 104 << 20;
/// The widest dtype has the fewest elements to compare.
const ELEMENT_LEN: usize = 16;
/// A prime count of floats, after which the data repeats. So no two ranges that are fetched are alike.
const PERIOD: usize = 10_007;

/// A `.npy` file in column-major order, with columns of this many bytes.
fn column_major_npy(column_len: usize) -> Vec<u8> {
    let rows = column_len / ELEMENT_LEN;
    let columns = DATA_LEN / column_len;
    let header =
        format!("{{'descr': '<c16', 'fortran_order': True, 'shape': ({rows}, {columns})}}\n");
    let mut file = b"\x93NUMPY\x01\x00".to_vec();
    file.extend((header.len() as u16).to_le_bytes());
    file.extend(header.as_bytes());

    let file_len = file.len() + DATA_LEN;
    let period: Vec<f64> = (0..PERIOD).map(|index| index as f64).collect();
    while file.len() < file_len {
        file.extend_from_slice(bytemuck::cast_slice(&period));
    }
    file.truncate(file_len);
    file
}

#[track_caller]
fn assert_fetched_about_once(file: Vec<u8>) {
    let dir = TestDir::new();
    dir.write("m.npy", &file);
    let server = Server::start(move |request| Response::ranged(request, &file));

    dir.run(&format!("m.npy {}/m.npy --threads 2", server.url))
        .assert_success();

    let times = server.bytes_sent() as f64 / DATA_LEN as f64;
    assert!(times < 1.2, "fetched {times} times");
}

#[test]
fn a_large_transposed_tensor_is_fetched_once() {
    assert_fetched_about_once(column_major_npy(32 << 10));
}

/// Each pass then reads every byte, and not only its own.
#[test]
fn so_is_one_whose_stored_runs_are_short() {
    assert_fetched_about_once(column_major_npy(2 << 10));
}
