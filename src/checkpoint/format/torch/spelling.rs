//! A value and all that it holds as one text, much as Python would print it. Values that differ are
//! spelled differently.

use super::pickle::{self, Call, Id, Pickle, Value};

/// Values are spelled by recursion. This bounds its stack, and ends a cycle.
const MAX_DEPTH: usize = 32;
/// A value that names another many times can be spelled at any length.
const MAX_BYTES: usize = 16 << 20;

/// The outcome of spelling a value.
pub(super) struct Spelling {
    /// `None` if the value refers to data outside the pickle, or is too deep or too long.
    pub text: Option<String>,
    /// How many bytes were written, even if in vain.
    pub cost: usize,
}

pub(super) fn spell(pickle: &Pickle, id: Id) -> Spelling {
    let mut speller = Speller {
        pickle,
        text: String::new(),
    };
    let outcome = speller.value(id, 0);
    Spelling {
        cost: speller.text.len(),
        text: outcome.map(|()| speller.text),
    }
}

/// Each of its methods returns `None` to give up.
struct Speller<'a> {
    pickle: &'a Pickle,
    text: String,
}

impl Speller<'_> {
    fn value(&mut self, id: Id, depth: usize) -> Option<()> {
        if depth == MAX_DEPTH {
            return None;
        }
        match self.pickle.get(id) {
            Value::None => self.write("None"),
            Value::Bool(true) => self.write("True"),
            Value::Bool(false) => self.write("False"),
            Value::Int(number) => self.write(&number.to_string()),
            Value::Float(number) => self.write(&format!("{number:?}")),
            Value::Text(text) => self.quoted("'", text.as_bytes()),
            Value::Bytes(bytes) => self.quoted("b'", bytes),
            Value::Global(name) => self.write(name),
            Value::List(items) => self.items(items, depth),
            Value::Dict(entries) => self.entries(entries, depth),
            Value::Call(call) => self.call(call, depth),
            Value::Persistent(_) => self.write(self.pickle.global(id)?),
            Value::Condensed(_) => None,
        }
    }

    fn call(&mut self, call: &Call, depth: usize) -> Option<()> {
        self.value(call.function, depth + 1)?;
        self.value(call.arguments, depth + 1)?;
        if let Some(state) = call.state {
            self.write(" with ")?;
            self.value(state, depth + 1)?;
        }
        if !call.appended.is_empty() {
            self.write(" + ")?;
            self.items(&call.appended, depth)?;
        }
        if !call.entries.is_empty() {
            self.write(" | ")?;
            self.entries(&call.entries, depth)?;
        }
        Some(())
    }

    fn items(&mut self, items: &[Id], depth: usize) -> Option<()> {
        self.write("(")?;
        for (index, &item) in items.iter().enumerate() {
            if index > 0 {
                self.write(", ")?;
            }
            self.value(item, depth + 1)?;
        }
        self.write(")")
    }

    fn entries(&mut self, keys_and_values: &[Id], depth: usize) -> Option<()> {
        self.write("{")?;
        for (index, &[key, value]) in pickle::pairs(keys_and_values).iter().enumerate() {
            if index > 0 {
                self.write(", ")?;
            }
            self.value(key, depth + 1)?;
            self.write(": ")?;
            self.value(value, depth + 1)?;
        }
        self.write("}")
    }

    fn quoted(&mut self, opening: &str, bytes: &[u8]) -> Option<()> {
        self.write(opening)?;
        // If this cuts anything off, the closing quote is past the limit.
        let escaped = bytes.escape_ascii().take(MAX_BYTES - self.text.len());
        self.text.extend(escaped.map(char::from));
        self.write("'")
    }

    fn write(&mut self, text: &str) -> Option<()> {
        if self.text.len() + text.len() > MAX_BYTES {
            return None;
        }
        self.text.push_str(text);
        Some(())
    }
}
