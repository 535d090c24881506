//! Plain values as text.

use super::Walk;
use crate::checkpoint::format::summary::{self, ListSummary};
use crate::checkpoint::format::torch::pickle::{Id, Value};
use crate::error::Result;

impl Walk<'_> {
    /// A plain value, which is a scalar or a list of them, as one text. `None` for any other.
    pub(super) fn plain_text(&mut self, id: Id) -> Result<Option<String>> {
        let Some(items) = self.pickle.list(id) else {
            return self.scalar_text(id);
        };
        let mut summary = ListSummary::default();
        for &item in items {
            let Some(text) = self.scalar_text(item)? else {
                return Ok(None);
            };
            match self.pickle.get(item) {
                Value::Text(_) => summary.push(format!("{text:?}")),
                _ => summary.push(text),
            }
        }
        Ok(Some(summary.finish()))
    }

    /// A value that holds no others, as Python would print it. `None` for any other.
    fn scalar_text(&mut self, id: Id) -> Result<Option<String>> {
        let text = match self.pickle.get(id) {
            Value::None => "None".to_owned(),
            Value::Bool(true) => "True".to_owned(),
            Value::Bool(false) => "False".to_owned(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Global(name) => name.to_string(),
            Value::Text(text) => {
                self.budget.charge(text.len())?;
                return Ok(Some(summary::of_text(text)));
            }
            Value::Bytes(bytes) => {
                self.budget.charge(bytes.len())?;
                summary::of_bytes(bytes)
            }
            Value::Persistent(_) => match self.pickle.global(id) {
                Some(class) => class.to_owned(),
                None => return Ok(None),
            },
            Value::List(_) | Value::Dict(_) | Value::Call(_) | Value::Condensed(_) => {
                return Ok(None);
            }
        };
        self.budget.charge(text.len())?;
        Ok(Some(text))
    }
}
