//! The links of pairs: a tensor that has another name, or whose values were moved or rescaled.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::aligned::AlignedNames;
use super::link::{Link, RENAMED, tokenize};
use crate::names::Which;
use crate::policy::Map;
use crate::result::{ComparedAs, Diff, Finding, TensorDiff};

/// A number that a person chose has no more significant digits than 0.03125 has. With more, it is
/// a measurement, such as the weight decay of one run.
const MAX_ROUND_DIGITS: usize = 4;

pub(super) fn links(diff: &Diff, names: &AlignedNames) -> Vec<Link> {
    let causes = Causes::of(diff);
    let mut links = Vec::new();
    for tensor in &diff.tensors {
        if let Some(from) = names.of(tensor, Which::Before)
            && let Some(to) = names.of(tensor, Which::After)
        {
            links.extend(link(from, to, tensor, &causes));
        }
    }
    links
}

/// The findings about each tensor.
pub(super) struct Causes<'a>(HashMap<&'a str, Vec<&'a Finding>>);

impl<'a> Causes<'a> {
    pub fn of(diff: &'a Diff) -> Self {
        let mut by_tensor = HashMap::<&str, Vec<&Finding>>::default();
        for finding in &diff.findings {
            for tensor in &finding.tensors {
                by_tensor.entry(tensor).or_default().push(finding);
            }
        }
        Self(by_tensor)
    }

    fn about(&self, tensor: &TensorDiff) -> &[&'a Finding] {
        self.0.get(tensor.name.as_str()).map_or(&[], Vec::as_slice)
    }
}

/// `None` for a pair that needs no map, or that none can name.
pub(super) fn link(from: &str, to: &str, tensor: &TensorDiff, causes: &Causes) -> Option<Link> {
    if from.is_empty() || to.is_empty() {
        return None;
    }
    let mut steps = Steps::default();
    steps.line_up(tensor);
    for finding in causes.about(tensor) {
        steps.undo(finding, tensor);
    }
    if steps.actions.is_empty() {
        if from == to {
            return None;
        }
        steps.actions.push(RENAMED);
    }
    // Axes are reordered only where that is proved, which takes a cause for any values that differ.
    let is_rescaled = steps.map.scale.is_some() || steps.map.offset.is_some();
    let has_cause = is_rescaled || steps.is_rearranged_by_finding;
    let is_unproved = tensor.compared_as.is_some() && tensor.moved() && !has_cause;
    let link = Link {
        from: vec![tokenize(from)],
        to: vec![tokenize(to)],
        steps: steps.map,
        action: steps.actions.join(" and "),
        layers: 1,
        results: vec![tensor.name.clone()],
    };
    if is_unproved {
        return link.into_rename();
    }
    Some(link)
}

#[derive(Default)]
struct Steps {
    map: Map,
    actions: Vec<&'static str>,
    is_rearranged_by_finding: bool,
}

impl Steps {
    /// Reorders the axes as the comparison did.
    fn line_up(&mut self, tensor: &TensorDiff) {
        if tensor.compared_as == Some(ComparedAs::Transposed) {
            self.transpose(tensor);
        } else if let Some(axes) = &tensor.axes {
            self.map.rearrange = Some(permutation(axes));
            self.actions.push("axes reordered");
        }
    }

    fn transpose(&mut self, tensor: &TensorDiff) {
        let rank = tensor.latest().map_or(0, |side| side.shape.len());
        self.map.rearrange = Some(transposition(rank));
        self.actions.push("transposed");
    }

    /// Adds the step for a finding, if a map has one.
    fn undo(&mut self, finding: &Finding, tensor: &TensorDiff) {
        let number = |key| {
            finding
                .detail
                .get(key)?
                .as_f64()
                .filter(|&number| is_round(number))
        };
        match finding.id.as_str() {
            "transposed" if tensor.compared_as.is_none() => self.transpose(tensor),
            "rows-permuted" => self.rearrange(finding, "rows reordered"),
            "columns-permuted" => self.rearrange(finding, "columns reordered"),
            "axes-permuted" if tensor.moved() => self.rearrange(finding, "axes reordered"),
            "scrambled" => {
                self.rearrange(finding, "scrambled by a reshape, which is usually a bug")
            }
            "scaled" if can_be_rescaled(tensor) => {
                if let Some(factor) = number("factor").filter(|factor| factor.is_normal()) {
                    self.map.scale = Some(factor);
                    self.actions.push("scaled");
                }
            }
            "shifted" if can_be_rescaled(tensor) => {
                if let Some(offset) = number("offset") {
                    self.map.offset = Some(offset);
                    self.actions.push("shifted");
                }
            }
            _ => {}
        }
    }

    /// Takes the pattern of a finding that has one. It starts from BEFORE as stored, so it replaces any other.
    fn rearrange(&mut self, finding: &Finding, action: &'static str) {
        let detail = &finding.detail;
        if let Some(pattern) = detail.get("rearrange").and_then(|pattern| pattern.as_str())
            && let Some(sizes) = detail.get("sizes")
            && let Ok(sizes) = serde_json::from_value::<BTreeMap<String, u64>>(sizes.clone())
        {
            self.map.rearrange = Some(pattern.to_owned());
            self.map.sizes = sizes;
            self.actions = vec![action];
            self.is_rearranged_by_finding = true;
        }
    }
}

fn can_be_rescaled(tensor: &TensorDiff) -> bool {
    tensor
        .before
        .as_ref()
        .is_some_and(|side| side.dtype.can_be_rounded())
}

fn is_round(number: f64) -> bool {
    let rounded = format!("{number:.decimals$e}", decimals = MAX_ROUND_DIGITS - 1);
    rounded.parse() == Ok(number)
}

/// The pattern that swaps the last two of `rank` axes.
pub(super) fn transposition(rank: usize) -> String {
    match rank {
        2 => "a b -> b a".to_owned(),
        _ => "... a b -> ... b a".to_owned(),
    }
}

/// The pattern for an order of axes, as `numpy.transpose` takes it.
fn permutation(axes: &[usize]) -> String {
    let name = |axis: usize| match ('a'..='z').nth(axis) {
        Some(letter) => letter.to_string(),
        None => format!("a{axis}"),
    };
    let before: Vec<String> = (0..axes.len()).map(name).collect();
    let after: Vec<String> = axes.iter().copied().map(name).collect();
    format!("{} -> {}", before.join(" "), after.join(" "))
}
