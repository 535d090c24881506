//! Turns flags into the library's options.

use std::mem;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use stdiff::{
    Adapter, Allowance, BucketOptions, Checkpoint, Error, Format, HubOptions, Limits, OpenOptions,
    Options, Policy, Result, Sort, Style,
};

use super::args::{
    AlignmentArgs, CompareArgs, FormatArg, GateArgs, InputArgs, OutputArgs, RowArgs, SortArg,
    TrainingArgs,
};
use super::terminal::Verbosity;

impl InputArgs {
    /// How to open a checkpoint, by these flags and the environment variables of the Hub and the clouds.
    pub fn open_options(&self) -> OpenOptions {
        let mut options = OpenOptions::default();
        options.variant = self.variant.clone();
        options.raw = self.raw;
        options.hub = HubOptions::from_env();
        options.buckets = BucketOptions::from_env();
        options
    }

    /// The options that every command starts from.
    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        options.policy.only = parse_all(&self.only)?;
        options.policy.ignore = parse_all(&self.ignore)?;
        options.threads = self.threads;
        Ok(options)
    }
}

impl AlignmentArgs {
    /// Adds these flags to `options`.
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        options.policy.before_prefix = self.before_prefix.clone();
        options.policy.after_prefix = self.after_prefix.clone();
        options.policy.renames = parse_all(&self.rename)?;
        Ok(())
    }
}

impl CompareArgs {
    /// Adds these flags to `options`.
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        self.alignment.apply(options)?;
        if let Some(dtype) = &self.cast {
            options.policy.set_cast(dtype)?;
        }
        options.no_renames = self.no_renames;
        options.structure_only = self.structure_only;
        options.whole = self.whole;
        options.explain = self.explain;
        Ok(())
    }
}

impl TrainingArgs {
    /// The adapter and the base, if they are given.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.lora.as_deref().into_iter().chain(self.base.as_deref())
    }

    /// Opens what these flags name, and adds it to `options`.
    pub fn apply(&self, options: &mut Options, open_options: &OpenOptions) -> Result<()> {
        if let Some(path) = &self.lora {
            options.lora = Some(Arc::new(Adapter::open_with(path, open_options)?));
        }
        options.updates = self.updates;
        if let Some(path) = &self.base {
            options.base = Some(Checkpoint::open_with(path, open_options)?);
        }
        Ok(())
    }
}

/// Lays the policy that the flags have given so far over the one in `file`.
pub fn lay_over_file(policy: &mut Policy, file: Option<&Path>) -> Result<()> {
    if let Some(path) = file {
        let from_flags = mem::replace(policy, Policy::from_file(path)?);
        policy.merge(from_flags);
    }
    Ok(())
}

impl GateArgs {
    /// Adds these flags to `options`, and lays the result over the policy file. So this must come
    /// after every other flag that sets a part of the policy.
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        let policy = &mut options.policy;
        self.set_limits(&mut policy.limits);
        policy.frozen = parse_all(&self.frozen)?;
        policy.expect_changed = parse_all(&self.expect_changed)?;
        policy.min_rel_l2 = self.min_rel_l2;
        policy.deny = parse_all(&self.deny)?;
        for list in &self.allow {
            policy.allow.extend(Allowance::parse_list(list)?);
        }
        lay_over_file(policy, self.policy.as_deref())
    }

    fn set_limits(&self, limits: &mut Limits) {
        limits.atol = self.atol;
        limits.rtol = self.rtol;
        limits.close = self.close;
        limits.max_ulps = self.max_ulps;
        limits.max_rel_l2 = self.max_rel_l2;
        limits.min_cosine = self.min_cosine;
        limits.max_changed_fraction = self.max_changed_fraction;
        limits.max_mean_delta = self.max_mean_delta;
        limits.max_std_delta = self.max_std_delta;
        limits.applied_within = self.applied_within;
    }
}

impl OutputArgs {
    pub fn verbosity(&self) -> Verbosity {
        if self.quiet {
            Verbosity::Quiet
        } else {
            Verbosity::Normal
        }
    }
}

impl RowArgs {
    pub fn style(&self) -> Style {
        let mut style = Style::default();
        style.all = self.all;
        style.top = self.top;
        style.sort = self.sort.into();
        style
    }
}

impl From<SortArg> for Sort {
    fn from(sort: SortArg) -> Self {
        match sort {
            SortArg::Drift => Self::Drift,
            SortArg::MaxAbs => Self::MaxAbs,
            SortArg::Size => Self::Size,
            SortArg::Name => Self::Name,
        }
    }
}

impl From<FormatArg> for Format {
    fn from(format: FormatArg) -> Self {
        match format {
            FormatArg::Text => Self::Text,
            FormatArg::Json => Self::Json,
            FormatArg::Markdown => Self::Markdown,
            FormatArg::Junit => Self::Junit,
            FormatArg::Html => Self::Html,
        }
    }
}

pub fn parse_all<T: FromStr<Err = Error>>(texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| text.parse()).collect()
}
