//! A first pass over a pickle, which finds the memo keys that it ever refers to.
//!
//! Python stores every container in the memo, and refers to few of them again. The machine can drop
//! the others once it knows which they are.

use std::io::BufRead;

use foldhash::HashSet;

use super::input::Input;
use super::memory::{self, MEMO_ENTRY_BYTES};
use super::opcode as op;
use crate::error::Result;

pub(super) fn recalled_keys(mut input: Input<impl BufRead>) -> Result<HashSet<u32>> {
    let mut keys = HashSet::default();
    loop {
        match input.byte()? {
            op::STOP => return Ok(keys),
            opcode @ (op::GET | op::BINGET | op::LONG_BINGET) => {
                keys.insert(input.memo_key(opcode)?);
                memory::check_held(keys.len() * MEMO_ENTRY_BYTES)?;
            }
            opcode => skip_argument(&mut input, opcode)?,
        }
    }
}

/// An opcode that we do not know is taken to have none. The machine refuses it when it gets there.
fn skip_argument(input: &mut Input<impl BufRead>, opcode: u8) -> Result<()> {
    let len = match opcode {
        op::PROTO | op::BININT1 | op::BINPUT => 1,
        op::BININT2 => 2,
        op::BININT | op::LONG_BINPUT => 4,
        op::FRAME | op::BINFLOAT => 8,
        op::LONG1 | op::SHORT_BINSTRING | op::SHORT_BINUNICODE | op::SHORT_BINBYTES => {
            input.unsigned::<1>()?
        }
        op::LONG4 | op::BINSTRING | op::BINUNICODE | op::BINBYTES => input.unsigned::<4>()?,
        op::BINUNICODE8 | op::BINBYTES8 | op::BYTEARRAY8 => input.unsigned::<8>()?,
        op::INT | op::LONG | op::FLOAT | op::PUT => {
            input.line()?;
            0
        }
        op::GLOBAL | op::INST => {
            let _module = input.line()?;
            let _name = input.line()?;
            0
        }
        _ => 0,
    };
    input.skip(len)
}
