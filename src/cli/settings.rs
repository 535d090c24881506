//! Turns flags into the library's options.

use std::str::FromStr;

use stdiff::{
    Allowance, Error, Format, HubOptions, OpenOptions, Options, Policy, Result, Sort, Style,
};

use super::args::{CompareArgs, FormatArg, GateArgs, InputArgs, RowArgs, SortArg};

fn parsed<T: FromStr<Err = Error>>(texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| text.parse()).collect()
}

impl InputArgs {
    pub fn open_options(&self) -> OpenOptions {
        let mut options = OpenOptions::default();
        (options.variant, options.raw) = (self.variant.clone(), self.raw);
        options.hub = HubOptions::from_env();
        options
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        (options.policy.only, options.policy.ignore) = (parsed(&self.only)?, parsed(&self.ignore)?);
        options.threads = self.threads;
        Ok(options)
    }
}

impl CompareArgs {
    pub fn options(&self, input: &InputArgs) -> Result<Options> {
        let mut options = input.options()?;
        options.policy.renames = parsed(&self.rename)?;
        self.cast
            .iter()
            .try_for_each(|dtype| options.policy.set_cast(dtype))?;
        (options.no_renames, options.structure_only, options.explain) =
            (self.no_renames, self.structure_only, self.explain);
        Ok(options)
    }
}

impl GateArgs {
    /// Adds these flags to `options`, and lays the result over the policy file.
    pub fn apply(&self, mut options: Options) -> Result<Options> {
        let flags = &mut options.policy;
        let limits = &mut flags.limits;
        (limits.atol, limits.rtol) = (self.atol, self.rtol);
        (limits.max_rel_l2, limits.min_cosine) = (self.max_rel_l2, self.min_cosine);
        (limits.max_mean_delta, limits.max_std_delta) = (self.max_mean_delta, self.max_std_delta);
        (limits.max_changed_fraction, limits.applied_within) =
            (self.max_changed_fraction, self.applied_within);
        (flags.frozen, flags.expect_changed) =
            (parsed(&self.frozen)?, parsed(&self.expect_changed)?);
        flags.deny = parsed(&self.deny)?;
        for allowance in &self.allow {
            flags.allow.extend(Allowance::parse_list(allowance)?);
        }
        if let Some(path) = &self.policy {
            let flags = std::mem::replace(&mut options.policy, Policy::from_file(path)?);
            options.policy.merge(flags);
        }
        Ok(options)
    }
}

impl RowArgs {
    pub fn style(&self) -> Style {
        let mut style = Style::default();
        (style.all, style.top) = (self.all, self.top);
        style.sort = match self.sort {
            SortArg::Drift => Sort::Drift,
            SortArg::MaxAbs => Sort::MaxAbs,
            SortArg::Size => Sort::Size,
            SortArg::Name => Sort::Name,
        };
        style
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
