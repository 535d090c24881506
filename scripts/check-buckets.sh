#!/usr/bin/env bash
# Runs stdiff against SeaweedFS and Azurite, which check its signatures. Usage: scripts/check-buckets.sh PATH_TO_STDIFF
set -euo pipefail
stdiff=$(realpath "$1")
scripts=$(cd "$(dirname "$0")" && pwd)

# It calls itself under each server, with that server's scheme.
if [ $# = 1 ]; then
  "$scripts/with-buckets.sh" s3 "$scripts/check-buckets.sh" "$stdiff" s3
  "$scripts/with-buckets.sh" az "$scripts/check-buckets.sh" "$stdiff" az
  exit
fi
[ -n "${STDIFF_NO_INSTANCE_METADATA:-}" ] || { echo "usage: $0 PATH_TO_STDIFF" >&2; exit 2; }
scheme=$2
bucket=$scheme://runs
models=$scripts/../tests/fixtures/lora/bf16
trainers=$scripts/../tests/fixtures/trainers
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Usage: gives EXIT_CODE WORDS ARGUMENTS...
gives() {
  local expected=$1 words=$2 output status=0
  shift 2
  output=$("$stdiff" "$@" 2>&1) || status=$?
  if [ $status != "$expected" ] || ! grep -qF -- "$words" <<<"$output"; then
    echo "stdiff $* exits $status, and should exit $expected with '$words':" "$output"
    exit 1
  fi
  echo "ok: stdiff $* shows '$words'"
}

# A model under an awkward name, with hidden, empty and nested files.
odd='lr=1e+3 100% é&'
mkdir -p "$odd/a b+c"
cp "$models/base/model.safetensors" "$odd"
echo hidden >"$odd/.metadata"
echo nested >"$odd/a b+c/%41=+ü.txt"
touch "$odd/empty"

# Zeros after a header, long enough to take several requests, behind an index.
mkdir large
header='{"w":{"dtype":"F32","shape":[2500000],"data_offsets":[0,10000000]}}'
{ printf '\x80\0\0\0\0\0\0\0%-128s' "$header" && head -c 10000000 /dev/zero; } >large/w.safetensors
echo '{"weight_map": {"w": "w.safetensors"}}' >large/model.safetensors.index.json

# More names than a page holds, with the weights last.
mkdir paged
[ "$scheme" = s3 ] && page_len=1000 || page_len=5000
seq -f 'paged/a%g' "$page_len" | xargs touch
cp "$models/base/model.safetensors" paged

for folder in "$odd" large paged; do
  "$scripts/upload.py" "$folder" "$bucket/$folder"
done
"$scripts/upload.py" "$models/base" "$bucket/run/checkpoint-5"
"$scripts/upload.py" "$models/merged" "$bucket/run/checkpoint-10"
"$scripts/upload.py" "$trainers/dcp-mesh" "$bucket/dcp"
"$scripts/upload.py" "$odd/empty" "$bucket/$odd/"

gives 0 PASS "$odd" "$bucket/$odd" --whole
gives 0 PASS "$odd" "$bucket/$odd/" --whole
gives 0 PASS "$odd" "$bucket/$odd/model.safetensors"
gives 0 PASS large "$bucket/large"
gives 0 PASS large "$bucket/large/model.safetensors.index.json"
gives 0 PASS paged "$bucket/paged" --whole
gives 1 "overall drift" "$bucket/run/checkpoint-5" "$bucket/run/checkpoint-10"
gives 0 checkpoint-10 series "$bucket/run"
gives 0 PASS "$trainers/dcp-rows" "$bucket/dcp"
echo hiDDen >"$odd/.metadata"
gives 1 .metadata "$odd" "$bucket/$odd" --whole

gives 2 "the file is empty" inspect "$bucket/$odd/empty"
gives 2 "no such object or folder" inspect "$bucket/absent"
gives 2 "no such bucket" inspect "$scheme://absent/model.safetensors"
STDIFF_ANONYMOUS=1 gives 2 "denied without credentials" inspect "$bucket/large"
if [ "$scheme" = s3 ]; then
  AWS_SECRET_ACCESS_KEY=wrong gives 2 "were not accepted" inspect "$bucket/large"
else
  AZURE_STORAGE_KEY=d3Jvbmc= gives 2 "the credentials from the account's key" inspect "$bucket/large"
  sas=$("$scripts/upload.py" --print-sas "$bucket")
  AZURE_STORAGE_KEY='' AZURE_STORAGE_SAS_TOKEN=$sas gives 0 PASS large "$bucket/large"
fi
