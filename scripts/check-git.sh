#!/usr/bin/env bash
# Runs `stdiff git-diff` under the real git and Git LFS. Usage: scripts/check-git.sh PATH_TO_STDIFF
set -euo pipefail
stdiff=$(realpath "$1")
models=$(cd "$(dirname "$0")/../tests/fixtures/lora/bf16" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export GIT_CONFIG_GLOBAL=/dev/null

shows() {
  local words=$1 output
  shift
  output=$(git "$@" 2>&1) || [ "$words" = "git lfs fetch" ]
  grep -qF -- "$words" <<<"$output" || { echo "git $* does not show '$words':" "$output"; exit 1; }
  echo "ok: git $* shows '$words'"
}

git init -q
git config user.name test
git config user.email test@example.com
git config diff.stdiff.command "$stdiff git-diff"
git lfs install --local >/dev/null
echo '*.safetensors filter=lfs diff=stdiff merge=lfs -text' >.gitattributes

cp "$models/base/model.safetensors" .
git add . && git commit -qm base
shows '"model.safetensors": added' show --ext-diff
cp "$models/merged/model.safetensors" .
shows "overall drift" diff
git commit -qam merged
shows "overall drift" diff HEAD~ HEAD
git mv model.safetensors "new name.safetensors"
shows '"model.safetensors" → "new name.safetensors"' diff --cached
git commit -qm renamed
git rm -q "new name.safetensors"
shows deleted diff --cached
rm -rf .git/lfs/objects
GIT_LFS_SKIP_SMUDGE=1 shows "git lfs fetch" diff HEAD~2 HEAD~
