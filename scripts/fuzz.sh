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

# libFuzzer follows these coverage counters. The crate has no unsafe code, so no sanitizer is needed,
# and stable Rust will do. Naming the target keeps the flags away from build scripts.
coverage=(
  -Cpasses=sancov-module
  -Cllvm-args=-sanitizer-coverage-level=4
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters
  -Cllvm-args=-sanitizer-coverage-pc-table
  -Cllvm-args=-sanitizer-coverage-trace-compares
)
host=$(rustc --print host-tuple)
RUSTFLAGS="${coverage[*]}" cargo build --release --manifest-path fuzz/Cargo.toml --example checkpoint \
  --target "$host" --target-dir fuzz/target
built=fuzz/target/$host/release/examples/checkpoint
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
