//! The stack machine that a pickle is a program for. It follows CPython's `pickle._Unpickler`.

use std::io::BufRead;
use std::mem;

use foldhash::HashMap;

use super::condense::Condensing;
use super::input::Input;
use super::memory::{self, ITEM_BYTES, MARK_BYTES, MEMO_ENTRY_BYTES};
use super::{Call, Id, Pickle, Value, opcode as op};
use crate::error::{Error, Result};

/// Bounds the time: ten times the opcodes that 100,000 tensors take.
const MAX_STEPS: usize = 30_000_000;
/// The steps that [`MAX_VALUES`] condensed objects take.
const MAX_CONDENSING_STEPS: usize = 100_000_000;
/// Just under a power of two, past which the list of values would double its memory.
const MAX_VALUES: usize = 4_000_000;
/// `STACK_GLOBAL` copies a module and a name that the memo can supply again and again. Each is cut to
/// this many characters.
const MAX_NAME_CHARS: usize = 200;

/// Reads one pickle, of the `available` bytes, and nothing past its end.
///
/// `held_bytes` is the memory that the same file takes already, which counts towards the limit.
pub(in crate::checkpoint::format::torch) fn read(
    reader: impl BufRead,
    available: u64,
    held_bytes: usize,
) -> Result<Pickle> {
    Machine::new(Input::new(reader, available), held_bytes).run(MAX_STEPS)
}

pub(super) fn read_condensing(
    input: Input<impl BufRead>,
    condensing: Condensing,
) -> Result<Pickle> {
    let mut machine = Machine::new(input, 0);
    machine.condensing = Some(condensing);
    machine.run(MAX_CONDENSING_STEPS)
}

struct Machine<'a, R> {
    input: Input<R>,
    /// The values so far. It gets its root and its length at the end.
    pickle: Pickle,
    stack: Vec<Id>,
    /// The height of the stack at each `MARK` that is still open.
    marks: Vec<usize>,
    /// The values that the pickle has stored, to refer to them again.
    memo: HashMap<u32, Id>,
    /// How many keys the memo would have, if none were left out of it.
    memo_len: u32,
    /// Every object is made from one, so they all share it.
    empty_tuple: Option<Id>,
    condensing: Option<Condensing<'a>>,
    /// How many values may never be dropped. Each later one is held in one place alone: on the stack,
    /// or in a container that is itself a later one.
    pinned: usize,
}

impl<R: BufRead> Machine<'_, R> {
    fn new(input: Input<R>, held_bytes: usize) -> Self {
        Self {
            input,
            pickle: Pickle {
                values: Vec::new(),
                root: 0,
                len: 0,
                held_bytes,
            },
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::default(),
            memo_len: 0,
            empty_tuple: None,
            condensing: None,
            pinned: 0,
        }
    }

    fn run(mut self, max_steps: usize) -> Result<Pickle> {
        for _ in 0..max_steps {
            let opcode = self.input.byte()?;
            if opcode == op::STOP {
                self.pickle.root = self.pop()?;
                self.pickle.len = self.input.position();
                return Ok(self.pickle);
            }
            self.step(opcode)?;
            memory::check_held(self.pickle.held_bytes + self.working_bytes())?;
            if self.pickle.values.len() > MAX_VALUES {
                break;
            }
        }
        Err(Error::limit(format!(
            "the pickle is past the limit of 4 million values or {} million steps",
            max_steps / 1_000_000
        )))
    }

    /// The memory that is freed once the pickle is read.
    fn working_bytes(&self) -> usize {
        self.stack.len() * ITEM_BYTES
            + self.marks.len() * MARK_BYTES
            + self.memo.len() * MEMO_ENTRY_BYTES
    }

    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            // Neither changes what the opcodes after it mean.
            op::PROTO => {
                let _protocol = self.input.byte()?;
            }
            op::FRAME => {
                let _frame_len = self.input.unsigned::<8>()?;
            }

            op::MARK => self.marks.push(self.stack.len()),
            op::DUP => {
                self.stack.push(self.top()?);
                // The value is now on the stack twice.
                self.pin();
            }
            op::EMPTY_TUPLE => {
                let id = self.shared_empty_tuple();
                self.stack.push(id);
            }
            op::POP => {
                self.pop()?;
            }
            op::POP_MARK => {
                self.pop_to_mark()?;
            }

            op::APPEND => {
                let item = self.pop()?;
                self.append(&[item])?;
            }
            op::APPENDS | op::ADDITEMS => {
                let items = self.pop_to_mark()?;
                self.append(&items)?;
            }
            op::SETITEM => {
                let key_and_value = self.pop_array::<2>()?;
                self.set_items(&key_and_value)?;
            }
            op::SETITEMS => {
                let keys_and_values = self.pop_to_mark()?;
                self.set_items(&keys_and_values)?;
            }
            op::BUILD => {
                let state = self.pop()?;
                self.set_state(state)?;
                self.condense()?;
            }

            op::MEMOIZE => self.memoize(self.memo_len)?,
            op::PUT | op::BINPUT | op::LONG_BINPUT => {
                let key = self.input.memo_key(opcode)?;
                self.memoize(key)?;
            }
            op::GET | op::BINGET | op::LONG_BINGET => {
                let key = self.input.memo_key(opcode)?;
                self.stack.push(self.recall(key)?);
            }

            _ => {
                let value = self.new_value(opcode)?;
                let id = self.add(value);
                self.stack.push(id);
            }
        }
        Ok(())
    }

    /// The value that an opcode pushes.
    fn new_value(&mut self, opcode: u8) -> Result<Value> {
        let value = match opcode {
            op::NONE => Value::None,
            op::NEWTRUE => Value::Bool(true),
            op::NEWFALSE => Value::Bool(false),

            op::BININT1 => Value::Int(self.input.unsigned::<1>()?.into()),
            op::BININT2 => Value::Int(self.input.unsigned::<2>()?.into()),
            op::BININT => Value::Int(i32::from_le_bytes(self.input.array()?).into()),
            op::INT | op::LONG => Value::Int(self.input.decimal()?),
            op::LONG1 => decode_long(self.input.counted_bytes::<1>()?),
            op::LONG4 => decode_long(self.input.counted_bytes::<4>()?),
            op::BINFLOAT => Value::Float(f64::from_be_bytes(self.input.array()?)),
            op::FLOAT => Value::Float(self.input.decimal()?),

            op::SHORT_BINSTRING | op::SHORT_BINUNICODE => {
                decode_text(self.input.counted_bytes::<1>()?)
            }
            op::BINSTRING | op::BINUNICODE => decode_text(self.input.counted_bytes::<4>()?),
            op::BINUNICODE8 => decode_text(self.input.counted_bytes::<8>()?),
            op::SHORT_BINBYTES => Value::Bytes(self.input.counted_bytes::<1>()?),
            op::BINBYTES => Value::Bytes(self.input.counted_bytes::<4>()?),
            op::BINBYTES8 | op::BYTEARRAY8 => Value::Bytes(self.input.counted_bytes::<8>()?),

            op::EMPTY_LIST | op::EMPTY_SET => Value::List(Vec::new()),
            op::TUPLE1 => Value::List(self.pop_array::<1>()?.into()),
            op::TUPLE2 => Value::List(self.pop_array::<2>()?.into()),
            op::TUPLE3 => Value::List(self.pop_array::<3>()?.into()),
            op::LIST | op::TUPLE | op::FROZENSET => Value::List(self.pop_to_mark()?),
            op::EMPTY_DICT => Value::Dict(Vec::new()),
            op::DICT => Value::Dict(self.pop_to_mark()?),

            op::GLOBAL => self.global_from_input()?,
            op::STACK_GLOBAL => self.global_from_stack()?,
            op::REDUCE | op::NEWOBJ => {
                let [function, arguments] = self.pop_array()?;
                match self.bytes_made_by(function, arguments) {
                    Some(bytes) => Value::Bytes(bytes),
                    None => new_call(function, arguments, None),
                }
            }
            op::NEWOBJ_EX => {
                let [class, arguments, keyword_arguments] = self.pop_array()?;
                new_call(class, arguments, Some(keyword_arguments))
            }
            op::OBJ | op::INST => self.instance(opcode)?,
            op::BINPERSID => Value::Persistent(self.pop()?),

            _ => {
                let cause = format!("opcode {opcode:#04x} is not one that torch writes");
                return Err(self.input.invalid(&cause));
            }
        };
        Ok(value)
    }

    fn global_from_input(&mut self) -> Result<Value> {
        let module = self.input.line()?;
        let name = self.input.line()?;
        Ok(Value::Global(format!("{module}.{name}").into()))
    }

    fn global_from_stack(&mut self) -> Result<Value> {
        let parts = self.pop_array()?.map(|id| &self.pickle.values[id as usize]);
        let [Value::Text(module), Value::Text(name)] = parts else {
            return Err(self.input.invalid("a class is not named by text"));
        };
        let global = format!("{module:.MAX_NAME_CHARS$}.{name:.MAX_NAME_CHARS$}");
        Ok(Value::Global(global.into()))
    }

    /// `OBJ` has its class on the stack, under the arguments. `INST` names it in the input.
    fn instance(&mut self, opcode: u8) -> Result<Value> {
        let mut arguments = self.pop_to_mark()?;
        let class = if opcode == op::OBJ && !arguments.is_empty() {
            arguments.remove(0)
        } else {
            let global = self.global_from_input()?;
            self.add(global)
        };
        let arguments = self.add(Value::List(arguments));
        Ok(new_call(class, arguments, None))
    }

    /// Before protocol 3, bytes are pickled as a call: one that encodes Latin-1 text or, if there are
    /// none, one to their class. `None` for any other call.
    fn bytes_made_by(&self, function: Id, arguments: Id) -> Option<Box<[u8]>> {
        let get = |id: Id| &self.pickle.values[id as usize];
        let (Value::Global(function), Value::List(arguments)) = (get(function), get(arguments))
        else {
            return None;
        };
        match (function.as_ref(), arguments.as_slice()) {
            ("__builtin__.bytes" | "builtins.bytes", []) => Some(Box::default()),
            ("_codecs.encode", &[text, encoding]) => match (get(text), get(encoding)) {
                (Value::Text(text), Value::Text(encoding)) if encoding.as_ref() == "latin1" => {
                    text.chars().map(|char| u8::try_from(char).ok()).collect()
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Gives a state to the object on top of the stack. If it has one already, it keeps both, as a pair.
    fn set_state(&mut self, mut state: Id) -> Result<()> {
        if let Value::Call(call) = self.top_value()?
            && let Some(earlier) = call.state
        {
            state = self.add(Value::List(vec![earlier, state]));
        }
        match self.top_value()? {
            Value::Call(call) => call.state = Some(state),
            _ => return Err(self.input.invalid("a state is given to what is no object")),
        }
        Ok(())
    }

    /// Puts items into the list, set or object on top of the stack.
    fn append(&mut self, items: &[Id]) -> Result<()> {
        self.pickle.held_bytes += memory::size_of_items(items.len());
        match self.top_value()? {
            Value::List(list) => list.extend_from_slice(items),
            Value::Call(call) => call.appended.extend_from_slice(items),
            _ => return Err(self.not_a_container()),
        }
        Ok(())
    }

    /// Puts entries into the dict or object on top of the stack.
    fn set_items(&mut self, keys_and_values: &[Id]) -> Result<()> {
        self.pickle.held_bytes += memory::size_of_items(keys_and_values.len());
        let is_paired = keys_and_values.len().is_multiple_of(2);
        let container = self.top_value()?;
        if !is_paired {
            return Err(self.input.invalid("a key has no value"));
        }
        match container {
            Value::Dict(dict) => dict.extend_from_slice(keys_and_values),
            Value::Call(call) => call.entries.extend_from_slice(keys_and_values),
            _ => return Err(self.not_a_container()),
        }
        Ok(())
    }

    fn not_a_container(&self) -> Error {
        self.input
            .invalid("items are put into something that holds none")
    }

    /// Stores the value on top of the stack in the memo.
    fn memoize(&mut self, key: u32) -> Result<()> {
        let id = self.top()?;
        if let Some(condensing) = &self.condensing
            && !condensing.recalled_keys.contains(&key)
        {
            // A second use of such a key cannot be seen, and would shift the keys that follow.
            if key != self.memo_len {
                return Err(self.input.invalid("the memo's keys are out of order"));
            }
            self.memo_len += 1;
            return Ok(());
        }
        if self.memo.insert(key, id).is_none() {
            self.memo_len += 1;
        }
        // The memo holds it, and all that it holds.
        self.pin();
        Ok(())
    }

    /// Offers the object on top of the stack to the condenser, and drops what it was made from.
    fn condense(&mut self) -> Result<()> {
        let object = self.top()?;
        let Some(condensing) = &mut self.condensing else {
            return Ok(());
        };
        let Some(number) = condensing.condenser.condense(&self.pickle, object) else {
            return Ok(());
        };
        let Pickle {
            values, held_bytes, ..
        } = &mut self.pickle;
        let kept = self.pinned.max(object as usize + 1);
        let emptied = mem::replace(&mut values[object as usize], Value::Condensed(number));
        for dropped in values.drain(kept..).chain([emptied]) {
            *held_bytes = held_bytes.saturating_sub(memory::size_of_value(&dropped));
        }
        *held_bytes += size_of::<Value>();
        Ok(())
    }

    /// Keeps every value so far from being dropped.
    fn pin(&mut self) {
        self.pinned = self.pickle.values.len();
    }

    fn shared_empty_tuple(&mut self) -> Id {
        let id = match self.empty_tuple {
            Some(id) => return id,
            None => self.add(Value::List(Vec::new())),
        };
        self.empty_tuple = Some(id);
        // Later objects will be made from it.
        self.pin();
        id
    }

    fn recall(&self, key: u32) -> Result<Id> {
        match self.memo.get(&key) {
            Some(&id) => Ok(id),
            None => Err(self
                .input
                .invalid("it refers to a value that it never stored")),
        }
    }

    fn add(&mut self, value: Value) -> Id {
        let id = self.pickle.values.len() as Id;
        self.pickle.held_bytes += memory::size_of_value(&value);
        self.pickle.values.push(value);
        id
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().ok_or_else(|| self.underflow())
    }

    /// The value on top of the stack, to put others into it.
    fn top_value(&mut self) -> Result<&mut Value> {
        let id = self.top()?;
        if Some(id) == self.empty_tuple {
            return Err(self.not_a_container());
        }
        // What goes into a pinned value has to live as long as that does.
        if (id as usize) < self.pinned {
            self.pin();
        }
        Ok(&mut self.pickle.values[id as usize])
    }

    fn pop(&mut self) -> Result<Id> {
        self.stack.pop().ok_or_else(|| self.underflow())
    }

    /// The top `N` values, in the order in which they were pushed.
    fn pop_array<const N: usize>(&mut self) -> Result<[Id; N]> {
        let Some(&items) = self.stack.last_chunk() else {
            return Err(self.underflow());
        };
        self.stack.truncate(self.stack.len() - N);
        Ok(items)
    }

    /// The values above the last mark, in the order in which they were pushed.
    fn pop_to_mark(&mut self) -> Result<Vec<Id>> {
        match self.marks.pop() {
            Some(height) if height <= self.stack.len() => Ok(self.stack.split_off(height)),
            _ => Err(self.input.invalid("there is no mark")),
        }
    }

    fn underflow(&self) -> Error {
        self.input.invalid("the stack is empty")
    }
}

fn new_call(function: Id, arguments: Id, state: Option<Id>) -> Value {
    Value::Call(Box::new(Call {
        function,
        arguments,
        state,
        appended: Vec::new(),
        entries: Vec::new(),
    }))
}

/// Python 2 wrote bytes as it wrote text. What is not UTF-8 stays bytes, so that none is lost.
fn decode_text(bytes: Box<[u8]>) -> Value {
    match String::from_utf8(bytes.into()) {
        Ok(text) => Value::Text(text.into()),
        Err(error) => Value::Bytes(error.into_bytes().into()),
    }
}

/// A little-endian, two's-complement integer.
fn decode_long(bytes: Box<[u8]>) -> Value {
    if bytes.len() > size_of::<i128>() {
        return Value::Bytes(bytes);
    }
    let is_negative = bytes.last().is_some_and(|byte| byte.cast_signed() < 0);
    let sign_extension = if is_negative { 0xff } else { 0 };
    let mut widened = [sign_extension; size_of::<i128>()];
    widened[..bytes.len()].copy_from_slice(&bytes);
    Value::Int(i128::from_le_bytes(widened))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Pickle> {
        read(bytes, bytes.len() as u64, 0)
    }

    #[test]
    fn a_long_is_sign_extended() {
        let cases: [(&[u8], i128); 3] = [(&[], 0), (&[0xff, 0], 255), (&[0, 0xff], -256)];
        for (bytes, expected) in cases {
            let value = decode_long(bytes.into());
            assert!(matches!(value, Value::Int(number) if number == expected));
        }
    }

    #[test]
    fn nothing_past_stop_is_read() {
        let pickle = parse(&[op::NONE, op::STOP, op::NONE, op::STOP]).unwrap();
        assert_eq!(pickle.len, 2);
    }

    #[test]
    fn whatever_takes_memory_counts_towards_the_limit() {
        const REPEATS: usize = 1000;
        let steps: [&[u8]; 5] = [
            &[op::NONE, op::POP],
            &[op::DUP],
            &[op::MARK],
            &[op::MEMOIZE],
            &[op::DUP, op::APPEND],
        ];
        for step in steps {
            let program = [&[op::EMPTY_LIST], &step.repeat(REPEATS)[..], &[op::STOP]].concat();
            let held_bytes = memory::MAX_HELD_BYTES - REPEATS;

            let result = read(&program[..], program.len() as u64, held_bytes);

            assert!(parse(&program).is_ok(), "{step:?}");
            assert!(result.is_err(), "{step:?}");
        }
    }

    #[test]
    fn a_list_may_hold_itself() {
        let program = [
            op::EMPTY_LIST,
            op::MEMOIZE,
            op::BINGET,
            0,
            op::APPEND,
            op::STOP,
        ];
        let pickle = parse(&program).unwrap();
        assert_eq!(pickle.list(pickle.root).unwrap(), [pickle.root]);
    }
}
