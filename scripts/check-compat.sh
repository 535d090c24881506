#!/usr/bin/env bash
# Holds the library's public API against the last release. Needs cargo-semver-checks, and the git history.
set -euo pipefail
cd "$(dirname "$0")/.."
release=591444f

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
  echo "warning: this copy has no commit $release, so only tests/api_0_1.rs holds the API" >&2
  exit 0
fi
baseline=$(mktemp -d)
trap 'rm -rf "$baseline"' EXIT
git archive "$release" | tar -x -C "$baseline"

# While the version is 0.x, cargo would take a new minor version for a licence to break. We do not.
cargo semver-checks --baseline-root "$baseline" --release-type minor --default-features
