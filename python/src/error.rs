//! The library's errors as Python's.

use pyo3::prelude::*;
use regex::{Captures, Regex};
use stdiff::{Error, ErrorKind};

/// Anything like a URL. It is loose, because a mistyped address is what an error tends to quote.
const ADDRESS: &str = r"(?x)
    (?<scheme> [a-z]{2,} :/+ )
    (?: [^/\x20]* @ )?                      # The user and the password.
    (?<host_and_path> [[:graph:]--[?]]* )
    (?:                                     # The query, without a quote or colon that follows it.
        \? [[:graph:]--[']]* [[:graph:]--[':]]
    )?
";

mod python {
    pyo3::import_exception!(stdiff._errors, Error);
}

/// As `stdiff.Error`.
pub fn to_python(error: Error) -> PyErr {
    python::Error::new_err(without_secrets(&error.to_string()))
}

/// What no input should be able to cause.
pub fn bug(cause: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("stdiff has a bug, and there is no verdict: {cause}"),
        "report this message, with `stdiff.__version__`",
    )
}

/// A message without the password and query of any address that it quotes, as the command shows it.
fn without_secrets(message: &str) -> String {
    let address = Regex::new(ADDRESS).expect("a valid regex");
    address.replace_all(message, redact).into_owned()
}

fn redact(address: &Captures) -> String {
    let scheme = &address["scheme"];
    // In an `hf://` address, `@` leads a revision and not a host.
    if scheme.starts_with("hf:") {
        return address[0].to_owned();
    }
    format!("{scheme}{}", &address["host_and_path"])
}
