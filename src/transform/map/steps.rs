//! One run of a map's steps, in their fixed order.

use std::sync::Arc;

use super::piece::Piece;
use super::sources::Group;
use crate::catalog::Dtype;
use crate::checkpoint::{Checkpoint, Tensor, TensorRef};
use crate::error::{Error, Result};
use crate::kernel::FloatFormat;
use crate::names::Bindings;
use crate::policy::CheckedMap;
use crate::view;

pub(super) struct Steps<'a> {
    pub map: &'a CheckedMap<'a>,
    /// It tells the sizes of a split, and the dtype to round to.
    pub after: &'a Checkpoint,
    /// How many tensors may still be made.
    pub room: usize,
}

/// A piece that has its name in AFTER.
struct Named {
    name: String,
    piece: Piece,
}

impl Steps<'_> {
    pub fn run(&self, group: &Group) -> Result<Vec<Tensor>> {
        let first = group.layers[0][0];
        self.run_steps(group)
            .map_err(|error| error.of_tensor(first.descriptor.name()))
    }

    fn run_steps(&self, group: &Group) -> Result<Vec<Tensor>> {
        let mut whole = self.join(group)?;
        if let Some(rearrange) = &self.map.rearrange {
            let fitted = rearrange.fit(&whole.shape)?;
            whole = whole.viewed(fitted.shape.clone(), |values| fitted.apply(values));
        }

        let sources = group.layers.iter().flatten();
        let sources: Arc<[String]> = sources
            .map(|tensor| tensor.stored_name().to_owned())
            .collect();
        let mut tensors = Vec::new();
        for Named { name, piece } in self.cut(&whole, &group.bindings)? {
            // Scaling commutes with cutting, and only now is the dtype to round to known.
            let piece = self.scale(piece, &name)?;
            tensors.push(piece.into_tensor(&name, sources.clone())?);
        }
        Ok(tensors)
    }

    /// `concat`, and then `stack`.
    fn join(&self, group: &Group) -> Result<Piece> {
        let mut layers = Vec::new();
        for tensors in &group.layers {
            let mut parts: Vec<Piece> = tensors.iter().copied().map(Piece::of).collect();
            let layer = match self.map.written.concat {
                Some(axis) => {
                    let axis = axis_of(&parts[0].shape, axis, "concat")?;
                    check_joinable(&parts, tensors, Some(axis))?;
                    Piece::concatenated(&parts, axis)?
                }
                None => parts.remove(0),
            };
            layers.push(layer);
        }
        if self.map.written.stack.is_none() {
            return Ok(layers.remove(0));
        }
        let firsts: Vec<TensorRef> = group.layers.iter().map(|tensors| tensors[0]).collect();
        check_joinable(&layers, &firsts, None)?;
        for layer in &mut layers {
            layer.shape.insert(0, 1);
        }
        Piece::concatenated(&layers, 0)
    }

    /// `unstack`, and then `split`.
    fn cut(&self, whole: &Piece, bindings: &Bindings) -> Result<Vec<Named>> {
        let Some(word) = &self.map.written.unstack else {
            self.check_room(1)?;
            return self.split(whole, bindings);
        };
        let Some(&count) = whole.shape.first().filter(|&&count| count > 0) else {
            let cause = format!("the shape {:?} has nothing to unstack", whole.shape);
            return Err(Error::usage(cause, "make from narrower"));
        };
        self.check_room(count)?;
        let mut bindings = bindings.clone();
        let mut named = Vec::new();
        for index in 0..count {
            let mut layer = whole.slice(0, index..index + 1);
            layer.shape.remove(0);
            bindings.insert(word.clone(), index.to_string());
            named.extend(self.split(&layer, &bindings)?);
        }
        Ok(named)
    }

    fn split(&self, whole: &Piece, bindings: &Bindings) -> Result<Vec<Named>> {
        let mut names: Vec<String> = self.map.to.iter().map(|name| name.fill(bindings)).collect();
        let Some(axis) = self.map.written.split else {
            let name = names.remove(0);
            let piece = whole.clone();
            return Ok(vec![Named { name, piece }]);
        };
        let axis = axis_of(&whole.shape, axis, "split")?;
        let lengths = self.lengths_in_after(&names, &whole.shape, axis)?;
        let mut start = 0;
        let mut named = Vec::new();
        for (name, len) in names.into_iter().zip(lengths) {
            let piece = whole.slice(axis, start..start + len);
            named.push(Named { name, piece });
            start += len;
        }
        Ok(named)
    }

    /// The length along `axis` of each of these tensors of AFTER, if together they make `whole`'s.
    fn lengths_in_after(&self, names: &[String], whole: &[u64], axis: usize) -> Result<Vec<u64>> {
        let mut lengths = Vec::new();
        let mut parts = Vec::new();
        for name in names {
            let Some(part) = self.after.catalog().get(name) else {
                let cause = format!("AFTER has no \"{name}\" to give the size of a part");
                return Err(Error::usage(cause, "check the names in to"));
            };
            parts.push(format!("{name} {:?}", part.shape()));
            if part.shape().len() == whole.len() {
                lengths.push(part.shape()[axis]);
            }
        }
        let total = lengths
            .iter()
            .fold(0, |sum: u64, &len| sum.saturating_add(len));
        if lengths.len() < names.len() || total != whole[axis] {
            let parts = parts.join(", ");
            let cause = format!("along axis {axis}, {parts} do not add up to its {whole:?}");
            let advice = "list every part in to, and check the axis: split comes after rearrange and unstack";
            return Err(Error::usage(cause, advice));
        }
        Ok(lengths)
    }

    /// `scale` and `offset`.
    fn scale(&self, piece: Piece, name: &str) -> Result<Piece> {
        let written = self.map.written;
        if written.scale.is_none() && written.offset.is_none() {
            return Ok(piece);
        }
        if !piece.dtype.can_be_rounded() {
            let cause = format!(
                "scale and offset are for real floats, and it is {}",
                piece.dtype
            );
            return Err(Error::usage(cause, "make from narrower"));
        }
        let in_after = self.after.catalog().get(name);
        let dtype = in_after.map_or(&piece.dtype, |tensor| tensor.dtype());
        // Quantized weights are decoded to F32.
        let format = FloatFormat::of(dtype).or(FloatFormat::of(&Dtype::F32));
        let format = format.expect("F32 has a format");
        let scale = written.scale.unwrap_or(1.0);
        let offset = written.offset.unwrap_or(0.0);
        Ok(piece.viewed(piece.shape.clone(), |values| {
            view::scaled(values, scale, offset, format)
        }))
    }

    /// Fails unless `to` can be made this many times.
    fn check_room(&self, times: u64) -> Result<()> {
        if times.saturating_mul(self.map.to.len() as u64) > self.room as u64 {
            let cause = "the maps give far more tensors than AFTER has";
            return Err(Error::usage(
                cause,
                "check what is unstacked: it is the first axis",
            ));
        }
        Ok(())
    }
}

/// The axis that a key's number means in `shape`.
fn axis_of(shape: &[u64], number: i64, key: &str) -> Result<usize> {
    let rank = shape.len() as i64;
    if !(-rank..rank).contains(&number) {
        let cause = format!("{key} = {number} is no axis of the shape {shape:?}");
        return Err(Error::usage(cause, "count the axes from 0"));
    }
    Ok(number.rem_euclid(rank) as usize)
}

/// Fails unless the pieces have one shape, but for `free_axis`. `tensors` has a name for each.
fn check_joinable(pieces: &[Piece], tensors: &[TensorRef], free_axis: Option<usize>) -> Result<()> {
    let first = &pieces[0].shape;
    for (piece, tensor) in pieces.iter().zip(tensors) {
        let agrees = |axis: usize| Some(axis) == free_axis || piece.shape[axis] == first[axis];
        if piece.shape.len() != first.len() || !(0..first.len()).all(agrees) {
            let name = tensor.descriptor.name();
            let cause = format!(
                "its {first:?} cannot be joined with the {:?} of \"{name}\"",
                piece.shape
            );
            return Err(Error::usage(cause, "check the axis, and the names in from"));
        }
    }
    Ok(())
}
