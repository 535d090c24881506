//! Options by name, as a user types them. The settings that are no part of a policy are defined here.

use std::ffi::{OsStr, OsString};
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use super::options::Options;
use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::{Error, Result};
use crate::policy::{POLICY_SETTINGS, Policy, PolicySetting, Setting, SettingKind};
use crate::transform::Adapter;

/// Builds [`Options`] and [`OpenOptions`] from settings that are given by name, as flags are.
///
/// ```
/// let mut settings = stdiff::Settings::default();
/// settings.set("max-rel-l2", "5%")?;
/// settings.set("frozen", "*embed*")?;
///
/// assert_eq!(settings.options()?.policy.limits.max_rel_l2, Some(0.05));
/// # Ok::<(), stdiff::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// How to open both sides, the adapter and the base.
    pub open: OpenOptions,
    /// All that needs no file to be read.
    options: Options,
    policy_file: Option<PathBuf>,
    lora: Option<PathBuf>,
    base: Option<PathBuf>,
    /// What has been set, in order.
    pub(super) given: Vec<Given>,
}

#[derive(Debug, Clone)]
pub(super) struct Given {
    pub setting: &'static Setting,
    pub value: OsString,
}

/// A setting, and what it does.
struct RunSetting {
    setting: Setting,
    effect: Effect,
}

enum Effect {
    Switch(fn(&mut Settings) -> &mut bool),
    Path(fn(&mut Settings) -> &mut Option<PathBuf>),
    Other(fn(&mut Settings, &str) -> Result<()>),
}

static RUN_SETTINGS: [RunSetting; 11] = [
    RunSetting {
        setting: Setting::new(
            "variant",
            SettingKind::Text,
            "NAME",
            "In a folder, read this variant of the weights, such as fp16",
        ),
        effect: Effect::Other(set_variant),
    },
    switch(
        "raw",
        "Take tensors as stored: no decoding of quantized groups, no GGUF name or row mapping, no \
         names for an ONNX export's anonymous weights",
        |settings| &mut settings.open.raw,
    ),
    RunSetting {
        setting: Setting::new(
            "threads",
            SettingKind::Count,
            "N",
            "How many threads read and compute [default: all cores]",
        ),
        effect: Effect::Other(set_threads),
    },
    switch(
        "no-renames",
        "Align by exact name and --rename only",
        |settings| &mut settings.options.no_renames,
    ),
    switch("structure-only", "Read headers alone", |settings| {
        &mut settings.options.structure_only
    }),
    switch(
        "whole",
        "Also compare every other file of two folders, and fail if one differs or is on one side only",
        |settings| &mut settings.options.whole,
    ),
    switch(
        "explain",
        "Look for causes: a cast, a scale, a transpose, a merged LoRA and more",
        |settings| &mut settings.options.explain,
    ),
    path(
        "lora",
        "ADAPTER",
        "Merge this LoRA (PEFT, diffusers, kohya, ComfyUI) into BEFORE first, to verify a merge",
        |settings| &mut settings.lora,
    ),
    switch(
        "updates",
        "Both sides are LoRA adapters: compare each target's ΔW, not its factors",
        |settings| &mut settings.options.updates,
    ),
    path(
        "base",
        "BASE",
        "Compare what each side did to this checkpoint; a side may be an adapter",
        |settings| &mut settings.base,
    ),
    path(
        "policy",
        "FILE",
        "Read these settings, rules for groups of tensors, and maps between layouts from a TOML file",
        |settings| &mut settings.policy_file,
    ),
];

impl Settings {
    /// Every setting that [`Self::set`] takes.
    pub fn all() -> impl Iterator<Item = &'static Setting> {
        let of_policy = POLICY_SETTINGS.iter().map(|known| &known.setting);
        of_policy.chain(RUN_SETTINGS.iter().map(|known| &known.setting))
    }

    /// Gives a setting a value. A list gains it, and any other setting loses the one that it had.
    ///
    /// # Errors
    /// If there is no such setting, or it cannot have this value.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> Result<()> {
        let value = value.as_ref();
        self.apply(name, value)?;
        if let Some(setting) = Self::all().find(|setting| setting.name == name) {
            let value = value.to_owned();
            self.given.push(Given { setting, value });
        }
        Ok(())
    }

    fn apply(&mut self, name: &str, value: &OsStr) -> Result<()> {
        let text = || {
            let not_text = || Error::usage(format!("{name} is not UTF-8"), "give it as text");
            value.to_str().ok_or_else(not_text)
        };
        if let Some(known) = PolicySetting::named(name) {
            return known.apply(&mut self.options.policy, text()?);
        }
        let Some(known) = RUN_SETTINGS.iter().find(|known| known.setting.name == name) else {
            let cause = format!("there is no setting \"{name}\"");
            return Err(Error::usage(cause, "use the name of a flag"));
        };
        match known.effect {
            Effect::Switch(field) => {
                known.setting.require_on(text()?)?;
                *field(self) = true;
            }
            Effect::Path(field) => *field(self) = Some(value.into()),
            Effect::Other(apply) => apply(self, text()?)?,
        }
        Ok(())
    }

    /// Lays the settings over the policy file, and opens the adapter and the base.
    ///
    /// # Errors
    /// If one of those cannot be read.
    pub fn options(&self) -> Result<Options> {
        let mut options = self.options.clone();
        if let Some(path) = &self.policy_file {
            let given = mem::replace(&mut options.policy, Policy::from_file(path)?);
            options.policy.merge(given);
        }
        if let Some(path) = &self.lora {
            options.lora = Some(Arc::new(Adapter::open_with(path, &self.open)?));
        }
        if let Some(path) = &self.base {
            options.base = Some(Checkpoint::open_with(path, &self.open)?);
        }
        Ok(options)
    }
}

const fn switch(
    name: &'static str,
    help: &'static str,
    field: fn(&mut Settings) -> &mut bool,
) -> RunSetting {
    RunSetting {
        setting: Setting::new(name, SettingKind::Switch, "", help),
        effect: Effect::Switch(field),
    }
}

const fn path(
    name: &'static str,
    value_name: &'static str,
    help: &'static str,
    field: fn(&mut Settings) -> &mut Option<PathBuf>,
) -> RunSetting {
    RunSetting {
        setting: Setting::new(name, SettingKind::Path, value_name, help),
        effect: Effect::Path(field),
    }
}

fn set_variant(settings: &mut Settings, text: &str) -> Result<()> {
    settings.open.variant = Some(text.to_owned());
    Ok(())
}

fn set_threads(settings: &mut Settings, text: &str) -> Result<()> {
    let cause = || format!("threads cannot be {text}");
    let threads = text
        .parse()
        .map_err(|_| Error::usage(cause(), "give a whole number from 1 on"));
    settings.options.threads = Some(threads?);
    Ok(())
}
