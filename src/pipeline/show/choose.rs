//! Finds the tensor that the user named.

use crate::error::{Error, Result};
use crate::names::{Names, Pattern, literal, nearest_names};
use crate::pipeline::pairing::Pairing;
use crate::text::some_of;
use crate::transform::Sides;

/// How many of a pattern's matches an error lists.
const MAX_NAMED: usize = 3;

/// `name` is tried as AFTER's name, which a report goes by, then as BEFORE's, and then as a pattern.
pub(super) fn choose(sides: &Sides, pairings: &[Pairing], name: &str) -> Result<Pairing> {
    let names: Vec<Names> = pairings
        .iter()
        .map(|pairing| pairing.tensors(sides).names())
        .collect();
    let matching = |test: &dyn Fn(Names) -> bool| -> Vec<usize> {
        (0..names.len())
            .filter(|&index| test(names[index]))
            .collect()
    };

    let mut found = matching(&|names| names.after == Some(name));
    if found.is_empty() {
        found = matching(&|names| names.before == Some(name));
    }
    if found.is_empty()
        && let Ok(pattern) = name.parse::<Pattern>()
    {
        found = matching(&|names| names.match_pattern(&pattern));
    }

    match found[..] {
        [index] => Ok(pairings[index]),
        [] => Err(unknown(name, &names)?),
        _ => {
            let matches: Vec<&str> = found.iter().map(|&index| names[index].latest()).collect();
            Err(Error::usage(
                format!("\"{name}\" stands for {} tensors", matches.len()),
                format!("name one of them: {}", some_of(&matches, MAX_NAMED)),
            ))
        }
    }
}

fn unknown(name: &str, all: &[Names]) -> Result<Error> {
    let all = all.iter().map(|names| names.latest()).collect();
    let nearest = nearest_names(&literal(name).parse()?, all);
    Ok(Error::usage(
        format!("neither side has a tensor \"{name}\""),
        format!("the nearest names are {nearest}"),
    ))
}
