#!/usr/bin/env bash
# Fuzzes each parser from our own fixtures, all at once. Usage: scripts/fuzz.sh [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
formats=tests/fixtures/formats
declare -A seeds=(
  [safetensors]="$formats/zip.safetensors $formats/arrays.safetensors tests/fixtures/quantized/bnb-nf4-odd/model.safetensors"
  [torch]="$formats/zip.bin $formats/deflated.bin $formats/legacy.bin $formats/module.pt $formats/extras.pt $formats/framed.pt $formats/chalf.pt"
  [numpy]="$formats/one.npy $formats/stored.npz $formats/compressed.npz"
  [gguf]="$formats/blocks.gguf $formats/llama.gguf"
)

# The crate has no unsafe code, so no sanitizer is needed, and stable Rust will do.
cargo fuzz build --sanitizer none --debug-assertions --codegen-units 16
built=fuzz/target/$(rustc --print host-tuple)/release/checkpoint
jobs=()
for parser in "${!seeds[@]}"; do
  mkdir -p "fuzz/corpus/$parser"
  # shellcheck disable=SC2086
  cp ${seeds[$parser]} "fuzz/corpus/$parser"
  "$built" "fuzz/corpus/$parser" -artifact_prefix="fuzz/corpus/$parser-" \
    -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=512 -print_final_stats=1 2>"fuzz/corpus/$parser.log" &
  jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
grep -E '^Done|panicked|ERROR' fuzz/corpus/*.log
exit $status
