//! The models of a diffusion pipeline: how an adapter names each, and how a checkpoint does.

/// One model of a pipeline, by the prefixes of its tensors' names.
pub(super) struct Component {
    /// In an adapter from diffusers or ComfyUI.
    dotted: &'static [&'static str],
    /// In an adapter from kohya's scripts, or from a trainer that follows them.
    flattened: &'static [&'static str],
    /// In a pipeline's folder, and in a file that holds several models.
    pub in_checkpoint: &'static [&'static str],
}

/// A layer's path in one model of a pipeline.
pub(super) struct ComponentPath {
    pub component: &'static Component,
    pub spelling: Spelling,
    pub path: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    Dotted,
    /// With `_` for each `.`, as kohya writes it. That cannot be reversed.
    Flattened,
}

/// The model that denoises, of whichever architecture: kohya calls a transformer `unet` too.
static DENOISER: Component = Component {
    dotted: &["diffusion_model.", "model.diffusion_model."],
    flattened: &["lora_unet_", "lora_transformer_", "lycoris_"],
    in_checkpoint: &[
        "unet/",
        "transformer/",
        "model.diffusion_model.",
        "diffusion_model.",
    ],
};

static OTHERS: [Component; 6] = [
    Component {
        dotted: &["unet."],
        flattened: &[],
        in_checkpoint: &["unet/", "model.diffusion_model.", "diffusion_model."],
    },
    Component {
        dotted: &["transformer."],
        flattened: &[],
        in_checkpoint: &["transformer/", "model.diffusion_model.", "diffusion_model."],
    },
    Component {
        dotted: &["transformer_2."],
        flattened: &[],
        in_checkpoint: &["transformer_2/"],
    },
    Component {
        dotted: &["text_encoder."],
        flattened: &["lora_te_", "lora_te1_"],
        in_checkpoint: &[
            "text_encoder/",
            "cond_stage_model.transformer.",
            "conditioner.embedders.0.transformer.",
            "text_encoders.clip_l.transformer.",
        ],
    },
    Component {
        dotted: &["text_encoder_2."],
        flattened: &["lora_te2_"],
        in_checkpoint: &["text_encoder_2/", "text_encoders.clip_g.transformer."],
    },
    // kohya's third encoder is always T5, which is the second in a FLUX pipeline.
    Component {
        dotted: &["text_encoder_3."],
        flattened: &["lora_te3_"],
        in_checkpoint: &[
            "text_encoder_3/",
            "text_encoder_2/",
            "text_encoders.t5xxl.transformer.",
        ],
    },
];

pub(super) fn all() -> impl Iterator<Item = &'static Component> {
    [&DENOISER].into_iter().chain(&OTHERS)
}

impl ComponentPath {
    /// The path under its component's usual prefix in a checkpoint.
    pub fn in_checkpoint(&self) -> String {
        format!("{}{}", self.component.in_checkpoint[0], self.path)
    }
}

/// An adapter's name without its component's prefix. `None` if it has none that we know.
pub(super) fn split(name: &str) -> Option<ComponentPath> {
    for component in all() {
        for spelling in [Spelling::Dotted, Spelling::Flattened] {
            let prefixes = match spelling {
                Spelling::Dotted => component.dotted,
                Spelling::Flattened => component.flattened,
            };
            if let Some(path) = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)) {
                return Some(ComponentPath {
                    component,
                    spelling,
                    path: path.to_owned(),
                });
            }
        }
    }
    None
}

/// A name with no prefix, as in an adapter that was saved from the denoiser alone.
pub(super) fn in_denoiser(path: &str) -> ComponentPath {
    ComponentPath {
        component: &DENOISER,
        spelling: Spelling::Dotted,
        path: path.to_owned(),
    }
}
