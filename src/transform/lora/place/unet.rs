//! The two namings of Stable Diffusion's UNet: diffusers', and the original one of single files.
//!
//! kohya's scripts write diffusers' names for SD 1 and 2, and the original ones for SDXL, whichever
//! kind of checkpoint the adapter is then merged into. All paths here are flattened.

/// A layer's name in the two namings.
struct Names {
    original: &'static str,
    diffusers: &'static str,
}

const fn names(original: &'static str, diffusers: &'static str) -> Names {
    Names {
        original,
        diffusers,
    }
}

const OUTSIDE_BLOCKS: &[Names] = &[
    names("input_blocks_0_0", "conv_in"),
    names("out_2", "conv_out"),
    names("time_embed_0", "time_embedding_linear_1"),
    names("time_embed_2", "time_embedding_linear_2"),
    names("label_emb_0_0", "add_embedding_linear_1"),
    names("label_emb_0_2", "add_embedding_linear_2"),
];

const IN_RESNET: &[Names] = &[
    names("in_layers_2", "conv1"),
    names("out_layers_3", "conv2"),
    names("emb_layers_1", "time_emb_proj"),
    names("skip_connection", "conv_shortcut"),
];

/// The original naming counts blocks through the whole UNet, and diffusers' within each resolution.
#[derive(Clone, Copy)]
pub(super) struct Unet {
    /// The blocks at each resolution: its resnets, and one more.
    blocks_per_level: u32,
}

impl Unet {
    /// The UNet that has these layers. `None` if they do not show where its first resolution ends.
    pub fn of(paths: &[&str]) -> Option<Self> {
        let mut first_downsampler = None;
        let mut last_resnet = None;
        for path in paths {
            if let Some(block) = Numbered::after("input_blocks_", path)
                && block.rest == "0_op"
            {
                first_downsampler = Some(block.number.min(first_downsampler.unwrap_or(u32::MAX)));
            }
            if let Some(resnet) = Numbered::after("down_blocks_0_resnets_", path) {
                last_resnet = last_resnet.max(Some(resnet.number));
            }
        }
        let blocks_per_level = match first_downsampler {
            // Block 0 is the first convolution, and the first resolution ends with its downsampler.
            Some(block) => block,
            None => {
                let resnets = last_resnet? + 1;
                resnets + 1
            }
        };
        (blocks_per_level > 1).then_some(Self { blocks_per_level })
    }

    /// diffusers' path for a layer. `None` if `path` is not in the original naming.
    pub fn translate(self, path: &str) -> Option<String> {
        if let Some(name) = in_diffusers(OUTSIDE_BLOCKS, path) {
            return Some(name.to_owned());
        }
        if let Some(block) = Numbered::after("input_blocks_", path) {
            // Block 0 is the first convolution.
            return self.in_level("down_blocks", block.number.checked_sub(1)?, block.rest);
        }
        if let Some(block) = Numbered::after("output_blocks_", path) {
            return self.in_level("up_blocks", block.number, block.rest);
        }
        // The middle block is a resnet, an attention and another resnet.
        let Numbered { number, rest } = Numbered::after("middle_block_", path)?;
        match number {
            0 => Some(format!(
                "mid_block_resnets_0_{}",
                in_diffusers(IN_RESNET, rest)?
            )),
            1 => Some(format!("mid_block_attentions_0_{rest}")),
            2 => Some(format!(
                "mid_block_resnets_1_{}",
                in_diffusers(IN_RESNET, rest)?
            )),
            _ => None,
        }
    }

    fn in_level(self, half: &str, block: u32, path_in_block: &str) -> Option<String> {
        let level = block / self.blocks_per_level;
        let position = block % self.blocks_per_level;
        let Numbered { number, rest } = Numbered::after("", path_in_block)?;
        // A block is a downsampler, or else a resnet that an attention and an upsampler may follow.
        let layer = match (number, rest) {
            (0, "op") => "downsamplers_0_conv".to_owned(),
            (1 | 2, "conv") => "upsamplers_0_conv".to_owned(),
            (0, _) => format!("resnets_{position}_{}", in_diffusers(IN_RESNET, rest)?),
            (1, _) => format!("attentions_{position}_{rest}"),
            _ => return None,
        };
        Some(format!("{half}_{level}_{layer}"))
    }
}

fn in_diffusers(table: &[Names], original: &str) -> Option<&'static str> {
    let names = table.iter().find(|names| names.original == original)?;
    Some(names.diffusers)
}

/// A number in a path, and what follows it.
struct Numbered<'a> {
    number: u32,
    rest: &'a str,
}

impl<'a> Numbered<'a> {
    fn after(prefix: &str, path: &'a str) -> Option<Self> {
        let (number, rest) = path.strip_prefix(prefix)?.split_once('_')?;
        // Parsed narrower than it is kept, so that no sum overflows.
        let number = number.parse::<u16>().ok()?.into();
        Some(Self { number, rest })
    }
}
