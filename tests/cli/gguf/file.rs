//! Writes GGUF files, and among them some that no library would write.

use crate::support::Tensor;

/// The default of `general.alignment`.
pub const ALIGNMENT: usize = 32;
/// In ggml's `enum ggml_type`.
const F32: u32 = 0;

#[derive(Clone)]
pub enum Value {
    U16(u16),
    U32(u32),
    I32(i32),
    Text(&'static str),
    Texts(&'static [&'static str]),
}

#[derive(Clone)]
pub struct Record {
    name: String,
    shape: Vec<usize>,
    type_id: u32,
    pub offset: usize,
    data: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Gguf {
    metadata: Vec<(String, Value)>,
    pub records: Vec<Record>,
}

impl Gguf {
    pub fn of(architecture: &'static str) -> Self {
        Self::default().with_key("general.architecture", Value::Text(architecture))
    }

    pub fn with_key(self, key: &str, value: Value) -> Self {
        let mut file = self.without_key(key);
        file.metadata.push((key.to_owned(), value));
        file
    }

    pub fn without_key(mut self, key: &str) -> Self {
        self.metadata.retain(|(held, _)| held != key);
        self
    }

    /// Adds a tensor of `F32`, where a loader expects it.
    pub fn with(self, name: &str, tensor: &Tensor) -> Self {
        let values = tensor.values();
        self.with_blocks(name, F32, &tensor.shape, bytemuck::cast_slice(&values))
    }

    pub fn with_blocks(mut self, name: &str, type_id: u32, shape: &[usize], data: &[u8]) -> Self {
        self.records.push(Record {
            name: name.to_owned(),
            shape: shape.to_vec(),
            type_id,
            offset: self.data_len(),
            data: data.to_vec(),
        });
        self
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut file = b"GGUF".to_vec();
        file.extend(3_u32.to_le_bytes());
        file.extend((self.records.len() as u64).to_le_bytes());
        file.extend((self.metadata.len() as u64).to_le_bytes());
        for (key, value) in &self.metadata {
            file.extend(string(key));
            file.extend(value.to_bytes());
        }
        for record in &self.records {
            file.extend(string(&record.name));
            file.extend((record.shape.len() as u32).to_le_bytes());
            for &len in record.shape.iter().rev() {
                file.extend((len as u64).to_le_bytes());
            }
            file.extend(record.type_id.to_le_bytes());
            file.extend((record.offset as u64).to_le_bytes());
        }
        let data_start = file.len().next_multiple_of(ALIGNMENT);
        file.resize(data_start + self.data_len(), 0);
        for record in &self.records {
            file[data_start + record.offset..][..record.data.len()].copy_from_slice(&record.data);
        }
        file
    }

    fn data_len(&self) -> usize {
        let end = |record: &Record| record.offset + record.data.len();
        let last_end = self.records.iter().map(end).max();
        last_end.unwrap_or(0).next_multiple_of(ALIGNMENT)
    }
}

impl Value {
    /// Its number in ggml's `enum gguf_type`, and then the value.
    fn to_bytes(&self) -> Vec<u8> {
        let typed = |type_id: u32, bytes: &[u8]| [&type_id.to_le_bytes(), bytes].concat();
        match self {
            Self::U16(number) => typed(2, &number.to_le_bytes()),
            Self::U32(number) => typed(4, &number.to_le_bytes()),
            Self::I32(number) => typed(5, &number.to_le_bytes()),
            Self::Text(text) => typed(8, &string(text)),
            Self::Texts(texts) => {
                let mut items = typed(8, &(texts.len() as u64).to_le_bytes());
                items.extend(texts.iter().flat_map(|text| string(text)));
                typed(9, &items)
            }
        }
    }
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}
