#!/usr/bin/env bash
# Fuzzes the comparison of two files, from our own fixtures. Usage: scripts/fuzz.sh [SECONDS]
# An input that fails is left in fuzz/artifacts.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
fixtures=tests/fixtures
formats=$fixtures/formats
corpus=fuzz/corpus
mkdir -p $corpus fuzz/artifacts

# Prints a file, or the files of a folder, as input.rs takes them.
print_side() {
  if [ -f "$1" ]; then
    cat "$1"
    return
  fi
  find "$1" -maxdepth 1 -type f | while read -r member; do
    printf '<file in folder>%s\n' "${member##*/}"
    cat "$member"
  done
}

# seed BEFORE AFTER [ADAPTER_WEIGHTS ADAPTER_CONFIG] joins the files as input.rs splits them.
seeds=0
seed() {
  seeds=$((seeds + 1))
  {
    print_side "$1"
    for file in "${@:2}"; do
      printf '<next file>'
      print_side "$file"
    done
  } >"$corpus/seed-$seeds"
}

# A file with itself is one mutation away from a pair that barely differs, where a wrong pass would be.
for file in $formats/{zip.safetensors,arrays.safetensors,zip.bin,deflated.bin,legacy.bin} \
  $formats/{module.pt,extras.pt,framed.pt,chalf.pt,one.npy,stored.npz,compressed.npz,blocks.gguf,llama.gguf} \
  $fixtures/quantized/{bnb-nf4-odd,bnb-int8,comfy-scaled-fp8,comfy-fp8-header,comfy-mxfp8,comfy-nvfp4}/model.safetensors; do
  seed "$file" "$file"
done
for file in $formats/{zip.bin,legacy.bin,module.pt,framed.pt,one.npy,llama.gguf,gemma2.gguf}; do
  seed "$file" "${file%.*}.safetensors"
done
for file in "$fixtures"/pickles/*.a.pt; do
  seed "$file" "${file%.a.pt}.b.pt"
done
for folder in "$fixtures"/trainers/{dcp-*,ranks-*,zero*/global_step0}; do
  seed "$folder" $fixtures/trainers/model.safetensors
done
for file in $fixtures/onnx/{types,places,undecoded,repeats,dynamic,qdq,net_dynamo}.onnx; do
  seed "$file" "$file"
done
seed $fixtures/onnx/net.{onnx,safetensors}
seed $fixtures/onnx/one_file{,}
seed $fixtures/stored/fingerprint-1.json{,}
seed $formats/qwen2.safetensors $formats/qwen3.safetensors
seed $fixtures/quantized/bnb-nf4-odd{,/model}.safetensors
for case in $fixtures/lora/{dora,conv1d,embedding,lora-bias,modules-to-save,tied-both}; do
  seed "$case"/{base,merged}/model.safetensors "$case"/adapter/adapter_{model.safetensors,config.json}
done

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
exec nice -n 10 "$built" $corpus -artifact_prefix=fuzz/artifacts/ \
  -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=512 -print_final_stats=1
