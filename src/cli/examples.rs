//! What follows the flags in each command's help.

/// For `-h`.
pub const BRIEF: &str = "\
Examples:
  stdiff base/ tuned/                               what moved, on one screen
  stdiff model.bin model.safetensors --explain      prove a conversion, or say why it differs
  stdiff base/ tuned/ --max-rel-l2 5% -o diff.md    gate CI

Exit status: 0 if the gate passed, 1 if it failed, 2 if there is no verdict.
--help has every flag, and examples for each job.";

/// For `--help`. The jobs are those of the guide.
pub const BY_JOB: &str = "\
Review a fine-tune:
  stdiff base/ tuned/                                  what moved, on one screen
  stdiff base/ tuned/ --explain -o report.html         with causes, and as a page
  stdiff show base/ tuned/ '*embed_tokens*'            which tokens moved
  stdiff hf://HuggingFaceTB/SmolLM2-135M tuned/        against a model on the Hub

Prove a port:
  stdiff model.bin model.safetensors --explain         equal, or why not
  stdiff f32/ bf16/ --cast bf16                        a down-cast, bit for bit
  stdiff original/ port/ --policy port.toml            through the maps in that file

Check a quantization or a merge:
  stdiff model/ model.gguf --allow retyped --max-rel-l2 10%
  stdiff base/ merged/ --lora adapter/ --applied-within 0.05

Gate CI:
  stdiff base/ tuned/ --max-rel-l2 5% --frozen '*embed*' -o diff.md
  stdiff policy base/ release/ > stdiff.toml           write a gate that this pair passes
  stdiff fingerprint base/ -o base.fingerprint.json    a small file to stand for base/
  stdiff base.fingerprint.json tuned/ --policy stdiff.toml

Watch a run:
  stdiff series output/ -o run.html                    every checkpoint-N in a folder
  stdiff s3://runs/step-500 s3://runs/step-1000        in a bucket; gs:// and az:// too

In a GLOB, * crosses dots, {q,k} is a choice and [0-3,12] is a set of whole numbers.
Exit status: 0 if the gate passed, 1 if it failed, 2 if there is no verdict.";

pub const SHOW: &str = "\
Examples:
  stdiff show base/ tuned/ '*embed_tokens*'                  which tokens moved
  stdiff show base/ tuned/ '*.0.*.q_proj.weight' --groups 9  which of nine heads moved";

pub const INSPECT: &str = "\
Examples:
  stdiff inspect model.gguf --tree    the layers, from the header alone
  stdiff inspect model/ --stats       each tensor's range, NaNs and infinities";

pub const SERIES: &str = "\
Examples:
  stdiff series output/ -o run.html         every checkpoint-N in a folder, with curves
  stdiff series output/ --max-rel-l2 5%     find the first step that jumped";

pub const POLICY: &str = "\
Examples:
  stdiff policy base/ release/ > stdiff.toml    write the gate from a pair that you trust
  stdiff base/ next/ --policy stdiff.toml       gate a later checkpoint with it";

pub const FINGERPRINT: &str = "\
Examples:
  stdiff fingerprint base/ -o base.fingerprint.json      once, where the weights are
  stdiff base.fingerprint.json tuned/ --max-rel-l2 5%    later, without them";

pub const GIT_SETUP: &str = "\
Setup:
  git config diff.stdiff.command 'stdiff git-diff'
  echo '*.safetensors diff=stdiff' >> .gitattributes

With Git LFS, keep filter=lfs on that line. `git show` and `git log -p` need --ext-diff.";
