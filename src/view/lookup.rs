//! One-byte codes as the values that a table gives them.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::map::derived;
use super::{Values, View};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::{self, CodeTable};

/// The table's entry for each one-byte code.
pub(crate) fn lookup(codes: View, table: &'static CodeTable) -> View {
    derived(codes, Dtype::F32, move |codes, start, out| {
        read_entries(codes, table, start, out)
    })
}

/// As [`lookup`], where the table is a tensor of at most 256 entries. It is not read until the
/// codes are.
pub(crate) fn lookup_in(codes: View, table: View, table_len: usize) -> View {
    Arc::new(StoredLookup {
        codes,
        table,
        table_len,
    })
}

struct StoredLookup {
    codes: View,
    table: View,
    table_len: usize,
}

impl Values for StoredLookup {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let mut table: CodeTable = [0.0; _];
        self.table.read_f32(0, &mut table[..self.table_len])?;
        read_entries(&self.codes, &table, start, out)
    }

    fn announce(&self) {
        self.table.announce();
        self.codes.announce();
    }
}

fn read_entries(codes: &View, table: &CodeTable, start: u64, out: &mut [u8]) -> Result<()> {
    let out: &mut [f32] = cast_slice_mut(out);
    let codes = codes.take(start, out.len())?;
    kernel::look_up(&codes, table, out);
    Ok(())
}
