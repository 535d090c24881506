//! Keeps the passwords and signatures in addresses out of messages.

use regex::{Captures, Regex};

/// Anything like a URL. It is loose, because a mistyped address is what an error tends to quote.
const ADDRESS: &str = r"(?x)
    (?<scheme> (?i-u: [a-z][a-z0-9]+ ) :/+ )
    (?:
        [^/\x20]* @                         # The user and the password.
      | [^/:\x20]* : (?: / | [0-9]* [^0-9/\x20] ) [^@\x20]* @   # One with a slash, which is no port and path.
    )?
    (?<host_and_path> [[:graph:]--[?]]* )
    (?:                                     # The query, without a quote or colon that follows it.
        \? [[:graph:]--[']]* [[:graph:]--[':]]
    )?
";

/// A message without the password and query of any address that it quotes, however mistyped.
///
/// An [`Error`](crate::Error) is displayed that way already.
pub fn without_secrets(message: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_and_a_query_are_removed() {
        let message = without_secrets("htp:/me:secret@host/m?key=secret is wrong");
        assert_eq!(message, "htp:/host/m is wrong");
    }

    #[test]
    fn a_scheme_may_have_digits() {
        assert_eq!(without_secrets("s3://key:secret@runs/m"), "s3://runs/m");
        assert_eq!(without_secrets("S3://key:secret@runs/m"), "S3://runs/m");
    }

    #[test]
    fn a_password_may_have_a_slash() {
        assert_eq!(without_secrets("s3://key:sec/ret@runs/m"), "s3://runs/m");
        assert_eq!(without_secrets("http://h:80/m@v1"), "http://h:80/m@v1");
    }

    #[test]
    fn the_punctuation_after_a_query_stays() {
        assert_eq!(without_secrets("'http://h/m?a:b'"), "'http://h/m'");
        assert_eq!(without_secrets("http://h/m?a:b: gone"), "http://h/m: gone");
    }

    #[test]
    fn a_revision_is_not_taken_for_a_password() {
        assert_eq!(without_secrets("hf://gpt2@main"), "hf://gpt2@main");
    }
}
