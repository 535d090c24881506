//! The command line, as it is typed.
//!
//! clap makes `--help`, the man page and the completions from the doc comments here, and from the
//! order of the fields. The flags that shape a comparison are [`Flags`]. A remark that is not for
//! users goes in a plain comment.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use super::flags::Flags;
use super::{examples, offers};

/// Compare model checkpoints: what was added, removed and reshaped, and how far the values moved
#[derive(Parser)]
#[command(name = "stdiff", version, max_term_width = 110)]
#[command(after_help = examples::BRIEF, after_long_help = examples::BY_JOB)]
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
    #[command(after_help = examples::BRIEF, after_long_help = examples::BY_JOB)]
    Diff(Box<DiffArgs>),
    /// Look inside one tensor: the tokens, heads or channels that moved most
    #[command(after_help = examples::SHOW)]
    Show(Box<ShowArgs>),
    /// List one checkpoint
    #[command(after_help = examples::INSPECT)]
    Inspect(Box<InspectArgs>),
    /// Follow drift along a training run
    #[command(after_help = examples::SERIES)]
    Series(Box<SeriesArgs>),
    /// Write the tightest readable policy that a pair passes
    #[command(after_help = examples::POLICY)]
    Policy(Box<PolicyArgs>),
    /// Write a small file that stands in for a checkpoint, to gate drift without its weights
    #[command(after_help = examples::FINGERPRINT)]
    Fingerprint(Box<FingerprintArgs>),
    /// Act as git's external diff driver
    #[command(after_help = examples::GIT_SETUP)]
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
    /// A weights file, shard index or model folder: a path, hf://owner/name[@revision][/path], a URL, or an s3://, gs:// or az:// address
    #[arg(required = true)]
    pub before: Option<PathBuf>,
    /// The checkpoint to compare with it
    #[arg(required = true)]
    pub after: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Flags<offers::Diff>,
    /// Exit 0 whatever the verdict; 2 stays 2
    #[arg(long, hide_short_help = true)]
    pub exit_zero: bool,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub rows: RowArgs,
}

#[derive(Args)]
pub struct ShowArgs {
    /// A weights file, shard index or model folder: a path, hf://owner/name[@revision][/path], a URL, or an s3://, gs:// or az:// address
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
    pub flags: Flags<offers::Show>,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A weights file, shard index or model folder: a path, hf://owner/name[@revision][/path], a URL, or an s3://, gs:// or az:// address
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
    pub flags: Flags<offers::OneCheckpoint>,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args)]
pub struct SeriesArgs {
    /// Checkpoints in order, or one folder of a trainer's steps, such as checkpoint-N
    #[arg(required = true, value_name = "CHECKPOINT")]
    pub checkpoints: Vec<PathBuf>,
    /// The checkpoint that each step is gated against, if a gate flag is given
    #[arg(long, value_enum, default_value = "previous")]
    pub against: Against,
    #[command(flatten)]
    pub flags: Flags<offers::Series>,
    /// Exit 0 whatever the verdict; 2 stays 2
    #[arg(long, hide_short_help = true)]
    pub exit_zero: bool,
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
    /// A weights file, shard index or model folder: a path, hf://owner/name[@revision][/path], a URL, or an s3://, gs:// or az:// address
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
    pub flags: Flags<offers::Policy>,
}

#[derive(Args)]
pub struct FingerprintArgs {
    /// A weights file, shard index or model folder: a path, hf://owner/name[@revision][/path], a URL, or an s3://, gs:// or az:// address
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
    pub flags: Flags<offers::OneCheckpoint>,
}

#[derive(Args)]
pub struct GitDiffArgs {
    /// What git passes: path, then file, hash and mode of the old and the new side
    #[arg(required = true, num_args = 1..=9, allow_hyphen_values = true, value_name = "GIT_ARGS")]
    pub from_git: Vec<OsString>,
    #[command(flatten)]
    pub flags: Flags<offers::GitDiff>,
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

// The groups from here on are shared between commands.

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
    #[arg(
        long,
        value_name = "WHEN",
        default_value = "auto",
        hide_short_help = true
    )]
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
    #[arg(long, value_enum, default_value = "drift", hide_short_help = true)]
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
