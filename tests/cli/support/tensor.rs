//! One tensor, in memory.

use bytemuck::Pod;
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// Keeps an update from being a multiple of the random tensor that has the same seed.
const UPDATE_SEED_OFFSET: u64 = 1000;

/// A tensor of any dtype. The methods that read or change values take F32, F16 and BF16 only.
///
/// An index counts elements in row-major order, whatever the shape.
#[derive(Clone)]
pub struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Tensor {
    /// A vector whose elements are stored as `values` are in memory.
    pub fn new<T: Pod>(dtype: Dtype, values: &[T]) -> Self {
        Self {
            dtype,
            shape: vec![values.len()],
            bytes: bytemuck::cast_slice(values).to_vec(),
        }
    }

    /// A vector of F32.
    pub fn floats(values: &[f32]) -> Self {
        Self::new(Dtype::F32, values)
    }

    /// F32 values that look like weights. The same seed gives the same values in any shape, so a
    /// longer tensor begins with a shorter one.
    pub fn random(seed: u64, shape: &[usize]) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count: usize = shape.iter().product();
        let values: Vec<f32> = (0..count).map(|_| random_weight(&mut rng)).collect();
        Self::floats(&values).reshape(shape)
    }

    /// The same bytes under another shape.
    pub fn reshape(self, shape: &[usize]) -> Self {
        Self {
            shape: shape.to_vec(),
            ..self
        }
    }

    /// With its axes in this order, as `numpy.transpose` takes it.
    pub fn permuted(&self, axes: &[usize]) -> Self {
        let mut sources = vec![0];
        for &axis in axes {
            let stride: usize = self.shape[axis + 1..].iter().product();
            let along = |start| (0..self.shape[axis]).map(move |index| start + index * stride);
            sources = sources.into_iter().flat_map(along).collect();
        }
        let values = self.values();
        let shape: Vec<usize> = axes.iter().map(|&axis| self.shape[axis]).collect();
        self.map_indexed(|index, _| values[sources[index]])
            .reshape(&shape)
    }

    pub fn values(&self) -> Vec<f32> {
        match self.dtype {
            Dtype::F32 => self.elements().collect(),
            Dtype::F16 => self.elements().map(f16::to_f32).collect(),
            Dtype::BF16 => self.elements().map(bf16::to_f32).collect(),
            other => panic!("the harness cannot decode {other}"),
        }
    }

    /// Each value rounded to the nearest that `dtype` holds.
    pub fn cast(&self, dtype: Dtype) -> Self {
        Self::rounded(dtype, self.values()).reshape(&self.shape)
    }

    /// Each value changed, and rounded to this tensor's dtype.
    pub fn map(&self, change: impl Fn(f32) -> f32) -> Self {
        self.map_indexed(|_, value| change(value))
    }

    /// As [`map`](Self::map), for a change that depends on the index too.
    pub fn map_indexed(&self, change: impl Fn(usize, f32) -> f32) -> Self {
        let mut values = self.values();
        for (index, value) in values.iter_mut().enumerate() {
            *value = change(index, *value);
        }
        Self::rounded(self.dtype, values).reshape(&self.shape)
    }

    /// A copy in which one element is replaced.
    pub fn with_value(&self, index: usize, value: f32) -> Self {
        let mut values = self.values();
        values[index] = value;
        Self::rounded(self.dtype, values).reshape(&self.shape)
    }

    /// After a dense random update, which moves a [`random`](Self::random) tensor by a relative L2
    /// of about `drift`.
    pub fn tuned(&self, seed: u64, drift: f32) -> Self {
        let update = Self::random(seed + UPDATE_SEED_OFFSET, &self.shape).values();
        self.map_indexed(|index, value| value + drift * update[index])
    }

    pub(super) fn view(&self) -> TensorView<'_> {
        TensorView::new(self.dtype, self.shape.clone(), &self.bytes)
            .expect("the shape fits the bytes")
    }

    fn elements<T: Pod>(&self) -> impl Iterator<Item = T> {
        self.bytes
            .chunks(size_of::<T>())
            .map(bytemuck::pod_read_unaligned)
    }

    fn rounded(dtype: Dtype, values: Vec<f32>) -> Self {
        match dtype {
            Dtype::F32 => Self::floats(&values),
            Dtype::F16 => {
                let rounded: Vec<f16> = values.into_iter().map(f16::from_f32).collect();
                Self::new(dtype, &rounded)
            }
            Dtype::BF16 => {
                let rounded: Vec<bf16> = values.into_iter().map(bf16::from_f32).collect();
                Self::new(dtype, &rounded)
            }
            other => panic!("the harness cannot encode {other}"),
        }
    }
}

/// A bell-shaped value with a standard deviation of 0.02.
fn random_weight(rng: &mut fastrand::Rng) -> f32 {
    // The sum of three uniform draws has a standard deviation of 0.5.
    let sum: f64 = (0..3).map(|_| rng.f64() - 0.5).sum();
    (sum * 0.04) as f32
}
