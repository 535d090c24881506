//! Nothing in a folder goes unread in silence.

mod configured;
mod shards;

use crate::support::{Model, Tensor};

/// A model of one tensor, `w`, with one value.
fn weights(value: f32) -> Model {
    Model::single(Tensor::floats(&[value]))
}
