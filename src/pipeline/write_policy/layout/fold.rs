//! Makes one map of the links of a family, with a `{word}` for each part of their names that varies.
//!
//! A word stands for any text, so a map takes every tensor that fits its `from`. Where that would
//! be one too many, such as the one layer that is laid out otherwise, the family is divided.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::aligned::AlignedNames;
use super::link::{Link, Name, STACK_WORD, Token, outline};
use crate::names::{Template, Which, literal, natural};
use crate::policy::{Commented, Map};
use crate::text::plural;

/// The words for the first numbers that vary. Later ones are numbered.
const NUMBER_WORDS: [&str; 3] = ["n", "m", "k"];
const PARAMETER_WORD: &str = "param";

/// The maps, in the order of their names.
pub(super) fn maps(links: &[Link], names: &AlignedNames) -> Vec<Commented<Map>> {
    let in_before = names.all(Which::Before);
    let mut maps = Vec::new();
    let mut waiting = group_by(links.iter(), Outline::of);
    while let Some(links) = waiting.pop() {
        let family = Family::new(links);
        if let Some(map) = family.map()
            && family.is_all_that_is_taken_by(&map, &in_before)
        {
            maps.push(Commented {
                comment: family.comment(),
                entry: map,
            });
        } else {
            waiting.extend(family.divide());
        }
    }
    maps.sort_by(|one, other| natural(&one.entry.from[0], &other.entry.from[0]));
    maps
}

fn group_by<'a, K: Hash + Eq>(
    links: impl Iterator<Item = &'a Link>,
    key: impl Fn(&'a Link) -> K,
) -> Vec<Vec<&'a Link>> {
    let mut groups = Vec::<Vec<&Link>>::new();
    let mut group_of_key = HashMap::default();
    for link in links {
        let index = *group_of_key.entry(key(link)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(link);
    }
    groups
}

/// What the links of one family have in common.
#[derive(PartialEq, Eq, Hash)]
struct Outline<'a> {
    from: Vec<Name>,
    to: Vec<Name>,
    steps: Vec<String>,
    sizes: Vec<&'a u64>,
}

impl<'a> Outline<'a> {
    fn of(link: &'a Link) -> Self {
        Self {
            from: link.from.iter().map(outline).collect(),
            to: link.to.iter().map(outline).collect(),
            steps: link.steps.steps(),
            sizes: link.steps.sizes.values().collect(),
        }
    }
}

/// A token's place in a link. The names of `from` are counted first, and then those of `to`.
#[derive(Clone, Copy)]
struct Place {
    name: usize,
    token: usize,
}

impl Place {
    fn of(self, link: &Link) -> &Token {
        match link.from.get(self.name) {
            Some(name) => &name[self.token],
            None => &link.to[self.name - link.from.len()][self.token],
        }
    }
}

/// Links that have one [`Outline`].
struct Family<'a> {
    links: Vec<&'a Link>,
    /// The places at which they differ.
    varying: Vec<Place>,
}

impl<'a> Family<'a> {
    fn new(links: Vec<&'a Link>) -> Self {
        let first = links[0];
        let mut varying = Vec::new();
        for (name, tokens) in first.from.iter().chain(&first.to).enumerate() {
            for token in 0..tokens.len() {
                let place = Place { name, token };
                if links.iter().any(|link| place.of(link) != place.of(first)) {
                    varying.push(place);
                }
            }
        }
        Self { links, varying }
    }

    /// `None` if the words cannot carry what varies from `from` to `to`, as when layers are renumbered.
    fn map(&self) -> Option<Map> {
        let first = self.links[0];
        let names = first.from.iter().chain(&first.to);
        let mut spelled: Vec<Vec<String>> =
            names.map(|name| name.iter().map(spell).collect()).collect();
        for (place, word) in self.varying.iter().zip(self.words()?) {
            spelled[place.name][place.token] = format!("{{{word}}}");
        }

        let mut map = first.steps.clone();
        map.from = spelled.iter().map(|tokens| tokens.concat()).collect();
        map.to = map.from.split_off(first.from.len());
        if map.to == map.from {
            map.to.clear();
        }
        map.check().is_ok().then_some(map)
    }

    /// The word for each place that varies. Places that agree in every link share one.
    ///
    /// `None` if a weight becomes a bias, which would take two words for the parameter.
    fn words(&self) -> Option<Vec<String>> {
        let mut word_of_tokens = HashMap::<Vec<&Token>, String>::default();
        let mut numbers = 0;
        let mut has_parameter = false;
        let mut words = Vec::new();
        for &place in &self.varying {
            let tokens: Vec<&Token> = self.tokens_at(place).collect();
            let word = if let Some(word) = word_of_tokens.get(&tokens) {
                word.clone()
            } else if matches!(tokens[0], Token::Number(_)) {
                numbers += 1;
                number_word(numbers - 1)
            } else if has_parameter {
                return None;
            } else {
                has_parameter = true;
                PARAMETER_WORD.to_owned()
            };
            word_of_tokens.insert(tokens, word.clone());
            words.push(word);
        }
        Some(words)
    }

    fn tokens_at(&self, place: Place) -> impl Iterator<Item = &'a Token> {
        self.links.iter().map(move |link| place.of(link))
    }

    /// Whether `map` takes no tensor besides this family's, which it takes by construction.
    fn is_all_that_is_taken_by(&self, map: &Map, in_before: &HashSet<&str>) -> bool {
        let own: usize = self.links.iter().map(|link| link.layers).sum();
        let takes_its_own = |from: &String| {
            let Ok(template) = from.parse::<Template>() else {
                return false;
            };
            let taken = in_before
                .iter()
                .filter(|name| template.bind(name).is_some());
            template.words().is_empty() || taken.count() <= own
        };
        map.from.iter().all(takes_its_own)
    }

    /// Smaller families: weights and biases apart, or else by the number that makes the fewest.
    /// A single link has none, and so gets no map.
    fn divide(&self) -> Vec<Vec<&'a Link>> {
        let is_parameter = |place: &Place| !matches!(place.of(self.links[0]), Token::Number(_));
        let families_made = |&place: &Place| self.tokens_at(place).collect::<HashSet<_>>().len();
        // Of two numbers that make as few, the later one is taken, which keeps the layers together.
        let last_first = || self.varying.iter().rev().copied();
        let by_parameter = last_first().find(is_parameter);
        match by_parameter.or_else(|| last_first().min_by_key(families_made)) {
            Some(place) => group_by(self.links.iter().copied(), |link| place.of(link)),
            None => Vec::new(),
        }
    }

    fn comment(&self) -> String {
        let first = self.links[0];
        let results: usize = self.links.iter().map(|link| link.results.len()).sum();
        let tensors = plural(results, "tensor");
        if first.is_rename() {
            format!("{tensors}: renamed.")
        } else {
            format!("{tensors}: {}. Every element is then equal.", first.action)
        }
    }
}

/// A token as a map's name has it.
fn spell(token: &Token) -> String {
    match token {
        Token::Text(text) | Token::Number(text) | Token::Parameter(text) => literal(text),
        Token::Stacked => format!("{{{STACK_WORD}}}"),
    }
}

fn number_word(index: usize) -> String {
    match NUMBER_WORDS.get(index) {
        Some(&word) => word.to_owned(),
        None => format!("n{index}"),
    }
}
