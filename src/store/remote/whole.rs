//! Files that come whole, from a server that ignores `Range`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::body::receive_whole;
use super::fault::Fault;
use super::reply::Reply;

/// How much of one checkpoint is held whole.
const MAX_HELD_WHOLE: u64 = 64 << 20;

/// The memory that one checkpoint's whole files may take. Its clones share it.
#[derive(Clone, Default)]
pub(super) struct Allowance {
    used: Arc<AtomicU64>,
}

impl Allowance {
    /// All of the reply's body. Fails if that is more than is left.
    pub fn receive(&self, reply: &mut Reply) -> Result<Vec<u8>, Fault> {
        let left = MAX_HELD_WHOLE.saturating_sub(self.used.load(Relaxed));
        let bytes = receive_whole(reply, left)?;
        self.used.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes)
    }
}
