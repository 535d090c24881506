//! The command line, as it is typed.
//!
//! clap makes `--help`, the man page and the completions from the doc comments here, and from the
//! order of the fields. A remark that is not for users goes in a plain comment.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use stdiff::Limits;

const EXAMPLES: &str = "\
Examples:
  stdiff base/ tuned/                                   what moved, on one screen
  stdiff f32.safetensors bf16.safetensors --cast bf16   prove a down-cast, bit for bit
  stdiff base/ tuned/ --max-rel-l2 0.05 --frozen '*.embed_tokens.*' -o report.md
  stdiff model.bin model.safetensors --explain          say why values differ
  stdiff base/ merged/ --lora adapter/ --applied-within 0.05
  stdiff hf://HuggingFaceTB/SmolLM2-135M ./tuned -o report.html
  stdiff s3://runs/step-500 s3://runs/step-1000         in a bucket; gs:// and az:// too
  stdiff policy original/ port/ > stdiff.toml           write a gate that this pair passes
  stdiff fingerprint base/ -o base.fingerprint.json     a small file to stand for base/
  stdiff show base/ tuned/ model.embed_tokens.weight    which tokens moved
  stdiff inspect model.gguf --tree

In a GLOB, * crosses dots, {q,k} is a choice and [0-3,12] is a set of whole numbers.
Exit status: 0 if the gate passed, 1 if it failed, 2 if there is no verdict.";

const GIT_SETUP: &str = "\
Setup:
  git config diff.stdiff.command 'stdiff git-diff'
  echo '*.safetensors diff=stdiff' >> .gitattributes

With Git LFS, keep filter=lfs on that line. `git show` and `git log -p` need --ext-diff.";

/// Compare model checkpoints: what was added, removed and reshaped, and how far the values moved
#[derive(Parser)]
#[command(name = "stdiff", version, after_help = EXAMPLES, max_term_width = 110)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    // What is used when no command is named.
    #[command(flatten)]
    pub diff: DiffArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare two checkpoints, and gate (the default)
    #[command(after_help = EXAMPLES)]
    Diff(Box<DiffArgs>),
    /// Look inside one tensor: the tokens, heads or channels that moved most
    Show(Box<ShowArgs>),
    /// List one checkpoint
    Inspect(Box<InspectArgs>),
    /// Follow drift along a training run
    Series(Box<SeriesArgs>),
    /// Write the tightest readable policy that a pair passes
    Policy(Box<PolicyArgs>),
    /// Write a small file that stands in for a checkpoint, to gate drift without its weights
    Fingerprint(Box<FingerprintArgs>),
    /// Act as git's external diff driver
    #[command(after_help = GIT_SETUP)]
    GitDiff(Box<GitDiffArgs>),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the man page
    Man,
    /// Print the JSON Schema of the JSON report, or of a fingerprint
    Schema {
        /// The kind of file
        #[arg(value_enum, default_value = "report")]
        of: SchemaArg,
    },
}

// The two paths are `Option`s because `Cli` holds these arguments under every other command too.
#[derive(Args)]
pub struct DiffArgs {
    /// A weights file, shard index, model folder, hf://owner/name[@revision][/path], URL, or s3://, gs:// or az:// address
    #[arg(required = true)]
    pub before: Option<PathBuf>,
    /// The checkpoint to compare with it
    #[arg(required = true)]
    pub after: Option<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub compare: CompareArgs,
    #[command(flatten)]
    pub training: TrainingArgs,
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub rows: RowArgs,
}

#[derive(Args)]
pub struct ShowArgs {
    /// A weights file, shard index, model folder, hf://owner/name[@revision][/path], URL, or s3://, gs:// or az:// address
    pub before: PathBuf,
    /// The checkpoint to compare with it
    pub after: PathBuf,
    /// The tensor's name on either side, or a GLOB that matches it alone
    pub tensor: String,
    /// List the N slices and the N elements that moved most [default: 10]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Slice along this axis; -1 is the last [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub axis: Option<i64>,
    /// Cut the axis into N equal runs, such as heads or shards
    #[arg(long, value_name = "N")]
    pub groups: Option<NonZeroU64>,
    /// Take this file's maps, renames and cast
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub alignment: AlignmentArgs,
    /// Align by exact name and --rename only
    #[arg(long, help_heading = "Comparison")]
    pub no_renames: bool,
    /// Where AFTER is stored as DTYPE, round BEFORE to it first
    #[arg(long, value_name = "DTYPE", help_heading = "Comparison")]
    pub cast: Option<String>,
    #[command(flatten)]
    pub training: TrainingArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A weights file, shard index, model folder, hf://owner/name[@revision][/path], URL, or s3://, gs:// or az:// address
    pub checkpoint: PathBuf,
    /// Show a tree that folds like layers
    #[arg(long)]
    pub tree: bool,
    /// Show a tree without folding
    #[arg(long)]
    pub no_aggregate: bool,
    /// List tensors in file order
    #[arg(long)]
    pub no_sort: bool,
    /// Show the metadata, with JSON values pretty-printed
    #[arg(long)]
    pub metadata: bool,
    /// Read the values: mean, std, min, max, NaN and infinity counts
    #[arg(long)]
    pub stats: bool,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args)]
pub struct SeriesArgs {
    /// Checkpoints in order, or one folder of checkpoint-N folders
    #[arg(required = true, value_name = "CHECKPOINT")]
    pub checkpoints: Vec<PathBuf>,
    /// What the gate flags, if any are given, compare each step with
    #[arg(long, value_enum, default_value = "previous")]
    pub against: Against,
    /// Align by exact name only
    #[arg(long)]
    pub no_renames: bool,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// Show every family
    #[arg(long, help_heading = "Output")]
    pub all: bool,
    /// Show the N families that moved most, and count the rest
    #[arg(long, value_name = "N", help_heading = "Output")]
    pub top: Option<usize>,
}

#[derive(Args)]
pub struct PolicyArgs {
    /// A weights file, shard index, model folder, hf://owner/name[@revision][/path], URL, or s3://, gs:// or az:// address
    pub before: PathBuf,
    /// A checkpoint that is known to be good
    pub after: PathBuf,
    /// Set each limit at X times the worst drift in its family [default: 1.5]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub headroom: Option<f64>,
    /// Start from this file's maps, renames, filters and cast
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub alignment: AlignmentArgs,
    /// Where AFTER is stored as DTYPE, round BEFORE to it first
    #[arg(long, value_name = "DTYPE", help_heading = "Comparison")]
    pub cast: Option<String>,
    /// Merge this PEFT adapter into BEFORE first
    #[arg(long, value_name = "ADAPTER", help_heading = "Comparison")]
    pub lora: Option<PathBuf>,
}

#[derive(Args)]
pub struct FingerprintArgs {
    /// A weights file, shard index, model folder, hf://owner/name[@revision][/path], URL, or s3://, gs:// or az:// address
    pub checkpoint: PathBuf,
    /// Write it to this file, and not to stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print no progress or warnings
    #[arg(short, long)]
    pub quiet: bool,
    /// Take only the tensors that start with this, under the rest of their names
    #[arg(
        long,
        alias = "before-prefix",
        alias = "after-prefix",
        value_name = "PREFIX"
    )]
    pub prefix: Option<String>,
    /// Rewrite the names, with $1 for groups; repeatable, applied in order
    #[arg(long, value_name = "REGEX=TEXT")]
    pub rename: Vec<String>,
    /// Merge this LoRA into it first
    #[arg(long, value_name = "ADAPTER")]
    pub lora: Option<PathBuf>,
    /// Take its floats as they would be if they were saved as DTYPE
    #[arg(long, value_name = "DTYPE")]
    pub cast: Option<String>,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Args)]
pub struct GitDiffArgs {
    /// What git passes: path, then file, hash and mode of the old and the new side
    #[arg(required = true, num_args = 1..=9, allow_hyphen_values = true, value_name = "GIT_ARGS")]
    pub from_git: Vec<OsString>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub compare: CompareArgs,
    #[command(flatten)]
    pub rows: RowArgs,
    /// When to use colour
    #[arg(
        long,
        value_name = "WHEN",
        default_value = "auto",
        help_heading = "Output"
    )]
    pub color: ColorChoice,
}

// The groups from here on are shared between commands. `settings` turns them into options.

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Take only these tensors, by either side's name; repeatable
    #[arg(long, value_name = "GLOB")]
    pub only: Vec<String>,
    /// Leave these tensors out; repeatable
    #[arg(long, value_name = "GLOB")]
    pub ignore: Vec<String>,
    /// In a folder, read this variant of the weights, such as fp16
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// Take tensors as stored: no decoding of quantized groups, no GGUF name or row mapping
    #[arg(long)]
    pub raw: bool,
    /// How many threads read and compute [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Args)]
#[command(next_help_heading = "Comparison")]
pub struct AlignmentArgs {
    /// Compare only BEFORE's tensors that start with this, under the rest of their names
    #[arg(long, value_name = "PREFIX")]
    pub before_prefix: Option<String>,
    /// The same for AFTER, such as `ema.`
    #[arg(long, value_name = "PREFIX")]
    pub after_prefix: Option<String>,
    /// Rewrite BEFORE's names for alignment, with $1 for groups; repeatable, applied in order
    #[arg(long, value_name = "REGEX=TEXT")]
    pub rename: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Comparison")]
pub struct CompareArgs {
    #[command(flatten)]
    pub alignment: AlignmentArgs,
    /// Align by exact name and --rename only
    #[arg(long)]
    pub no_renames: bool,
    /// Read headers alone
    #[arg(long)]
    pub structure_only: bool,
    /// Also compare every other file of two folders, and fail if one differs or is on one side only
    #[arg(long)]
    pub whole: bool,
    /// Look for causes: a cast, a scale, a transpose, a merged LoRA and more
    #[arg(long)]
    pub explain: bool,
    /// Where AFTER is stored as DTYPE, round BEFORE to it first
    #[arg(long, value_name = "DTYPE")]
    pub cast: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Comparison")]
pub struct TrainingArgs {
    /// Merge this LoRA (PEFT, diffusers, kohya, ComfyUI) into BEFORE first, to verify a merge
    #[arg(long, value_name = "ADAPTER")]
    pub lora: Option<PathBuf>,
    /// Both sides are LoRA adapters: compare each target's ΔW, not its factors
    #[arg(long)]
    pub updates: bool,
    /// Compare what each side did to this checkpoint; a side may be an adapter
    #[arg(long, value_name = "BASE")]
    pub base: Option<PathBuf>,
}

// A limit may start with a hyphen, so that a negative one is read as a number and not as a flag.
#[derive(Args)]
#[command(next_help_heading = "Gate (with no flags: equal names, shapes, dtypes and values)")]
pub struct GateArgs {
    /// Every element has |after − before| ≤ A + R·|before|
    #[arg(long, value_name = "A", allow_hyphen_values = true)]
    pub atol: Option<f64>,
    /// The R of --atol; whichever is not given is 0
    #[arg(long, value_name = "R", allow_hyphen_values = true, value_parser = Limits::parse_share)]
    pub rtol: Option<f64>,
    /// Every element meets torch.testing.assert_close's defaults for the coarser dtype
    #[arg(long)]
    pub close: bool,
    /// No element moved by more than N steps of the coarser dtype
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub max_ulps: Option<u64>,
    /// Each tensor has ‖after − before‖ / ‖before‖ ≤ X, such as 0.05 or 5%
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = Limits::parse_share)]
    pub max_rel_l2: Option<f64>,
    /// Each tensor's cosine with its former self is at least X
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = Limits::parse_share)]
    pub min_cosine: Option<f64>,
    /// At most this fraction of each tensor's elements changed
    #[arg(long, value_name = "F", allow_hyphen_values = true, value_parser = Limits::parse_share)]
    pub max_changed_fraction: Option<f64>,
    /// Each tensor's mean moved by at most X
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub max_mean_delta: Option<f64>,
    /// Each tensor's standard deviation moved by at most X
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub max_std_delta: Option<f64>,
    /// With --lora: the share of the update that AFTER holds is within X of 1
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = Limits::parse_share)]
    pub applied_within: Option<f64>,
    /// These tensors keep their shape and values, whatever else is allowed; repeatable
    #[arg(long, value_name = "GLOB")]
    pub frozen: Vec<String>,
    /// These tensors did change; repeatable
    #[arg(long, value_name = "GLOB")]
    pub expect_changed: Vec<String>,
    /// Those that are expected to change have ‖after − before‖ / ‖before‖ ≥ X
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = Limits::parse_share)]
    pub min_rel_l2: Option<f64>,
    /// Let pass: added, removed, tied, reshaped, retyped, renamed, changed, nonfinite, not-compared,
    /// malformed or metadata; repeatable, or a comma list of bare kinds
    #[arg(long, value_name = "KIND[:GLOB]")]
    pub allow: Vec<String>,
    /// Also fail on changed `metadata`, on `nonfinite` values that both sides have, or on a finding by
    /// its id, such as `zeroed` or `low-rank`
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub deny: Vec<String>,
    /// Read these settings, rules for groups of tensors, and maps between layouts from a TOML file
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Exit 0 whatever the verdict; 2 stays 2
    #[arg(long)]
    pub exit_zero: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// What goes to stdout
    #[arg(long, value_enum, default_value = "text")]
    pub format: FormatArg,
    /// Also write a report, in the format of its extension (.txt .json .md .xml .html); repeatable
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// Print no text report, progress or warnings; the exit status tells
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct RowArgs {
    /// Give every tensor its own row
    #[arg(long)]
    pub all: bool,
    /// Show the first N changed rows, and count the rest
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// The order of the changed rows
    #[arg(long, value_enum, default_value = "drift")]
    pub sort: SortArg,
}

// This and `SortArg` mirror the library's enums, which keeps clap out of the library.
#[derive(Clone, Copy, ValueEnum)]
pub enum FormatArg {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Junit,
    Html,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SortArg {
    Drift,
    MaxAbs,
    Size,
    Name,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Against {
    Previous,
    First,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaArg {
    Report,
    Fingerprint,
}
