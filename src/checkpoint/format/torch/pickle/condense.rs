//! Reads a pickle of a great many small objects, in a tenth of the memory.
//!
//! As soon as an object is built, a [`Condenser`] may take what it needs from it. The object then
//! becomes a number, and the values that it was made from are dropped.

use std::sync::Arc;

use foldhash::HashSet;

use super::input::Input;
use super::{Id, Pickle, machine, recalls};
use crate::error::Result;
use crate::store::{Reader, Store};

/// The largest such pickle. Other limits come first for all but very long names.
const MAX_BYTES: u64 = 500_000_000;

pub(in crate::checkpoint::format::torch) trait Condenser {
    /// The number under which it has kept `object`. `None` leaves that as it is.
    fn condense(&mut self, pickle: &Pickle, object: Id) -> Option<u32>;
}

/// What the machine needs in order to drop values.
pub(super) struct Condensing<'a> {
    pub condenser: &'a mut dyn Condenser,
    /// The memo keys that the pickle refers to. No other value is stored in the memo.
    pub recalled_keys: HashSet<u32>,
}

/// Reads a store that is one pickle.
pub(in crate::checkpoint::format::torch) fn read_condensed(
    store: &Arc<dyn Store>,
    condenser: &mut dyn Condenser,
) -> Result<Pickle> {
    let input = || {
        store.announce(0..store.len().min(MAX_BYTES));
        Input::with_limit(Reader::buffered(store, 0), store.len(), MAX_BYTES)
    };
    let recalled_keys = recalls::recalled_keys(input())?;
    let condensing = Condensing {
        condenser,
        recalled_keys,
    };
    machine::read_condensing(input(), condensing)
}

#[cfg(test)]
mod tests {
    use super::super::{Value, opcode as op};
    use super::*;
    use crate::store::Memory;

    /// Keeps the attribute `x` of every object.
    #[derive(Default)]
    struct Xs(Vec<Option<u64>>);

    impl Condenser for Xs {
        fn condense(&mut self, pickle: &Pickle, object: Id) -> Option<u32> {
            self.0.push(pickle.unsigned(pickle.attribute(object, "x")?));
            Some(self.0.len() as u32 - 1)
        }
    }

    /// An object whose `x` is what `value` leaves on the stack.
    fn object(value: &[u8]) -> Vec<u8> {
        [b"h\x00)\x81\x94}\x94\x8c\x01x\x94", value, b"sb"].concat()
    }

    /// Reads a tuple of `items`. The memo starts with the class, and an empty list.
    fn read(items: &[&[u8]], xs: &mut Xs) -> Pickle {
        let bytes = [b"cm\nC\n\x940]\x940(", &items.concat()[..], b"t."].concat();
        let name = String::new();
        let store: Arc<dyn Store> = Arc::new(Memory { name, bytes });
        read_condensed(&store, xs).unwrap()
    }

    #[test]
    fn an_object_leaves_one_value() {
        let mut xs = Xs::default();
        let one = read(&[&object(b"K\x07")], &mut Xs::default());

        let many = read(&[&object(b"K\x07").repeat(100)], &mut xs);

        assert_eq!(xs.0, [Some(7); 100]);
        assert_eq!(many.ids().count(), one.ids().count() + 99);
    }

    #[test]
    fn a_value_that_is_recalled_outlives_its_object() {
        let mut xs = Xs::default();
        let stores_it = object(&[op::BININT1, 7, op::BINPUT, 200]);

        read(&[&stores_it, &object(&[op::BINGET, 200])], &mut xs);

        assert_eq!(xs.0, [Some(7); 2]);
    }

    #[test]
    fn a_value_that_was_put_into_an_older_list_outlives_its_object() {
        let appends_it = object(&[op::BINGET, 1, op::BININT1, 7, op::APPEND]);
        let others = object(b"K\x08").repeat(10);

        let pickle = read(
            &[&appends_it, &others, &[op::BINGET, 1]],
            &mut Xs::default(),
        );

        let &list = pickle.list(pickle.root).unwrap().last().unwrap();
        let item = pickle.list(list).unwrap()[0];
        assert!(matches!(pickle.get(item), Value::Int(7)));
    }
}
