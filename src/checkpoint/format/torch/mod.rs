//! PyTorch: a pickle that describes tensors, and the storages that they are views of.
//!
//! Reading takes four steps:
//!
//! 1. [`archive`] or [`legacy`], whichever the file is, finds the pickle and each [`storage`].
//! 2. [`pickle`] reads the pickle as data.
//! 3. [`walk`] names what it holds. It asks [`rebuild`] and [`array`](mod@array) which values are
//!    tensors. One whose values we cannot read is [`unread`], and one made of others is [`composite`].
//! 4. [`ledger`] finds any data that the walk has not listed.
//!
//! A [`distributed`] trainer saves several files, each of which has some [`shards`] of a tensor.

mod archive;
mod array;
mod array_dtype;
mod budget;
mod composite;
pub(crate) mod distributed;
mod dtensor;
mod dtype;
mod ledger;
mod legacy;
mod pickle;
mod placement;
mod rebuild;
mod shards;
mod spelling;
mod storage;
mod tensor;
mod unread;
mod walk;

pub(super) use archive::{find_pickle, read_archive};
pub(super) use legacy::read_legacy;
pub(super) use pickle::opcode;
