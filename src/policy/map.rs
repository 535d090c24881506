//! A `[[map]]`: how the user says that BEFORE's layout becomes AFTER's.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};
use crate::names::Template;
use crate::view::Rearrange;

/// How some of BEFORE's tensors are laid out in AFTER: a `[[map]]` of the policy file.
///
/// BEFORE is viewed through it, and the result is compared like any other tensor. Each step is
/// optional, and they run in the order of the fields. A negative axis counts from the last.
///
/// ```
/// let mut map = stdiff::Map::default();
/// map.from = vec!["h.{n}.c_attn.weight".into()];
/// map.to = ["q", "k", "v"].map(|part| format!("layers.{{n}}.{part}.weight")).into();
/// map.rearrange = Some("in out -> out in".into());
/// map.split = Some(0);
///
/// let mut options = stdiff::Options::default();
/// options.policy.maps.push(map);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Map {
    /// BEFORE's names, after the renames. In each, `{word}` stands for text without a dot.
    pub from: Vec<String>,
    /// AFTER's names. If it is empty, the name stays.
    pub to: Vec<String>,
    /// Joins the tensors of `from` along this axis.
    pub concat: Option<i64>,
    /// Stacks the tensors that differ in this word on a new first axis, in numeric order.
    pub stack: Option<String>,
    /// A pattern in the notation of einops.
    pub rearrange: Option<String>,
    /// The lengths of the pattern's axes, where a shape would not tell them.
    pub sizes: BTreeMap<String, u64>,
    /// Each value becomes `value · scale + offset`, rounded once to the dtype of AFTER's tensor.
    pub scale: Option<f64>,
    /// See [`Self::scale`].
    pub offset: Option<f64>,
    /// Makes a tensor of each index of the first axis, with that index for this word.
    pub unstack: Option<String>,
    /// Cuts along this axis into the tensors of `to`, at the sizes that AFTER gives them.
    pub split: Option<i64>,
    /// The file and the line that it was read from.
    pub(crate) source: Option<String>,
}

/// A map whose texts are parsed, and whose keys agree with each other.
pub(crate) struct CheckedMap<'a> {
    pub written: &'a Map,
    pub from: Vec<Template>,
    /// Never empty.
    pub to: Vec<Template>,
    pub rearrange: Option<Rearrange>,
}

impl Map {
    pub(crate) fn check(&self) -> Result<CheckedMap<'_>> {
        self.parse().map_err(|error| self.blame(error))
    }

    /// Names this map in an error: by its line, or else by its first name.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match (&self.source, self.from.first()) {
            (Some(source), _) => error.in_file(source),
            (None, Some(name)) => error.in_file(format_args!("the map from \"{name}\"")),
            (None, None) => error,
        }
    }

    /// Its steps in order, in the words of the policy file.
    pub(crate) fn steps(&self) -> Vec<String> {
        let mut steps = Vec::new();
        steps.extend(self.concat.map(|axis| format!("concat {axis}")));
        steps.extend(self.stack.as_ref().map(|word| format!("stack {word}")));
        steps.extend(self.rearrange.clone());
        steps.extend(self.scale.map(|scale| format!("scale {scale}")));
        steps.extend(self.offset.map(|offset| format!("offset {offset}")));
        steps.extend(self.unstack.as_ref().map(|word| format!("unstack {word}")));
        steps.extend(self.split.map(|axis| format!("split {axis}")));
        steps
    }

    fn parse(&self) -> Result<CheckedMap<'_>> {
        self.check_counts()?;
        self.check_numbers()?;
        let from = parse_all(&self.from)?;
        let to = if self.to.is_empty() {
            from.clone()
        } else {
            parse_all(&self.to)?
        };
        self.check_words(&from, &to)?;
        let rearrange = self.rearrange.as_ref();
        let rearrange = rearrange.map(|pattern| Rearrange::new(pattern, &self.sizes));
        Ok(CheckedMap {
            written: self,
            from,
            to,
            rearrange: rearrange.transpose()?,
        })
    }

    /// Fails unless the steps lead from the number of names in `from` to the number in `to`.
    fn check_counts(&self) -> Result<()> {
        if self.from.is_empty() {
            return Err(Error::usage("this map has no from", "add from = \"NAME\""));
        }
        if self.from.len() > 1 && self.concat.is_none() {
            let cause = "from has several names, and nothing joins them";
            return Err(Error::usage(cause, "add concat = AXIS"));
        }
        if self.from.len() > 1 && self.to.is_empty() {
            let cause = "the joined tensor has no name";
            return Err(Error::usage(cause, "add to = \"NAME\""));
        }
        if self.to.len() > 1 && self.split.is_none() {
            let cause = "to has several names, and nothing cuts the tensor";
            let advice = "add split = AXIS or, for copies, write a map for each";
            return Err(Error::usage(cause, advice));
        }
        Ok(())
    }

    fn check_numbers(&self) -> Result<()> {
        if !self.sizes.is_empty() && self.rearrange.is_none() {
            let cause = "sizes has no pattern to belong to";
            return Err(Error::usage(cause, "add rearrange = \"PATTERN\""));
        }
        // A factor of 0 would make any two tensors equal.
        if let Some(scale) = self.scale.filter(|scale| !scale.is_normal()) {
            let cause = format!("scale cannot be {scale}");
            return Err(Error::usage(cause, "give a finite number other than 0"));
        }
        if let Some(offset) = self.offset.filter(|offset| !offset.is_finite()) {
            let cause = format!("offset cannot be {offset}");
            return Err(Error::usage(cause, "give a finite number"));
        }
        Ok(())
    }

    /// Fails unless each word of `to` gets its text from `from` or from `unstack`.
    fn check_words(&self, from: &[Template], to: &[Template]) -> Result<()> {
        let mut words = from[0].words();
        if let Some(odd) = from.iter().find(|name| name.words() != words) {
            let cause = format!("\"{}\" and \"{odd}\" have different words", from[0]);
            return Err(Error::usage(
                cause,
                "use the same {word}s in each name of from",
            ));
        }
        if let Some(word) = &self.stack
            && !words.remove(word.as_str())
        {
            let cause = format!("stack names {{{word}}}, which from does not have");
            return Err(Error::usage(cause, "give the word without its braces"));
        }
        if let Some(word) = &self.unstack {
            check_unstacked_word(word, &words, to)?;
            words.insert(word);
        }
        for name in to {
            if let Some(word) = name.words().difference(&words).next() {
                let cause = format!("nothing gives a text for {{{word}}} in \"{name}\"");
                let advice = "use the words of from, less the stacked one, and the unstacked one";
                return Err(Error::usage(cause, advice));
            }
        }
        Ok(())
    }
}

fn check_unstacked_word(word: &str, in_use: &BTreeSet<&str>, to: &[Template]) -> Result<()> {
    if in_use.contains(word) {
        let cause = format!("unstack names {{{word}}}, which from has already");
        return Err(Error::usage(cause, "choose another word"));
    }
    if let Some(name) = to.iter().find(|name| !name.words().contains(word)) {
        let cause = format!("unstack names {{{word}}}, which \"{name}\" does not have");
        return Err(Error::usage(cause, "put it in each name of to"));
    }
    Ok(())
}

fn parse_all(names: &[String]) -> Result<Vec<Template>> {
    names.iter().map(|name| name.parse()).collect()
}
