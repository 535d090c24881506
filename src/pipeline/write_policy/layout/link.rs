//! What one run of a map is to do: the map for a single layer.

use crate::policy::Map;

/// The word for the index of a stack. Most stacks are of experts.
pub(super) const STACK_WORD: &str = "e";
/// The last segments that a word may stand for, so that a module's two tensors share a map.
const PARAMETERS: [&str; 2] = ["weight", "bias"];

/// Some tensors of BEFORE, and those of AFTER that they become.
pub(super) struct Link {
    pub from: Vec<Name>,
    pub to: Vec<Name>,
    /// A map without names.
    pub steps: Map,
    /// What it does, such as "transposed and split".
    pub action: String,
    /// How many tensors each name of `from` stands for: 1, unless they are stacked.
    pub layers: usize,
    /// The stored names of the tensors of `to`.
    pub results: Vec<String>,
}

pub(super) const RENAMED: &str = "renamed";

impl Link {
    pub fn is_rename(&self) -> bool {
        self.action == RENAMED
    }

    /// What is left of it without its steps: nothing, unless it gives one tensor another name.
    pub fn into_rename(self) -> Option<Self> {
        let is_of_a_pair = self.from.len() == 1 && self.layers == 1 && self.results.len() == 1;
        (is_of_a_pair && self.from != self.to).then(|| Self {
            steps: Map::default(),
            action: RENAMED.to_owned(),
            ..self
        })
    }
}

/// A name, cut at the parts that may differ within a family.
pub(super) type Name = Vec<Token>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Token {
    Text(String),
    /// A run of digits, wherever it stands: Flax has `layers_3`.
    Number(String),
    /// One of [`PARAMETERS`].
    Parameter(String),
    /// The index of a stack.
    Stacked,
}

/// `name` with the tokens that may differ within a family left blank.
pub(super) fn outline(name: &Name) -> Name {
    let blank = |token: &Token| match token {
        Token::Number(_) => Token::Number(String::new()),
        Token::Parameter(_) => Token::Parameter(String::new()),
        fixed => fixed.clone(),
    };
    name.iter().map(blank).collect()
}

pub(super) fn tokenize(name: &str) -> Name {
    let (module, parameter) = match name.rsplit_once('.') {
        Some((module, last)) if PARAMETERS.contains(&last) => (&name[..=module.len()], Some(last)),
        _ => (name, None),
    };
    let mut tokens = Vec::new();
    let mut rest = module;
    while let Some(first) = rest.chars().next() {
        let is_number = first.is_ascii_digit();
        let end = rest.find(|character: char| character.is_ascii_digit() != is_number);
        let (run, later) = rest.split_at(end.unwrap_or(rest.len()));
        if is_number {
            tokens.push(Token::Number(run.to_owned()));
        } else {
            tokens.push(Token::Text(run.to_owned()));
        }
        rest = later;
    }
    tokens.extend(parameter.map(|parameter| Token::Parameter(parameter.to_owned())));
    tokens
}
