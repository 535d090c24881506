//! Matches a name against a pattern's tokens.
//!
//! Instead of backtracking, it carries the set of all offsets in the name that the tokens so far
//! can reach. Nothing is tried twice, so no pattern takes exponential time.

use std::ops::RangeInclusive;

use super::syntax::Token;

pub(super) fn matches(tokens: &[Token], name: &str) -> bool {
    let reached = advance(tokens, name, vec![0]);
    reached.last() == Some(&name.len())
}

/// Every offset that `tokens` can reach from one of `offsets`. Both lists are in ascending order.
fn advance(tokens: &[Token], name: &str, mut offsets: Vec<usize>) -> Vec<usize> {
    for token in tokens {
        let Some(&earliest) = offsets.first() else {
            break;
        };
        match token {
            Token::Literal(text) => {
                step(&mut offsets, |offset| {
                    name[offset..].starts_with(text).then_some(text.len())
                });
            }
            Token::AnyCharacter => {
                step(&mut offsets, |offset| {
                    name[offset..].chars().next().map(char::len_utf8)
                });
            }
            Token::Numbers(set) => step(&mut offsets, |offset| number_len(name, offset, set)),
            Token::AnyText => {
                offsets = (earliest..=name.len())
                    .filter(|&offset| name.is_char_boundary(offset))
                    .collect();
            }
            Token::Choice(alternatives) => {
                let starts = std::mem::take(&mut offsets);
                for alternative in alternatives {
                    offsets.extend(advance(alternative, name, starts.clone()));
                }
                offsets.sort_unstable();
                offsets.dedup();
            }
        }
    }
    offsets
}

/// Moves each offset past what matches there, and drops those where nothing does.
fn step(offsets: &mut Vec<usize>, match_len: impl Fn(usize) -> Option<usize>) {
    offsets.retain_mut(|offset| match match_len(*offset) {
        Some(len) => {
            *offset += len;
            true
        }
        None => false,
    });
}

/// The length of the number at `offset`, if a whole one starts there and is in the set.
fn number_len(name: &str, offset: usize, set: &[RangeInclusive<u64>]) -> Option<usize> {
    let (head, tail) = name.split_at(offset);
    if head.ends_with(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let len = tail.bytes().take_while(u8::is_ascii_digit).count();
    let number = tail[..len].parse().ok()?;
    set.iter()
        .any(|range| range.contains(&number))
        .then_some(len)
}
