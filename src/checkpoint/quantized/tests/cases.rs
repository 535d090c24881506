//! One weight of random codes for each scheme, and for each of its layouts.

use bytemuck::{Pod, cast_slice};
use fastrand::Rng;
use half::f16;
use serde_json::{Value, json};

use crate::catalog::Dtype;

/// The weight is larger than one task of a comparison, and a transposed part of it takes several
/// tiles, the last of them partial.
pub const OUTPUTS: u64 = 8224;
pub const INPUTS: u64 = 64;

const GROUP_LEN: u64 = 32;
const GROUPS: u64 = INPUTS / GROUP_LEN;
const EXPERTS: u64 = 2;
const OUTPUTS_PER_EXPERT: u64 = OUTPUTS / EXPERTS;

#[derive(Clone)]
pub struct Case {
    pub config: Value,
    pub parts: Vec<Part>,
}

#[derive(Clone)]
pub struct Part {
    /// What follows the module's name.
    pub name: &'static str,
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Each of its bits bears on the weight's values.
    Values,
    /// Some of it is padding. Its first byte is not.
    PaddedValues,
    /// It says how the other parts are to be read.
    Layout,
}

impl Case {
    fn new(config: Value) -> Self {
        Self {
            config,
            parts: Vec::new(),
        }
    }

    /// Adds a part of random bits.
    fn codes(self, name: &'static str, dtype: Dtype, shape: &[u64]) -> Self {
        let mut bytes = vec![0; element_count(shape) * dtype.size()];
        self.rng().fill(&mut bytes);
        self.with(name, dtype, shape, bytes, Role::Values)
    }

    /// Adds a part of random numbers near 1, so that no product overflows or vanishes.
    fn scales(self, name: &'static str, dtype: Dtype, shape: &[u64]) -> Self {
        let mut rng = self.rng();
        let mut bytes = Vec::new();
        for _ in 0..element_count(shape) {
            let scale = 0.5 + rng.f32();
            match dtype {
                Dtype::F32 => bytes.extend(scale.to_le_bytes()),
                Dtype::F16 => bytes.extend(f16::from_f32(scale).to_le_bytes()),
                // These bytes are moderate both as E8M0 and as E4M3.
                _ => bytes.push(rng.u8(112..127)),
            }
        }
        self.with(name, dtype, shape, bytes, Role::Values)
    }

    /// Adds the scales of groups of this length, in whole tiles.
    fn tiled_scales(self, group_len: u64) -> Self {
        let groups = INPUTS / group_len;
        let shape = [OUTPUTS.next_multiple_of(128), groups.next_multiple_of(4)];
        let mut case = self.scales("weight_scale", Dtype::U8, &shape);
        case.parts.last_mut().unwrap().role = Role::PaddedValues;
        case
    }

    fn layout<T: Pod>(self, name: &'static str, dtype: Dtype, values: &[T]) -> Self {
        let bytes = cast_slice(values).to_vec();
        self.with(name, dtype, &[values.len() as u64], bytes, Role::Layout)
    }

    /// Adds a part that puts the columns in groups that are no runs.
    fn scattered_groups(self, name: &'static str) -> Self {
        let groups: Vec<i32> = (0..INPUTS).map(|input| (input % GROUPS) as i32).collect();
        self.layout(name, Dtype::I32, &groups)
    }

    fn with(
        mut self,
        name: &'static str,
        dtype: Dtype,
        shape: &[u64],
        bytes: Vec<u8>,
        role: Role,
    ) -> Self {
        self.parts.push(Part {
            name,
            dtype,
            shape: shape.to_vec(),
            bytes,
            role,
        });
        self
    }

    fn rng(&self) -> Rng {
        Rng::with_seed(self.parts.len() as u64)
    }
}

fn element_count(shape: &[u64]) -> usize {
    shape.iter().product::<u64>() as usize
}

/// How many 32-bit words hold this many codes.
fn words(codes: u64, bits: u64) -> u64 {
    (codes * bits).div_ceil(32)
}

pub fn all_cases() -> Vec<Case> {
    vec![
        fp8_in_partial_blocks(),
        fp8_experts(),
        compressed_int8(),
        compressed_packed(),
        compressed_nvfp4(),
        gptq(3),
        gptq(4).scattered_groups("g_idx"),
        awq(),
        bitsandbytes_double_quantized(),
        bitsandbytes_int8(),
        mxfp4_experts(),
        mlx_affine(),
        mlx_nvfp4_experts(),
        mxfp8_with_renamed_scales(),
        fbgemm_experts(),
        modelopt_fp8(),
        modelopt_nvfp4(),
        comfy_nvfp4(),
        comfy_mxfp8(),
        comfy_old(),
        bare_fp8(),
        bare_fp8_experts(),
    ]
}

fn fp8_in_partial_blocks() -> Case {
    Case::new(json!({"quant_method": "fp8", "weight_block_size": [128, 24]}))
        .codes("weight", Dtype::F8E4M3, &[OUTPUTS, INPUTS])
        .scales(
            "weight_scale_inv",
            Dtype::F32,
            &[OUTPUTS.div_ceil(128), INPUTS.div_ceil(24)],
        )
}

fn fp8_experts() -> Case {
    Case::new(json!({"quant_method": "fp8", "weight_block_size": [16, GROUP_LEN]}))
        .codes(
            "up_proj",
            Dtype::F8E4M3,
            &[EXPERTS, OUTPUTS_PER_EXPERT, INPUTS],
        )
        .scales(
            "up_proj_scale_inv",
            Dtype::U8,
            &[EXPERTS, OUTPUTS_PER_EXPERT / 16, GROUPS],
        )
}

fn compressed(format: &str, weights: Value) -> Case {
    Case::new(json!({
        "quant_method": "compressed-tensors",
        "format": format,
        "config_groups": {"group": {"targets": ["Linear"], "weights": weights}},
    }))
}

fn compressed_int8() -> Case {
    compressed(
        "int-quantized",
        json!({"num_bits": 8, "strategy": "channel"}),
    )
    .codes("weight", Dtype::I8, &[OUTPUTS, INPUTS])
    .scales("weight_scale", Dtype::F16, &[OUTPUTS, 1])
    .codes("weight_zero_point", Dtype::I8, &[OUTPUTS, 1])
}

fn compressed_packed() -> Case {
    compressed(
        "pack-quantized",
        json!({"num_bits": 3, "group_size": GROUP_LEN}),
    )
    .codes("weight_packed", Dtype::I32, &[OUTPUTS, words(INPUTS, 3)])
    .scales("weight_scale", Dtype::F16, &[OUTPUTS, GROUPS])
    .codes(
        "weight_zero_point",
        Dtype::I32,
        &[words(OUTPUTS, 3), GROUPS],
    )
    .layout("weight_shape", Dtype::I64, &[OUTPUTS, INPUTS])
    .scattered_groups("weight_g_idx")
}

fn compressed_nvfp4() -> Case {
    compressed(
        "nvfp4-pack-quantized",
        json!({"num_bits": 4, "type": "float", "group_size": 16}),
    )
    .codes("weight_packed", Dtype::U8, &[OUTPUTS, INPUTS / 2])
    .scales("weight_scale", Dtype::F8E4M3, &[OUTPUTS, INPUTS / 16])
    .scales("weight_global_scale", Dtype::F32, &[1])
}

fn gptq(bits: u64) -> Case {
    Case::new(json!({"quant_method": "gptq", "bits": bits, "group_size": GROUP_LEN}))
        .codes("qweight", Dtype::I32, &[words(INPUTS, bits), OUTPUTS])
        .codes("qzeros", Dtype::I32, &[GROUPS, words(OUTPUTS, bits)])
        .scales("scales", Dtype::F16, &[GROUPS, OUTPUTS])
}

fn awq() -> Case {
    Case::new(json!({"quant_method": "awq", "bits": 4, "group_size": GROUP_LEN}))
        .codes("qweight", Dtype::I32, &[INPUTS, words(OUTPUTS, 4)])
        .codes("qzeros", Dtype::I32, &[GROUPS, words(OUTPUTS, 4)])
        .scales("scales", Dtype::F16, &[GROUPS, OUTPUTS])
}

fn bitsandbytes_double_quantized() -> Case {
    let blocks = OUTPUTS * INPUTS / 128;
    let state = json!({
        "shape": [OUTPUTS, INPUTS],
        "blocksize": 128,
        "nested_blocksize": 256,
        "nested_offset": 0.25,
    });
    let state = state.to_string();
    Case::new(json!({"quant_method": "bitsandbytes", "bnb_4bit_quant_type": "nf4"}))
        .codes("weight", Dtype::BF16, &[OUTPUTS * INPUTS / 4, 1])
        .scales("weight.quant_map", Dtype::F32, &[16])
        .codes("weight.absmax", Dtype::U8, &[blocks])
        .scales("weight.nested_absmax", Dtype::F32, &[blocks.div_ceil(256)])
        .scales("weight.nested_quant_map", Dtype::F32, &[256])
        .layout(
            "weight.quant_state.bitsandbytes__nf4",
            Dtype::U8,
            state.as_bytes(),
        )
}

fn bitsandbytes_int8() -> Case {
    Case::new(json!({"quant_method": "bitsandbytes", "load_in_8bit": true}))
        .codes("weight", Dtype::I8, &[OUTPUTS, INPUTS])
        .scales("SCB", Dtype::F32, &[OUTPUTS])
}

fn mxfp4_experts() -> Case {
    Case::new(json!({"quant_method": "mxfp4"}))
        .codes(
            "up_blocks",
            Dtype::U8,
            &[EXPERTS, OUTPUTS_PER_EXPERT, GROUPS, 16],
        )
        .scales(
            "up_scales",
            Dtype::U8,
            &[EXPERTS, OUTPUTS_PER_EXPERT, GROUPS],
        )
}

fn mlx_affine() -> Case {
    Case::new(json!({"quant_method": "mlx", "bits": 5, "group_size": GROUP_LEN}))
        .codes("weight", Dtype::U32, &[OUTPUTS, words(INPUTS, 5)])
        .scales("scales", Dtype::F16, &[OUTPUTS, GROUPS])
        .scales("biases", Dtype::F16, &[OUTPUTS, GROUPS])
}

fn mlx_nvfp4_experts() -> Case {
    Case::new(json!({"quant_method": "mlx", "mode": "nvfp4", "global_scale": true}))
        .codes(
            "weight",
            Dtype::U32,
            &[EXPERTS, OUTPUTS_PER_EXPERT, words(INPUTS, 4)],
        )
        .scales(
            "scales",
            Dtype::U8,
            &[EXPERTS, OUTPUTS_PER_EXPERT, INPUTS / 16],
        )
        .scales("global_scale", Dtype::F32, &[EXPERTS])
}

fn mxfp8_with_renamed_scales() -> Case {
    Case::new(json!({"quant_method": "mxfp8"}))
        .codes("weight", Dtype::F8E4M3, &[OUTPUTS, INPUTS])
        .scales("qscale_weight", Dtype::U8, &[OUTPUTS, GROUPS])
}

fn fbgemm_experts() -> Case {
    let shape = [EXPERTS, INPUTS, OUTPUTS_PER_EXPERT];
    Case::new(json!({"quant_method": "fbgemm-fp8"}))
        .codes("down_proj", Dtype::F8E4M3, &shape)
        .scales(
            "down_proj_scale",
            Dtype::F32,
            &[EXPERTS, OUTPUTS_PER_EXPERT, 1],
        )
}

fn modelopt_fp8() -> Case {
    Case::new(json!({"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}))
        .codes("weight", Dtype::F8E4M3, &[OUTPUTS, INPUTS])
        .scales("weight_scale", Dtype::F32, &[OUTPUTS])
}

fn modelopt_nvfp4() -> Case {
    Case::new(json!({"quant_method": "modelopt", "quant_algo": "NVFP4"}))
        .codes("weight", Dtype::U8, &[OUTPUTS, INPUTS / 2])
        .scales("weight_scale", Dtype::F8E4M3, &[OUTPUTS, INPUTS / 16])
        .scales("weight_scale_2", Dtype::F32, &[])
}

fn comfy(format: &str) -> Case {
    let settings = json!({"format": format}).to_string();
    Case::new(Value::Null).layout("comfy_quant", Dtype::U8, settings.as_bytes())
}

fn comfy_nvfp4() -> Case {
    comfy("nvfp4")
        .codes("weight", Dtype::U8, &[OUTPUTS, INPUTS / 2])
        .tiled_scales(16)
        .scales("weight_scale_2", Dtype::F32, &[])
}

fn comfy_mxfp8() -> Case {
    comfy("mxfp8")
        .codes("weight", Dtype::F8E4M3, &[OUTPUTS, INPUTS])
        .tiled_scales(GROUP_LEN)
}

fn comfy_old() -> Case {
    Case::new(Value::Null)
        .layout("scaled_fp8", Dtype::F8E4M3, &[0u8; 2])
        .codes("weight", Dtype::F8E5M2, &[OUTPUTS, INPUTS])
        .scales("scale_weight", Dtype::F32, &[])
}

fn bare_fp8() -> Case {
    Case::new(Value::Null)
        .codes("weight", Dtype::F8E4M3, &[OUTPUTS, INPUTS])
        .scales("weight_scale_inv", Dtype::F32, &[OUTPUTS.div_ceil(128), 1])
}

fn bare_fp8_experts() -> Case {
    let shape = [EXPERTS, OUTPUTS_PER_EXPERT, INPUTS];
    Case::new(Value::Null)
        .codes("up_proj", Dtype::F8E4M3, &shape)
        .scales("up_proj_scale_inv", Dtype::F32, &[EXPERTS, 1, 1])
}
