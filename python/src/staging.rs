//! Tensors that cannot be read where they lie, such as those on a GPU. Each is copied to the host when
//! it is first read, and let go when it has been read through.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use stdiff::{ByteSource, Result};

use crate::error::bug;
use crate::job::Caller;
use crate::memory::Memory;

/// How many partly read copies a side keeps. A quantized weight is read together with its scales, its
/// zero points and its group indices, and with fewer each chunk would copy them all again.
const MAX_HELD: usize = 4;

/// The host copies of one side.
pub struct Staging {
    caller: Caller,
    /// The one that was read last is at the back.
    held: Mutex<VecDeque<HostCopy>>,
}

struct HostCopy {
    /// The [`Staged::id`] of its tensor.
    id: usize,
    memory: Arc<Memory>,
    unread_bytes: u64,
}

impl Staging {
    pub fn new(caller: &Caller) -> Arc<Self> {
        Arc::new(Self {
            caller: caller.clone(),
            held: Mutex::default(),
        })
    }
}

/// One such tensor in a job.
pub struct Staged {
    /// Tells it from the others of its side.
    pub id: usize,
    pub length: u64,
    /// Returns a [`Memory`] of that length, in row-major order.
    pub fetch: Arc<Py<PyAny>>,
    pub staging: Arc<Staging>,
}

impl Staged {
    /// Its copy, from which `bytes` are about to be read.
    fn memory(&self, bytes: u64) -> Result<Arc<Memory>> {
        // The lock is held while copying, so that threads which want one tensor share one copy.
        let held = self.staging.held.lock();
        let mut held = held.map_err(|_| bug("a thread panicked"))?;
        let position = held.iter().position(|copy| copy.id == self.id);
        let mut copy = match position.and_then(|position| held.remove(position)) {
            Some(copy) => copy,
            None => {
                if held.len() == MAX_HELD {
                    held.pop_front();
                }
                self.copy_to_host()?
            }
        };
        let memory = copy.memory.clone();
        copy.unread_bytes = copy.unread_bytes.saturating_sub(bytes);
        if copy.unread_bytes > 0 {
            held.push_back(copy);
        }
        Ok(memory)
    }

    fn copy_to_host(&self) -> Result<HostCopy> {
        let fetch = self.fetch.clone();
        let caller = &self.staging.caller;
        let memory: Memory = caller.call(move |py| fetch.bind(py).call0()?.extract())?;
        Ok(HostCopy {
            id: self.id,
            memory: Arc::new(memory),
            unread_bytes: self.length,
        })
    }
}

impl ByteSource for Staged {
    fn byte_len(&self) -> u64 {
        self.length
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.memory(out.len() as u64)?.read(offset, out)
    }
}
