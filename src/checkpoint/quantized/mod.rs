//! Quantized safetensors: a weight with its scales, zero points and indices is one tensor.
//!
//! Each scheme is one file, with one line in [`SCHEMES`].

mod affine;
mod awq;
mod bitsandbytes;
mod compressed;
mod config;
mod fp8;
mod gptq;
mod mlx;
mod mxfp4;
mod parts;

use foldhash::HashMap;

use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Contents, Dir, Tensor};
use crate::error::{ErrorKind, Result};
use config::Config;
use parts::{Parts, Weight, unknown};

struct Scheme {
    /// Its `quant_method`s.
    methods: &'static [&'static str],
    /// The endings of the parts by which a weight is found. What precedes one is the stem.
    anchors: &'static [&'static str],
    /// The endings of all its parts.
    parts: &'static [&'static str],
    /// What follows the stem in the weight's own name.
    leaf: &'static str,
    decode: fn(&Config, &mut Parts) -> Result<Weight>,
    note: Option<&'static str>,
}

const SCHEMES: [&Scheme; 8] = [
    &fp8::SCHEME,
    &fp8::EXPERTS,
    &compressed::SCHEME,
    &gptq::SCHEME,
    &awq::SCHEME,
    &bitsandbytes::SCHEME,
    &mxfp4::SCHEME,
    &mlx::SCHEME,
];

/// Stands in for a scheme that we do not know, to gather what are plainly its parts.
const UNKNOWN: Scheme = Scheme {
    methods: &[],
    anchors: &[
        "qweight",
        "weight_scale",
        "weight_scale_inv",
        "weight_packed",
        "scales",
        "W_q",
        "codes",
        "weight._data",
    ],
    parts: &[
        "weight",
        "qzeros",
        "g_idx",
        "weight_zero_point",
        "weight_shape",
        "weight_scale_2",
        "weight._scale",
        "codebooks",
    ],
    leaf: "weight",
    decode: |_, _| Err(unknown("this layout")),
    note: None,
};

impl Scheme {
    fn stem<'a>(&self, name: &'a str) -> Option<&'a str> {
        let starts_part =
            |stem: &&str| stem.is_empty() || stem.ends_with('.') || self.leaf != "weight";
        self.anchors
            .iter()
            .find_map(|anchor| name.strip_suffix(anchor).filter(starts_part))
    }
}

/// Replaces the parts of each quantized weight by the weight.
pub(crate) fn decode(contents: &mut Contents, dir: Option<Dir>) -> Result<()> {
    let suspects: Vec<_> = contents
        .tensors
        .iter()
        .map(Tensor::name)
        .filter(|name| !name.ends_with(".weight") && !name.ends_with(".bias"))
        .collect();
    let has_parts = |scheme: &Scheme| suspects.iter().any(|name| scheme.stem(name).is_some());
    let present: Vec<&Scheme> = SCHEMES
        .into_iter()
        .chain([&UNKNOWN])
        .filter(|scheme| has_parts(scheme))
        .collect();
    let declared = contents
        .configs
        .values()
        .chain(contents.metadata.keys())
        .any(|text| text.contains("quantization_config"));
    if contents.gguf.is_some() || (present.is_empty() && !declared) {
        return Ok(());
    }
    let config = Config::find(contents, dir)?;
    let method = match config.word("quant_method").replace('_', "-") {
        method if method == "auto-round" && config.word("packing_format").contains("awq") => {
            "awq".into()
        }
        method if !method.is_empty() => method,
        _ if config.settings["group_size"].is_u64() && config.settings["bits"].is_u64() => {
            "mlx".into()
        }
        // Its files say all that it takes to decode them.
        _ if present
            .iter()
            .any(|scheme| scheme.methods == bitsandbytes::SCHEME.methods) =>
        {
            "bitsandbytes".into()
        }
        _ => {
            let telling = contents.tensors.iter().find(|tensor| {
                [".qweight", ".weight_packed", ".weight_scale_inv"]
                    .iter()
                    .any(|part| tensor.name().ends_with(part))
            });
            contents.notes.extend(telling.map(|tensor| {
                format!(
                    "{} looks quantized, but no quantization_config says how; tensors are taken as stored",
                    tensor.name()
                )
            }));
            return Ok(());
        }
    };
    let mut schemes: Vec<_> = SCHEMES
        .into_iter()
        .filter(|scheme| scheme.methods.contains(&&*method))
        .collect();
    let known = !schemes.is_empty();
    if !known {
        contents.notes.push(format!(
            "stdiff does not know the quantization scheme \"{method}\"; --raw compares its tensors as stored"
        ));
    }
    // Parts that the named scheme leaves are another's.
    schemes.push(&UNKNOWN);
    for scheme in schemes {
        let replaced = replace(contents, scheme, &config, &method)
            .map_err(|error| dir.map_or(error.clone(), |dir| error.in_file(dir.label(""))))?;
        contents
            .notes
            .extend(scheme.note.filter(|_| replaced > 0).map(String::from));
    }
    // A matrix of bytes or integers that is left over holds codes, and is not taken at face value.
    let reason = if known {
        "a weight without its scales"
    } else {
        "this layout"
    };
    for tensor in contents
        .tensors
        .iter_mut()
        .filter(|tensor| tensor.shape().len() > 1 && tensor.name().ends_with("weight"))
    {
        if tensor.dtype().bits() == Some(8) || tensor.dtype().is_integer() {
            tensor.content =
                Content::Unknown(format!("{method}: stdiff cannot decode {reason}").into());
        }
    }
    Ok(())
}

/// Returns how many weights there were.
fn replace(
    contents: &mut Contents,
    scheme: &Scheme,
    config: &Config,
    method: &str,
) -> Result<usize> {
    let tensors = &contents.tensors;
    let by_name: HashMap<&str, usize> = tensors
        .iter()
        .enumerate()
        .map(|(at, tensor)| (tensor.name(), at))
        .collect();
    let (mut consumed, mut weights) = (vec![false; tensors.len()], HashMap::default());
    for (at, anchor) in tensors.iter().enumerate() {
        let Some(stem) = scheme.stem(anchor.name()).filter(|_| !consumed[at]) else {
            continue;
        };
        let mut parts = Parts {
            tensors,
            by_name: &by_name,
            stem,
            used: Vec::new(),
        };
        let decoded = (scheme.decode)(config, &mut parts);
        let used = parts.used.clone();
        let all: Vec<_> = scheme
            .anchors
            .iter()
            .chain(scheme.parts)
            .filter_map(|part| parts.optional(part))
            .collect();
        // A part that the scheme's options do not account for may change what the codes mean.
        let unread = parts
            .used
            .iter()
            .find(|part| !used.contains(part))
            .map(|&part| tensors[part].name());
        let decoded = decoded.and_then(|weight| {
            unread.map_or(Ok(weight), |part| {
                Err(unknown(format_args!("a weight with the part {part}")))
            })
        });
        parts.used.sort_unstable();
        parts.used.dedup();
        parts.used.iter().for_each(|&part| consumed[part] = true);
        let bytes = parts
            .used
            .iter()
            .map(|&part| tensors[part].descriptor.bytes())
            .sum();
        let (dtype, shape, content) = match decoded {
            Ok(Weight {
                dtype,
                shape,
                values,
            }) => (dtype, shape, Content::Values(values)),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                let largest = all
                    .iter()
                    .max_by_key(|part| (part.name().ends_with("weight"), part.descriptor.bytes()))
                    .map_or(anchor.shape(), |part| part.shape());
                (
                    method.to_uppercase(),
                    largest.to_vec(),
                    Content::Unknown(
                        format!("{method}: stdiff cannot decode {}", error.cause()).into(),
                    ),
                )
            }
            Err(error) => return Err(error),
        };
        let descriptor = TensorDescriptor::computed(
            &format!("{stem}{}", scheme.leaf),
            Dtype::Encoded(dtype.into()),
            &shape,
            bytes,
        )?;
        weights.insert(at, Tensor::new(descriptor, content));
    }
    let (count, stored) = (weights.len(), std::mem::take(&mut contents.tensors));
    contents.tensors = stored
        .into_iter()
        .enumerate()
        .filter_map(|(at, tensor)| weights.remove(&at).or((!consumed[at]).then_some(tensor)))
        .collect();
    Ok(count)
}
