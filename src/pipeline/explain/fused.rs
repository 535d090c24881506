//! `fused` and `split`: a tensor of one side is several of the other, joined.
//!
//! The whole is walked from its start. At each point the parts that begin with the values found
//! there are tried, so the search is linear in the number of parts.

use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::Finding;
use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::pipeline::measure::Row;
use crate::pipeline::rematch::{Candidate, candidates, equal, fingerprint};
use crate::view::{self, View};

/// A part is known by this many of its first values.
const OPENING: u64 = 4;
/// How many parts that open alike are tried at one point, those with the nearest names first.
const MAX_TRIES: usize = 8;

/// Joins are along the first axis, which covers stacking too, or along a matrix's columns.
#[derive(Clone, Copy, PartialEq)]
enum Along {
    Rows,
    Columns,
}

impl Along {
    /// The tensor with that axis first.
    fn view(self, tensor: &Tensor) -> Option<View> {
        let values = tensor.values()?.clone();
        match self {
            Self::Rows => Some(values),
            Self::Columns => {
                (tensor.shape().len() >= 2).then(|| view::transposed(values, tensor.shape()))
            }
        }
    }

    fn fits(self, part: &[u64], whole: &[u64]) -> bool {
        match (self, part, whole) {
            (Self::Columns, [.., rows, _], [.., same, _]) => rows == same,
            (_, [_, inner @ ..], _) => whole.ends_with(inner),
            _ => false,
        }
    }
}

pub(super) fn detect(rows: &[Row]) -> Result<Vec<Finding>> {
    let (removed, added) = (
        candidates(rows, false, false),
        candidates(rows, true, false),
    );
    let mut findings = Vec::new();
    for (id, wholes, parts, verb) in [
        ("fused", &added, &removed, "joins"),
        ("split", &removed, &added, "was split into"),
    ] {
        let mut explained = HashSet::default();
        for along in [Along::Rows, Along::Columns] {
            let open: Vec<_> = wholes
                .iter()
                .filter(|whole| !whole.stats.is_constant() && !explained.contains(&whole.id))
                .collect();
            if open.is_empty() || parts.len() < 2 {
                break;
            }
            let mut search = Search::new(parts, along)?;
            for whole in open {
                let Some(parts) = search.parts_of(whole)? else {
                    continue;
                };
                explained.insert(whole.id);
                let message = format!(
                    "exactly {verb} {} tensors of the other side; likely fused QKV or stacked experts",
                    parts.len()
                );
                findings.push(
                    Finding::new(id, message, json!({"parts": parts})).about(whole.tensor.name()),
                );
            }
        }
    }
    Ok(findings)
}

struct Search<'a> {
    along: Along,
    /// In name order.
    by_opening: HashMap<u128, Vec<&'a Candidate<'a>>>,
    used: HashSet<usize>,
}

impl<'a> Search<'a> {
    fn new(parts: &'a [Candidate<'a>], along: Along) -> Result<Self> {
        let mut by_opening = HashMap::<_, Vec<_>>::default();
        for part in parts
            .iter()
            .filter(|part| part.tensor.descriptor.elements() >= OPENING)
        {
            if let Some(view) = along.view(part.tensor) {
                by_opening
                    .entry(fingerprint(&view, 0, OPENING)?)
                    .or_default()
                    .push(part);
            }
        }
        by_opening
            .values_mut()
            .for_each(|parts| parts.sort_by_key(|part| part.tensor.name()));
        Ok(Self {
            along,
            by_opening,
            used: HashSet::default(),
        })
    }

    fn parts_of(&mut self, whole: &Candidate) -> Result<Option<Vec<&'a str>>> {
        let (Some(view), total) = (
            self.along.view(whole.tensor),
            whole.tensor.descriptor.elements(),
        ) else {
            return Ok(None);
        };
        let (mut parts, mut at) = (Vec::<&Candidate>::new(), 0);
        while at + OPENING <= total {
            let Some(part) = self.part_at(
                whole.tensor,
                &view,
                at,
                parts.last().map_or(whole.tensor, |last| last.tensor).name(),
            )?
            else {
                break;
            };
            self.used.insert(part.id);
            at += part.tensor.descriptor.elements();
            parts.push(part);
        }
        if at == total && parts.len() > 1 {
            return Ok(Some(parts.iter().map(|part| part.tensor.name()).collect()));
        }
        parts.iter().for_each(|part| _ = self.used.remove(&part.id));
        Ok(None)
    }

    fn part_at(
        &self,
        whole: &Tensor,
        view: &View,
        at: u64,
        near: &str,
    ) -> Result<Option<&'a Candidate<'a>>> {
        let alike = self
            .by_opening
            .get(&fingerprint(view, at, OPENING)?)
            .map_or(&[][..], Vec::as_slice);
        let middle = alike.partition_point(|part| part.tensor.name() < near);
        let mut nearby =
            alike[middle.saturating_sub(MAX_TRIES)..alike.len().min(middle + MAX_TRIES)].to_vec();
        nearby.sort_by_key(|part| {
            std::cmp::Reverse(
                part.tensor
                    .name()
                    .bytes()
                    .zip(near.bytes())
                    .take_while(|(a, b)| a == b)
                    .count(),
            )
        });
        for part in nearby
            .into_iter()
            .filter(|part| !self.used.contains(&part.id))
        {
            let count = part.tensor.descriptor.elements();
            let fits = at + count <= whole.descriptor.elements()
                && self.along.fits(part.tensor.shape(), whole.shape());
            if let Some(values) = self.along.view(part.tensor).filter(|_| fits)
                && equal((view, at), (&values, 0), count)?
            {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }
}
