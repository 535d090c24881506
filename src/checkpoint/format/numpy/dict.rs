//! The Python dict in an `.npy` header.
//!
//! NumPy evaluates it as a literal. We parse all of it, and accept only the syntax that writers use: a
//! comment, an escape or an expression could mean something else to Python than to us.

const QUOTES: [char; 2] = ['\'', '"'];
const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

/// The dict has these keys, and no others.
#[derive(Debug, PartialEq)]
pub(super) struct Dict<'a> {
    pub descr: &'a str,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
}

impl<'a> Dict<'a> {
    /// Of two equal keys the last counts, as in Python.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parser = Parser { rest: text };
        let mut descr = None;
        let mut fortran_order = None;
        let mut shape = None;
        parser.expect("{")?;
        while !parser.accept("}") {
            let key = parser.string()?;
            parser.expect(":")?;
            match key {
                "descr" => descr = Some(parser.descr()?),
                "fortran_order" => fortran_order = Some(parser.truth()?),
                "shape" => shape = Some(parser.shape()?),
                _ => return None,
            }
            if !parser.accept(",") && !parser.is_at("}") {
                return None;
            }
        }
        if !parser.rest.trim_start_matches(SPACES).is_empty() {
            return None;
        }
        Some(Self {
            descr: descr?,
            fortran_order: fortran_order?,
            shape: shape?,
        })
    }
}

/// Each of its methods skips spaces first, and returns `None` for text that it does not expect.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn is_at(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches(SPACES);
        self.rest.starts_with(token)
    }

    fn accept(&mut self, token: &str) -> bool {
        let is_there = self.is_at(token);
        if is_there {
            self.rest = &self.rest[token.len()..];
        }
        is_there
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.accept(token).then_some(())
    }

    fn truth(&mut self) -> Option<bool> {
        if self.accept("True") {
            return Some(true);
        }
        self.expect("False")?;
        Some(false)
    }

    /// A string without escapes.
    fn string(&mut self) -> Option<&'a str> {
        self.quoted().filter(|text| !text.contains('\\'))
    }

    /// What lies between two quotes, with its escapes as they are written.
    fn quoted(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start_matches(SPACES);
        let quote = text.chars().next().filter(|first| QUOTES.contains(first))?;
        let inside = &text[quote.len_utf8()..];
        let mut characters = inside.char_indices();
        while let Some((index, character)) = characters.next() {
            if character == '\\' {
                characters.next();
            } else if character == quote {
                self.rest = &inside[index + quote.len_utf8()..];
                // A third quote would open a string that ends elsewhere.
                return (!self.rest.starts_with(quote)).then_some(&inside[..index]);
            }
        }
        None
    }

    /// A type code, or the list of a record's fields as it is written.
    fn descr(&mut self) -> Option<&'a str> {
        if !self.is_at("[") {
            return self.string().filter(|code| !code.is_empty());
        }
        let start = self.rest;
        let mut depth = 0;
        loop {
            let character = self.rest.chars().next()?;
            if QUOTES.contains(&character) {
                self.quoted()?;
                continue;
            }
            self.rest = &self.rest[character.len_utf8()..];
            match character {
                '#' => return None,
                '[' => depth += 1,
                ']' if depth == 1 => return Some(&start[..start.len() - self.rest.len()]),
                ']' => depth -= 1,
                _ => {}
            }
        }
    }

    fn shape(&mut self) -> Option<Vec<u64>> {
        self.expect("(")?;
        let mut shape = Vec::new();
        while !self.accept(")") {
            shape.push(self.integer()?);
            // Without its comma, `(3,)` is no tuple.
            let may_end = shape.len() > 1 && self.is_at(")");
            if !self.accept(",") && !may_end {
                return None;
            }
        }
        Some(shape)
    }

    fn integer(&mut self) -> Option<u64> {
        let text = self.rest.trim_start_matches(SPACES);
        self.rest = text.trim_start_matches(|character: char| character.is_ascii_digit());
        let digits = &text[..text.len() - self.rest.len()];
        // Python 2 wrote an `L` after a long one.
        self.accept("L");
        let number = digits.parse().ok()?;
        // Python rejects a leading zero.
        (number == 0 || !digits.starts_with('0')).then_some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  \n";

    #[test]
    fn a_python_2_shape_is_read() {
        let dict = PLAIN.replace("(2, 3)", "(2L, 3L)");
        assert_eq!(Dict::parse(&dict).unwrap().shape, [2, 3]);
    }

    #[test]
    fn the_last_of_two_equal_keys_counts() {
        let repeats = r#""fortran_order": True, 'shape': (6,), 'descr': '>i4'}"#;
        let expected = Dict {
            descr: ">i4",
            fortran_order: true,
            shape: vec![6],
        };
        assert_eq!(Dict::parse(&PLAIN.replace('}', repeats)), Some(expected));
    }

    #[test]
    fn the_name_of_a_field_is_no_key() {
        let fields = r#"[("'shape': (9,) ]", '<i2'), ('\'', [('b', '<f4', (2,))])]"#;
        let text = PLAIN.replace("'<f4'", fields);
        let dict = Dict::parse(&text).unwrap();
        assert_eq!(dict.descr, fields);
        assert_eq!(dict.shape, [2, 3]);
    }

    #[test]
    fn what_python_could_read_otherwise_is_refused() {
        let edits = [
            ("{", "{# 'fortran_order': True\n"),
            ("}", r"'fortran\x5forder': True}"),
            ("}", "'other': 1}"),
            ("}", "} or {}"),
            ("'shape'", "'my_shape'"),
            ("'<f4'", "'<f' '4'"),
            ("'<f4'", r#"[("""a""", '<f4')]"#),
            ("False", "False or True"),
            ("(2, 3)", "(6)"),
            ("(2, 3)", "(2,, 3)"),
            ("(2, 3)", "(02, 3)"),
        ];
        for (good, bad) in edits {
            assert_eq!(Dict::parse(&PLAIN.replace(good, bad)), None, "{bad}");
        }
    }
}
