//! `untied`: config.json ties the head to the embedding, and AFTER holds two that differ.

use serde_json::json;

use crate::checkpoint::{Checkpoint, TensorRef};
use crate::error::Result;
use crate::kernel::{FloatFormat, Precision};
use crate::names::roles;
use crate::pipeline::content::Run;
use crate::pipeline::measure::Measured;
use crate::result::Finding;
use crate::text::json;
use crate::view;

const TIE_KEY: &str = "tie_word_embeddings";

pub(super) fn detect(measured: &[Measured], after: &Checkpoint) -> Result<Option<Finding>> {
    let listed = measured.iter().filter_map(|tensor| tensor.tensors.after);
    let heads: Vec<Stored> = listed
        .filter_map(|tensor| Stored::of(tensor, roles::is_head))
        .collect();
    // With several heads, as beside an EMA copy, the names do not tell which belongs to which.
    let [head] = &heads[..] else {
        return Ok(None);
    };
    // An embedding that was filtered out is the head's partner still.
    let embeddings = after
        .tensors()
        .filter_map(|tensor| Stored::of(tensor, roles::is_embedding));
    let partners: Vec<Stored> = embeddings
        .filter(|embedding| embedding.could_be(head))
        .collect();
    if partners.is_empty() || !is_tied_by_config(after, head.name()) {
        return Ok(None);
    }
    for embedding in &partners {
        if embedding.equals(head)? {
            return Ok(None);
        }
    }
    let embedding = partners[0].name();
    let message = format!(
        "config.json ties it to {embedding}, and the two differ; a loader that ties them drops this head"
    );
    let finding = Finding::new("untied", message, json!({"embedding": embedding}));
    Ok(Some(finding.about(head.name())))
}

/// One of AFTER's tensors that can be decoded.
struct Stored<'a> {
    tensor: TensorRef<'a>,
    values: Run<'a>,
}

impl<'a> Stored<'a> {
    fn of(tensor: TensorRef<'a>, has_role: fn(&str) -> bool) -> Option<Self> {
        if !has_role(tensor.stored_name()) {
            return None;
        }
        let values = Run::first(tensor.values()?, tensor.elements());
        Some(Self { tensor, values })
    }

    fn name(&self) -> &'a str {
        self.tensor.stored_name()
    }

    /// Only one of the two may have grown with the vocabulary. Quantized values differ from any
    /// others, and so tell nothing.
    fn could_be(&self, other: &Self) -> bool {
        let is_comparable =
            self.tensor.dtype() == other.tensor.dtype() || self.coarser_format(other).is_some();
        self.tensor.shape().get(1..) == other.tensor.shape().get(1..) && is_comparable
    }

    /// Two tensors of different float dtypes are both rounded to the coarser first.
    fn equals(&self, other: &Self) -> Result<bool> {
        if self.tensor.dtype() != other.tensor.dtype()
            && let Some(format) = self.coarser_format(other)
        {
            let own = view::rounded(self.values.view.clone(), format);
            let others = view::rounded(other.values.view.clone(), format);
            return Run::first(&own, self.values.count)
                .equals(Run::first(&others, other.values.count));
        }
        self.values.equals(other.values)
    }

    fn coarser_format(&self, other: &Self) -> Option<FloatFormat> {
        match Precision::coarser(self.tensor.dtype(), other.tensor.dtype())? {
            Precision::Float(format) => Some(format),
            Precision::Integer => None,
        }
    }
}

/// The default differs from model to model, so only a config that says so counts.
fn is_tied_by_config(checkpoint: &Checkpoint, head: &str) -> bool {
    let read = || {
        let file = checkpoint.origin().sidecar(head, "config.json").ok()??;
        json::parse(&file.text().ok()?).ok()
    };
    let Some(config) = read() else {
        return false;
    };
    // A model of several towers may have the setting in that of its language model.
    let setting = config.get(TIE_KEY).or(config["text_config"].get(TIE_KEY));
    setting.is_some_and(|setting| *setting == true)
}
