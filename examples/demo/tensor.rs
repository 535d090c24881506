//! A tensor of made-up weights, and the arithmetic that the samples need.

use fastrand::Rng;
use half::{bf16, f16};
use safetensors::Dtype;

#[derive(Clone)]
pub struct Tensor {
    /// What it is saved as.
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Tensor {
    /// In BF16.
    pub fn random(shape: &[usize], rng: &mut Rng) -> Self {
        let count: usize = shape.iter().product();
        let rounded = |_| bf16::from_f32(random_weight(rng)).to_f32();
        Self {
            dtype: Dtype::BF16,
            shape: shape.to_vec(),
            values: (0..count).map(rounded).collect(),
        }
    }

    /// Stands in for training: moves the tensor by about `drift` times its norm.
    pub fn train(&mut self, drift: f32, rng: &mut Rng) {
        for value in &mut self.values {
            *value += drift * random_weight(rng);
        }
    }

    pub fn train_row(&mut self, row: usize, drift: f32, rng: &mut Rng) {
        let columns = self.columns();
        for value in &mut self.values[row * columns..][..columns] {
            *value += drift * random_weight(rng);
        }
    }

    pub fn transpose(&mut self) {
        let mut values = Vec::new();
        for column in 0..self.columns() {
            values.extend((0..self.rows()).map(|row| self.at(row, column)));
        }
        self.values = values;
        self.shape.reverse();
    }

    /// Adds the matrix product of `left` and `right`.
    pub fn add_product(&mut self, left: &Self, right: &Self) {
        let columns = self.columns();
        for (index, value) in self.values.iter_mut().enumerate() {
            let row = index / columns;
            let column = index % columns;
            let terms = (0..left.columns()).map(|k| left.at(row, k) * right.at(k, column));
            *value += terms.sum::<f32>();
        }
    }

    /// Replaces the values with I8 codes of at most `largest_code`, and returns each row's scale.
    pub fn quantize(&mut self, largest_code: f32) -> Self {
        let columns = self.columns();
        let mut scales = Vec::new();
        for row in self.values.chunks_mut(columns) {
            let largest = row.iter().copied().map(f32::abs).fold(0.0, f32::max);
            let scale = largest / largest_code;
            for value in row {
                *value = (*value / scale).round();
            }
            scales.push(scale);
        }
        self.dtype = Dtype::I8;
        Self {
            dtype: Dtype::F32,
            shape: vec![self.rows(), 1],
            values: scales,
        }
    }

    /// The values in the tensor's dtype, little-endian.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for &value in &self.values {
            match self.dtype {
                Dtype::BF16 => bytes.extend(bf16::from_f32(value).to_le_bytes()),
                Dtype::F16 => bytes.extend(f16::from_f32(value).to_le_bytes()),
                Dtype::F32 => bytes.extend(value.to_le_bytes()),
                Dtype::I8 => bytes.extend((value as i8).to_le_bytes()),
                other => unreachable!("no sample is saved as {other}"),
            }
        }
        bytes
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub fn columns(&self) -> usize {
        self.shape[1]
    }

    fn at(&self, row: usize, column: usize) -> f32 {
        self.values[row * self.columns() + column]
    }
}

/// A value between -1/16 and 1/16.
fn random_weight(rng: &mut Rng) -> f32 {
    (rng.f32() - 0.5) / 8.0
}
