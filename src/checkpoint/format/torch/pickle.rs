//! Reads a pickle as data. Nothing is imported and nothing is called: a call is recorded as a value.
//!
//! Values live in one list and refer to each other by number, so no nesting, however deep or
//! circular, takes any stack here.

use std::io::{BufRead, Read};

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::store::MAX_HEADER;

/// Ten times what 100,000 tensors take.
const MAX_STEPS: usize = 30_000_000;
const MAX_VALUES: usize = 8_000_000;

pub(super) type Id = u32;

#[derive(Debug)]
pub(super) enum Value {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Box<str>),
    /// Also an integer too long for `Int`.
    Bytes(Box<[u8]>),
    /// A list, tuple or set.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// `module.name`.
    Global(Box<str>),
    Call(Box<Call>),
    /// A reference to data outside the pickle.
    Persistent(Id),
}

/// What calling `function` would return, and what the pickle would then put into that.
#[derive(Debug, Default)]
pub(super) struct Call {
    pub function: Id,
    pub arguments: Id,
    pub state: Option<Id>,
    pub appended: Vec<Id>,
    pub entries: Vec<Id>,
}

pub(super) struct Pickle {
    pub values: Vec<Value>,
    pub root: Id,
    /// The bytes that it took.
    pub len: u64,
}

impl Pickle {
    pub fn get(&self, id: Id) -> &Value {
        &self.values[id as usize]
    }

    pub fn list(&self, id: Id) -> Option<&[Id]> {
        if let Value::List(items) = self.get(id) {
            Some(items)
        } else {
            None
        }
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Value::Text(text) = self.get(id) {
            Some(text)
        } else {
            None
        }
    }

    pub fn global(&self, id: Id) -> Option<&str> {
        if let Value::Global(name) = self.get(id) {
            Some(name)
        } else {
            None
        }
    }

    pub fn number(&self, id: Id) -> Option<u64> {
        if let Value::Int(number) = self.get(id) {
            (*number).try_into().ok()
        } else {
            None
        }
    }

    /// Reads one pickle, of the `available` bytes, and nothing past its end.
    pub fn read(input: impl BufRead, available: u64) -> Result<Self> {
        let input = input.take(available.min(MAX_HEADER));
        let mut machine = Machine {
            input,
            available,
            values: Vec::new(),
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::default(),
        };
        for _ in 0..MAX_STEPS {
            match machine.fixed::<1>()? {
                [b'.'] => {
                    return Ok(Self {
                        root: machine.pop()?,
                        len: machine.position(),
                        values: machine.values,
                    });
                }
                [opcode] => machine.step(opcode)?,
            }
            if machine.values.len() > MAX_VALUES {
                break;
            }
        }
        Err(Error::limit(
            "the pickle is past the limit of 8 million values or 30 million steps",
        ))
    }
}

struct Machine<R> {
    input: std::io::Take<R>,
    available: u64,
    values: Vec<Value>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl<R: BufRead> Machine<R> {
    fn position(&self) -> u64 {
        self.available.min(MAX_HEADER) - self.input.limit()
    }

    fn bad(&self, cause: &str) -> Error {
        Error::invalid(format!("bad pickle at byte {}: {cause}", self.position()))
    }

    fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.input.read_exact(out).map_err(|error| {
            error
                .downcast()
                .unwrap_or_else(|error| self.bad(&error.to_string()))
        })
    }

    fn require(&self, count: u64) -> Result<()> {
        match self.position().saturating_add(count) {
            end if end > self.available => Err(Error::cut_short(format!(
                "truncated: the pickle needs {end} bytes or more, found {}",
                self.available
            ))),
            end if end > MAX_HEADER => Err(Error::limit("the pickle is past the limit of 100 MB")),
            _ => Ok(()),
        }
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.require(N as u64)?;
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn unsigned<const N: usize>(&mut self) -> Result<u64> {
        Ok(self
            .fixed::<N>()?
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Bytes behind a length of `N` bytes.
    fn counted<const N: usize>(&mut self) -> Result<Box<[u8]>> {
        let count = self.unsigned::<N>()?;
        self.require(count)?;
        let mut bytes = vec![0; count as usize];
        self.fill(&mut bytes).map(|()| bytes.into())
    }

    fn string<const N: usize>(&mut self) -> Result<Value> {
        Ok(Value::Text(
            String::from_utf8_lossy(&self.counted::<N>()?).into(),
        ))
    }

    fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        while let [byte] = self.fixed()?
            && byte != b'\n'
        {
            line.push(byte);
        }
        Ok(String::from_utf8_lossy(&line).into_owned())
    }

    fn parsed<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.line()?
            .trim_end_matches('L')
            .parse()
            .map_err(|_| self.bad("a number was expected"))
    }

    fn top(&self) -> Result<Id> {
        self.stack
            .last()
            .copied()
            .ok_or_else(|| self.bad("the stack is empty"))
    }

    fn pop(&mut self) -> Result<Id> {
        self.top().inspect(|_| _ = self.stack.pop())
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>> {
        let from = self
            .stack
            .len()
            .checked_sub(count)
            .ok_or_else(|| self.bad("the stack is empty"))?;
        Ok(self.stack.split_off(from))
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let mark = self
            .marks
            .pop()
            .filter(|&mark| mark <= self.stack.len())
            .ok_or_else(|| self.bad("there is no mark"))?;
        Ok(self.stack.split_off(mark))
    }

    fn add(&mut self, value: Value) -> Id {
        self.values.push(value);
        (self.values.len() - 1) as Id
    }

    /// Puts `items` into the container on top of the stack.
    fn extend(&mut self, items: Vec<Id>, as_entries: bool) -> Result<()> {
        let top = self.top()?;
        match (&mut self.values[top as usize], as_entries) {
            (_, true) if items.len() % 2 == 1 => return Err(self.bad("a key has no value")),
            (Value::List(held), false) | (Value::Dict(held), true) => held.extend(items),
            (Value::Call(call), _) => if as_entries {
                &mut call.entries
            } else {
                &mut call.appended
            }
            .extend(items),
            _ => return Err(self.bad("items are put into something that holds none")),
        }
        Ok(())
    }

    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            0x80 => _ = self.fixed::<1>()?,
            0x95 => _ = self.fixed::<8>()?,
            b'(' => self.marks.push(self.stack.len()),
            b'0' => _ = self.pop()?,
            b'1' => _ = self.pop_marked()?,
            b'2' => self.stack.push(self.top()?),
            b'a' => self
                .pop_many(1)
                .and_then(|items| self.extend(items, false))?,
            b'e' | 0x90 => self
                .pop_marked()
                .and_then(|items| self.extend(items, false))?,
            b's' => self
                .pop_many(2)
                .and_then(|items| self.extend(items, true))?,
            b'u' => self
                .pop_marked()
                .and_then(|items| self.extend(items, true))?,
            b'b' => {
                let (state, top) = (self.pop()?, self.top()?);
                if let Value::Call(call) = &mut self.values[top as usize] {
                    call.state = Some(state);
                }
            }
            b'p' | b'q' | b'r' | 0x94 => {
                let slot = self.slot(opcode)?;
                self.memo.insert(slot, self.top()?);
            }
            b'g' | b'h' | b'j' => {
                let slot = self.slot(opcode)?;
                self.stack.push(
                    *self
                        .memo
                        .get(&slot)
                        .ok_or_else(|| self.bad("it refers to a value that it never stored"))?,
                );
            }
            _ => {
                let id = self.value(opcode).map(|value| self.add(value))?;
                self.stack.push(id);
            }
        }
        Ok(())
    }

    fn slot(&mut self, opcode: u8) -> Result<u64> {
        match opcode {
            b'p' | b'g' => self.parsed(),
            b'q' | b'h' => self.unsigned::<1>(),
            b'r' | b'j' => self.unsigned::<4>(),
            _ => Ok(self.memo.len() as u64),
        }
    }

    /// The value that an opcode pushes.
    fn value(&mut self, opcode: u8) -> Result<Value> {
        let call = |parts: Vec<Id>| {
            Value::Call(Box::new(Call {
                function: parts[0],
                arguments: parts[1],
                state: parts.get(2).copied(),
                ..Call::default()
            }))
        };
        Ok(match opcode {
            b'N' => Value::None,
            0x88 | 0x89 => Value::Bool(opcode == 0x88),
            b'K' => Value::Int(self.unsigned::<1>()?.into()),
            b'M' => Value::Int(self.unsigned::<2>()?.into()),
            b'J' => Value::Int(i32::from_le_bytes(self.fixed()?).into()),
            b'I' | b'L' => Value::Int(self.parsed()?),
            0x8a => long(self.counted::<1>()?),
            0x8b => long(self.counted::<4>()?),
            b'G' => Value::Float(f64::from_be_bytes(self.fixed()?)),
            b'F' => Value::Float(self.parsed()?),
            b'U' | 0x8c => self.string::<1>()?,
            b'T' | b'X' => self.string::<4>()?,
            0x8d => self.string::<8>()?,
            b'C' => Value::Bytes(self.counted::<1>()?),
            b'B' => Value::Bytes(self.counted::<4>()?),
            0x8e | 0x96 => Value::Bytes(self.counted::<8>()?),
            b']' | b')' | 0x8f => Value::List(Vec::new()),
            0x85..=0x87 => Value::List(self.pop_many(usize::from(opcode - 0x84))?),
            b'l' | b't' | 0x91 => Value::List(self.pop_marked()?),
            b'}' => Value::Dict(Vec::new()),
            b'd' => Value::Dict(self.pop_marked()?),
            b'c' => Value::Global(format!("{}.{}", self.line()?, self.line()?).into()),
            0x93 => match self
                .pop_many(2)?
                .iter()
                .map(|&id| &self.values[id as usize])
                .collect::<Vec<_>>()[..]
            {
                [Value::Text(module), Value::Text(name)] => {
                    Value::Global(format!("{module:.200}.{name:.200}").into())
                }
                _ => return Err(self.bad("a class is not named by text")),
            },
            b'R' | 0x81 => call(self.pop_many(2)?),
            0x92 => call(self.pop_many(3)?),
            b'o' | b'i' => {
                let mut arguments = self.pop_marked()?;
                let function = match opcode {
                    b'o' if !arguments.is_empty() => arguments.remove(0),
                    _ => self.value(b'c').map(|class| self.add(class))?,
                };
                call(vec![function, self.add(Value::List(arguments))])
            }
            b'Q' => Value::Persistent(self.pop()?),
            _ => {
                return Err(self.bad(&format!(
                    "opcode {opcode:#04x} is not one that torch writes"
                )));
            }
        })
    }
}

/// A little-endian, two's-complement integer.
fn long(bytes: Box<[u8]>) -> Value {
    if bytes.len() > 16 {
        return Value::Bytes(bytes);
    }
    let sign = -i128::from(bytes.last().is_some_and(|&byte| byte >= 0x80));
    Value::Int(
        bytes
            .iter()
            .rev()
            .fold(sign, |number, &byte| number << 8 | i128::from(byte)),
    )
}
