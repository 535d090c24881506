//! A NumPy array inside a pickle. Its data is in the pickle itself.

use std::sync::Arc;

use super::pickle::{Call, Id, Pickle, Value};
use super::tensor::numbers;
use crate::checkpoint::format::{Contents, numpy};
use crate::error::Result;
use crate::store::{Memory, Store};

/// Before protocol 3, bytes are pickled as Latin-1 text.
fn bytes(pickle: &Pickle, id: Id) -> Option<Vec<u8>> {
    match pickle.get(id) {
        Value::Bytes(bytes) => Some(bytes.to_vec()),
        Value::Call(call) if pickle.global(call.function)? == "_codecs.encode" => Some(
            pickle
                .text(*pickle.list(call.arguments)?.first()?)?
                .chars()
                .map(|c| c as u8)
                .collect(),
        ),
        _ => None,
    }
}

fn descr(pickle: &Pickle, id: Id) -> Option<String> {
    let Value::Call(dtype) = pickle.get(id) else {
        return None;
    };
    let (code, order) = (
        *pickle.list(dtype.arguments)?.first()?,
        *pickle.list(dtype.state?)?.get(1)?,
    );
    Some(format!(
        "{:.1}{:.16}",
        pickle.text(order)?,
        pickle.text(code)?
    ))
}

/// Adds the array that `call` rebuilds, and returns its size. `None` if it is a call to something else.
pub(super) fn add(
    pickle: &Pickle,
    call: &Call,
    name: &str,
    contents: &mut Contents,
) -> Option<Result<usize>> {
    let (shape, dtype, fortran, data) = match pickle
        .global(call.function)?
        .strip_prefix("numpy.")?
        .rsplit('.')
        .next()?
    {
        "_reconstruct" => match *pickle.list(call.state?)? {
            [_, shape, dtype, fortran, data] => (
                shape,
                dtype,
                matches!(pickle.get(fortran), Value::Bool(true)),
                data,
            ),
            _ => return None,
        },
        "_frombuffer" => match *pickle.list(call.arguments)? {
            [data, dtype, shape, order] => (shape, dtype, pickle.text(order)? == "F", data),
            _ => return None,
        },
        _ => return None,
    };
    let (shape, descr) = (numbers(pickle, shape)?, descr(pickle, dtype)?);
    let store: Arc<dyn Store> = Arc::new(Memory {
        name: format!("the array {name}"),
        bytes: bytes(pickle, data)?,
    });
    Some(
        numpy::add(name, (&descr, fortran, &shape), &store, 0, contents)
            .map(|()| store.len() as usize),
    )
}
