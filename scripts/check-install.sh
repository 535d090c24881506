#!/usr/bin/env bash
# Installs the last commit in each way that users do, and runs the main job outside the checkout.
# Needs python3 with venv, and maturin.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The builds share their dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
cp "$root"/tests/fixtures/formats/{zip.bin,zip.safetensors,legacy.safetensors} "$scratch"

check() {
  (cd "$scratch" && "$1" zip.bin zip.safetensors && { status=0; "$1" zip.bin legacy.safetensors -q || status=$?; [ $status = 1 ]; })
  echo "ok: $2"
}

(cd "$root" && cargo package --locked --no-verify --allow-dirty)
tar -xzf "$CARGO_TARGET_DIR"/package/stdiff-*.crate -C "$scratch"
cargo install --locked --path "$scratch"/stdiff-* --root "$scratch/package"
check "$scratch/package/bin/stdiff" "cargo install from the package"

cargo install --locked --git "file://$root" --root "$scratch/git"
check "$scratch/git/bin/stdiff" "cargo install --git"

check_pip() {
  python3 -m venv --clear "$scratch/venv"
  "$scratch/venv/bin/pip" install -q "$1"
  (cd "$scratch" && venv/bin/python -c 'import stdiff; stdiff.check("zip.bin", "zip.safetensors")')
  check "$scratch/venv/bin/stdiff" "$2"
}

check_pip "$root" "pip install of the folder"
check_pip "git+file://$root" "pip install from git"

(cd "$root" && maturin build --release --out "$scratch/wheels")
check_pip "$scratch"/wheels/*.whl "pip install of maturin's wheel"
