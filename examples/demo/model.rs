//! Tensors by name, and how they are saved.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;

use crate::Result;
use crate::tensor::Tensor;

#[derive(Clone, Default)]
pub struct Model {
    pub tensors: BTreeMap<String, Tensor>,
}

impl Model {
    pub fn insert(&mut self, name: impl Into<String>, tensor: Tensor) {
        self.tensors.insert(name.into(), tensor);
    }

    pub fn tensor(&mut self, name: &str) -> &mut Tensor {
        let tensor = self.tensors.get_mut(name);
        tensor.expect("a sample names only tensors that it has")
    }

    pub fn weight(&mut self, layer: usize, module: &str) -> &mut Tensor {
        self.tensor(&weight_name(layer, module))
    }

    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        // A view borrows its bytes, so all of them are made first.
        let data: Vec<Vec<u8>> = self.tensors.values().map(Tensor::bytes).collect();
        let mut views = Vec::new();
        for ((name, tensor), bytes) in self.tensors.iter().zip(&data) {
            let view = TensorView::new(tensor.dtype, tensor.shape.clone(), bytes)?;
            views.push((name, view));
        }
        Ok(safetensors::serialize(views, None)?)
    }
}

pub fn weight_name(layer: usize, module: &str) -> String {
    format!("layers.{layer}.{module}.weight")
}
