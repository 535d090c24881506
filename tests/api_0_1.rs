//! The types in the public API of release 0.1.0. If this file stops compiling, so does a program that
//! was written against that release. Lines may be added for a later release, and none is changed.
//!
//! cargo-semver-checks, in `.ci/run`, finds items that were removed. It does not compare the types
//! of fields, parameters and results, so those are spelled out here.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use stdiff::*;

/// Compiles only while each struct has these fields, with these types.
macro_rules! fields {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $($(const _: fn($name) -> $type = |value| value.$field;)*)*
    };
}

type ProgressCallback = Arc<dyn Fn(Progress) + Send + Sync>;
type Text = &'static str;
type Bytes = Vec<u8>;

fields! {
    Allowance {
        kind: Kind,
        pattern: Option<Pattern>,
    }
    Curve {
        name: String,
        from_first: Vec<Option<f64>>,
        from_previous: Vec<Option<f64>>,
    }
    Delta {
        compared: u64,
        changed: u64,
        nonfinite_changed: u64,
        nonfinite_added: u64,
        max_abs: Option<f64>,
        max_abs_index: Option<Vec<u64>>,
        mean_abs: Option<f64>,
        rmse: Option<f64>,
        rel_l2: Option<f64>,
        cosine: Option<f64>,
        mean: Option<f64>,
        std: Option<f64>,
        min: Option<f64>,
        max: Option<f64>,
        outside: Option<u64>,
        first_outside: Option<Box<Outlier>>,
        applied: Option<f64>,
    }
    Diff {
        before: Input,
        after: Input,
        structure_only: bool,
        summary: Summary,
        tensors: Vec<TensorDiff>,
        renames: Vec<RenameRule>,
        metadata: Vec<MetadataChange>,
        findings: Vec<Finding>,
        notes: Vec<String>,
    }
    Finding {
        id: String,
        tensors: Vec<String>,
        message: String,
        detail: Map<String, Value>,
    }
    HubOptions {
        endpoint: Option<String>,
        token: Option<String>,
        cache: Option<PathBuf>,
        offline: bool,
        timeout: Option<Duration>,
    }
    Input {
        source: String,
        revision: Option<String>,
        totals: Totals,
        dtypes: BTreeMap<Dtype, Totals>,
        malformed: Vec<String>,
    }
    InspectOptions {
        common: Options,
        stats: bool,
        file_order: bool,
    }
    InspectedTensor {
        name: String,
        dtype: Dtype,
        shape: Vec<u64>,
        bytes: u64,
        stats: Option<Stats>,
    }
    Inspection {
        source: String,
        revision: Option<String>,
        summary: Totals,
        dtypes: BTreeMap<Dtype, Totals>,
        ignored: usize,
        metadata: BTreeMap<String, String>,
        tensors: Vec<InspectedTensor>,
        findings: Vec<Finding>,
        malformed: Vec<String>,
        notes: Vec<String>,
    }
    Limits {
        atol: Option<f64>,
        rtol: Option<f64>,
        max_rel_l2: Option<f64>,
        min_cosine: Option<f64>,
        max_changed_fraction: Option<f64>,
        max_mean_delta: Option<f64>,
        max_std_delta: Option<f64>,
        applied_within: Option<f64>,
    }
    MetadataChange {
        key: String,
        before: Option<String>,
        after: Option<String>,
    }
    OpenOptions {
        variant: Option<String>,
        raw: bool,
        label: Option<String>,
        hub: HubOptions,
    }
    Options {
        policy: Policy,
        lora: Option<Arc<Adapter>>,
        structure_only: bool,
        no_renames: bool,
        explain: bool,
        pictures: bool,
        threads: Option<NonZeroUsize>,
        progress: Option<ProgressCallback>,
    }
    Outlier {
        index: Vec<u64>,
        before: f64,
        after: f64,
    }
    PatternMatch {
        option: String,
        pattern: String,
        tensors: usize,
    }
    Policy {
        limits: Limits,
        only: Vec<Pattern>,
        ignore: Vec<Pattern>,
        frozen: Vec<Pattern>,
        expect_changed: Vec<Pattern>,
        allow: Vec<Allowance>,
        deny: Vec<Denial>,
        renames: Vec<Rename>,
        cast: Option<Dtype>,
        rules: Vec<Rule>,
    }
    Progress {
        done: u64,
        total: u64,
    }
    RenameRule {
        rule: String,
        tensors: usize,
        by: RenamedBy,
    }
    Report {
        diff: Diff,
        gate: Verdict,
    }
    Rule {
        patterns: Vec<Pattern>,
        limits: Limits,
        frozen: Option<bool>,
        expect_changed: Option<bool>,
        allow: Vec<Allowance>,
    }
    Series {
        first: String,
        steps: Vec<Step>,
        families: Vec<Curve>,
        layers: Vec<Curve>,
        first_failure: Option<String>,
        first_nonfinite: Option<String>,
        first_stalled: Option<String>,
        warnings: Vec<String>,
    }
    SeriesOptions {
        common: Options,
        open: OpenOptions,
        against_first: bool,
    }
    Side {
        name: String,
        dtype: Dtype,
        shape: Vec<u64>,
        stats: Option<Stats>,
    }
    Stats {
        mean: Option<f64>,
        std: Option<f64>,
        min: Option<f64>,
        max: Option<f64>,
        l2: Option<f64>,
        nan: u64,
        inf: u64,
        zeros: u64,
    }
    Step {
        source: String,
        from_first: Summary,
        from_previous: Summary,
        top_family: Option<String>,
        new_nonfinite: Vec<String>,
        stalled: Vec<String>,
        gate: Option<Verdict>,
    }
    Storage {
        member: Arc<str>,
        offset: u64,
        length: u64,
    }
    Style {
        all: bool,
        top: Option<usize>,
        sort: Sort,
        width: usize,
        color: bool,
        tree: bool,
        metadata: bool,
    }
    Summary {
        unchanged: usize,
        changed: usize,
        added: usize,
        removed: usize,
        reshaped: usize,
        not_compared: usize,
        retyped: usize,
        renamed: usize,
        ignored: usize,
        nonfinite: usize,
        max_abs: Option<f64>,
        rel_l2: Option<f64>,
        worst_tensor: Option<String>,
    }
    TensorDiff {
        name: String,
        status: Status,
        before: Option<Side>,
        after: Option<Side>,
        delta: Option<Delta>,
        compared_as: Option<ComparedAs>,
        reason: Option<String>,
        renamed_by: Option<RenamedBy>,
        tied_to: Option<String>,
        adapted: bool,
    }
    Totals {
        tensors: usize,
        elements: u64,
        bytes: u64,
    }
    Verdict {
        passed: bool,
        custom: bool,
        violations: Vec<Violation>,
        patterns: Vec<PatternMatch>,
        warnings: Vec<String>,
    }
    Violation {
        tensor: Option<String>,
        rule: String,
        limit: Option<f64>,
        found: Option<f64>,
        rtol: Option<f64>,
        detail: Option<String>,
    }
}

// The jobs.
const _: fn(&Checkpoint, &Checkpoint, &Options) -> Result<Report> = compare;
const _: fn(&Checkpoint, &InspectOptions) -> Result<Inspection> = inspect;
const _: fn(&[PathBuf], &SeriesOptions) -> Result<Series> = series;
const _: fn() -> Text = instruction_set;

// Inputs.
const _: fn(Text) -> Result<Checkpoint> = Checkpoint::open;
const _: fn(Text, &OpenOptions) -> Result<Checkpoint> = Checkpoint::open_with;
const _: fn(&str, Bytes) -> Result<Checkpoint> = Checkpoint::from_bytes;
const _: fn(&Checkpoint) -> &str = Checkpoint::source;
const _: fn(&Checkpoint) -> &Catalog = Checkpoint::catalog;
const _: fn(&Checkpoint) -> &BTreeMap<String, String> = Checkpoint::metadata;
const _: fn(Text) -> Result<Adapter> = Adapter::open;
const _: fn(Text, &OpenOptions) -> Result<Adapter> = Adapter::open_with;
const _: fn() -> HubOptions = HubOptions::from_env;

// Catalogs.
const _: fn(Vec<TensorDescriptor>) -> Result<Catalog> = Catalog::new;
const _: fn(&Catalog) -> &[TensorDescriptor] = Catalog::tensors;
const _: for<'a> fn(&'a Catalog, &str) -> Option<&'a TensorDescriptor> = Catalog::get;
const _: fn(Text, u64, u64) -> Storage = Storage::new;
const _: fn(&str, Dtype, &[u64], Storage) -> Result<TensorDescriptor> = TensorDescriptor::new;
const _: fn(&TensorDescriptor) -> &str = TensorDescriptor::name;
const _: fn(&TensorDescriptor) -> &Dtype = TensorDescriptor::dtype;
const _: fn(&TensorDescriptor) -> &[u64] = TensorDescriptor::shape;
const _: fn(&TensorDescriptor) -> u64 = TensorDescriptor::elements;
const _: fn(&TensorDescriptor) -> u64 = TensorDescriptor::bytes;
const _: fn(&TensorDescriptor) -> Option<&Storage> = TensorDescriptor::storage;
const _: fn(&str) -> Dtype = Dtype::from_name;
const _: fn(safetensors::Dtype) -> Dtype = Dtype::from;
const _: fn(Arc<str>) -> Dtype = Dtype::Encoded;
const _: fn(&Dtype) -> &str = Dtype::name;
const _: fn(&Dtype) -> Option<u32> = Dtype::bits;
const _: fn(&Dtype) -> bool = Dtype::is_integer;

// Policies.
const _: fn(Text) -> Result<Policy> = Policy::from_file;
const _: fn(&str) -> Result<Policy> = Policy::from_toml;
const _: fn(&mut Policy, &str) -> Result<()> = Policy::set_cast;
const _: fn(&mut Policy, Policy) = Policy::merge;
const _: fn(&str) -> Result<Vec<Allowance>> = Allowance::parse_list;
const _: fn(Kind) -> Allowance = Allowance::from;
const _: fn(Kind) -> Text = Kind::name;
const _: fn(Denial) -> Text = Denial::name;
const _: fn(&Pattern, &str) -> bool = Pattern::matches;
const _: fn(&Pattern) -> &str = Pattern::as_str;
const _: fn(&str) -> Result<Allowance> = str::parse;
const _: fn(&str) -> Result<Denial> = str::parse;
const _: fn(&str) -> Result<Kind> = str::parse;
const _: fn(&str) -> Result<Pattern> = str::parse;
const _: fn(&str) -> Result<Rename> = str::parse;

// Results.
const _: fn(&str) -> Result<Report> = Report::from_json;
const _: fn() -> String = Report::json_schema;
const _: fn(&Report, Format, &Style, Bytes) -> io::Result<()> = Report::write;
const _: fn(&Inspection, Format, &Style, Bytes) -> io::Result<()> = Inspection::write;
const _: fn(&Series, Format, &Style, Bytes) -> io::Result<()> = Series::write;
const _: fn(Text) -> Option<Format> = Format::of_path;
const _: fn(&Side) -> u64 = Side::elements;
const _: fn(&TensorDiff) -> bool = TensorDiff::is_retyped;
const _: fn(&TensorDiff) -> bool = TensorDiff::is_renamed;

// Errors.
const _: fn(ErrorKind, Text, String) -> Error = Error::new;
const _: fn(io::Error) -> Error = Error::from;
const _: fn(Error, Text) -> Error = Error::in_file;
const _: fn(&Error) -> ErrorKind = Error::kind;
const _: fn(&Error) -> Option<&str> = Error::file;
const _: fn(&Error) -> Option<&str> = Error::tensor;
