//! What distributed trainers save: each tensor cut into shards, over the files of several ranks.
//!
//! | layout | says where a shard belongs in |
//! |---|---|
//! | [`dcp`], which is `torch.distributed.checkpoint` | one pickle that lists them all |
//! | its [`sharded_safetensors`] | each file's header |
//! | [`rank_files`] of `DTensor`s | each tensor's placements |
//! | DeepSpeed's [`zero`] | the order of the parameters in a flat buffer |
//!
//! Each hands its shards to an [`assembly`], which makes whole tensors of them. The caller finds the
//! files, and opens them.

mod assembly;
pub(crate) mod dcp;
pub(crate) mod rank_files;
pub(crate) mod sharded_safetensors;
pub(crate) mod zero;
