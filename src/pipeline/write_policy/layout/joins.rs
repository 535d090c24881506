//! The links of `fused` and `split` findings.

use foldhash::HashMap;

use super::aligned::AlignedNames;
use super::link::{Link, Name, STACK_WORD, Token, tokenize};
use super::pairs::transposition;
use crate::names::Which;
use crate::policy::Map;
use crate::result::{Diff, Finding, Side};

pub(super) fn find<'a>(diff: &'a Diff, names: &'a AlignedNames) -> Vec<Join<'a>> {
    let mut leftovers = Leftovers::default();
    for tensor in &diff.tensors {
        if tensor.sides().is_some() {
            continue;
        }
        for which in [Which::Before, Which::After] {
            if let Some(side) = tensor.side(which)
                && let Some(name) = names.of(tensor, which).filter(|name| !name.is_empty())
            {
                leftovers.insert((which, &side.name), Leftover { name, side });
            }
        }
    }

    let mut joins = Vec::new();
    for finding in &diff.findings {
        for whole in &finding.tensors {
            joins.extend(Join::of(finding, whole, &leftovers));
        }
    }
    joins
}

/// By side and stored name.
type Leftovers<'a> = HashMap<(Which, &'a str), Leftover<'a>>;

#[derive(Clone, Copy)]
pub(super) struct Leftover<'a> {
    /// The name that maps go by.
    pub name: &'a str,
    pub side: &'a Side,
}

/// A tensor of one side that is several of the other.
pub(super) struct Join<'a> {
    pub whole: Leftover<'a>,
    whole_is_in: Which,
    pub parts: Vec<Leftover<'a>>,
    /// The axis of the parts along which they are joined.
    axis: usize,
    is_transposed: bool,
}

/// How the parts make the whole, before any transposition.
enum Assembly {
    /// Along their axis.
    Concatenated,
    /// On a new first axis, by a number in their names. These are the names of each layer's parts.
    Stacked(Vec<Name>),
    /// On a new first axis of this length, in an order that no number gives.
    Listed(u64),
}

impl<'a> Join<'a> {
    fn of(finding: &'a Finding, whole: &'a str, leftovers: &Leftovers<'a>) -> Option<Self> {
        let whole_is_in = match finding.id.as_str() {
            "fused" => Which::After,
            "split" => Which::Before,
            _ => return None,
        };
        let mut parts = Vec::new();
        for name in finding.detail.get("parts")?.as_array()? {
            parts.push(*leftovers.get(&(whole_is_in.other(), name.as_str()?))?);
        }
        let last_axis = parts[0].side.shape.len().checked_sub(1)?;
        Some(Self {
            whole: *leftovers.get(&(whole_is_in, whole))?,
            whole_is_in,
            parts,
            axis: if finding.detail.contains_key("axis") {
                last_axis
            } else {
                0
            },
            is_transposed: finding.detail.contains_key("transposed"),
        })
    }

    /// `None` if no map gives the whole's shape.
    pub fn link(&self) -> Option<Link> {
        let assembly = self.assembly()?;
        let whole = vec![tokenize(self.whole.name)];
        let parts = match &assembly {
            Assembly::Stacked(names) => names.clone(),
            _ => self.parts.iter().map(|part| tokenize(part.name)).collect(),
        };
        let axis = (parts.len() > 1).then_some(self.axis as i64);
        let word = matches!(assembly, Assembly::Stacked(_)).then(|| STACK_WORD.to_owned());
        let mut steps = self.rearrangement(&assembly);

        if self.whole_is_in == Which::After {
            steps.concat = axis;
            steps.stack = word;
            Some(Link {
                layers: self.parts.len() / parts.len(),
                from: parts,
                to: whole,
                action: self.action(&steps),
                steps,
                results: vec![self.whole.side.name.clone()],
            })
        } else {
            steps.unstack = word;
            steps.split = axis;
            Some(Link {
                layers: 1,
                from: whole,
                to: parts,
                action: self.action(&steps),
                steps,
                results: self
                    .parts
                    .iter()
                    .map(|part| part.side.name.clone())
                    .collect(),
            })
        }
    }

    fn assembly(&self) -> Option<Assembly> {
        let mut shape = self.whole.side.shape.clone();
        if self.is_transposed {
            let rank = shape.len();
            shape.swap(rank - 2, rank - 1);
        }
        if self.joined_shape(&self.parts).as_ref() == Some(&shape) {
            return Some(Assembly::Concatenated);
        }

        let (&count, layer_shape) = shape.split_first()?;
        let per_layer = self.parts.len() / count as usize;
        if per_layer == 0 || per_layer * count as usize != self.parts.len() {
            return None;
        }
        let layers: Vec<&[Leftover]> = self.parts.chunks(per_layer).collect();
        let fits = |layer: &&[Leftover]| self.joined_shape(layer).as_deref() == Some(layer_shape);
        if !layers.iter().all(fits) {
            return None;
        }
        match self.stacked_names(&layers) {
            Some(names) => Some(Assembly::Stacked(names)),
            None if self.axis == 0 && !self.is_transposed => Some(Assembly::Listed(count)),
            None => None,
        }
    }

    /// The shape of `parts` when they are joined. `None` if their other axes differ.
    fn joined_shape(&self, parts: &[Leftover]) -> Option<Vec<u64>> {
        let mut joined = parts[0].side.shape.clone();
        for part in &parts[1..] {
            let mut shape = part.side.shape.clone();
            let len = std::mem::replace(shape.get_mut(self.axis)?, *joined.get(self.axis)?);
            if shape != joined {
                return None;
            }
            joined[self.axis] += len;
        }
        Some(joined)
    }

    /// The names of the first layer's parts, without the number that counts the layers.
    fn stacked_names(&self, layers: &[&[Leftover]]) -> Option<Vec<Name>> {
        let mut names = Vec::new();
        let mut first_numbers = Vec::new();
        for place in 0..layers[0].len() {
            let in_each: Vec<Name> = layers
                .iter()
                .map(|layer| tokenize(layer[place].name))
                .collect();
            let counted = Counted::of(&in_each)?;
            names.push(counted.name);
            first_numbers.push(counted.first);
        }
        // `unstack` counts from 0.
        let first = if self.whole_is_in == Which::Before {
            0
        } else {
            first_numbers[0]
        };
        first_numbers
            .iter()
            .all(|&number| number == first)
            .then_some(names)
    }

    fn rearrangement(&self, assembly: &Assembly) -> Map {
        let mut map = Map::default();
        match (assembly, self.whole_is_in) {
            (Assembly::Listed(count), Which::After) => {
                map.rearrange = Some("(a b) ... -> a b ...".to_owned());
                map.sizes.insert("a".to_owned(), *count);
            }
            (Assembly::Listed(_), Which::Before) => {
                map.rearrange = Some("a b ... -> (a b) ...".to_owned());
            }
            _ if self.is_transposed => {
                map.rearrange = Some(transposition(self.whole.side.shape.len()));
            }
            _ => {}
        }
        map
    }

    fn action(&self, steps: &Map) -> String {
        let mut actions = Vec::new();
        if steps.concat.is_some() {
            actions.push("fused");
        }
        if steps.stack.is_some() {
            actions.push("stacked");
        }
        if self.is_transposed {
            actions.push("transposed");
        }
        if steps.unstack.is_some() {
            actions.push("unstacked");
        }
        if steps.split.is_some() {
            actions.push("split");
        }
        actions.join(" and ")
    }
}

/// Names that differ in one number, which counts up.
struct Counted {
    /// With [`Token::Stacked`] for that number.
    name: Name,
    first: u64,
}

impl Counted {
    fn of(names: &[Name]) -> Option<Self> {
        let mut name = names[0].clone();
        let second = names.get(1)?;
        let place = name
            .iter()
            .zip(second)
            .position(|(own, other)| own != other)?;
        let Token::Number(first) = &name[place] else {
            return None;
        };
        let first: u64 = first.parse().ok()?;
        for (index, expected) in (0..).zip(names) {
            name[place] = Token::Number(first.checked_add(index)?.to_string());
            if name != *expected {
                return None;
            }
        }
        name[place] = Token::Stacked;
        Some(Self { name, first })
    }
}
