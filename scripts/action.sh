#!/usr/bin/env bash
# The GitHub Action's steps. Its inputs come through the environment, and are never read as shell.
# Usage: action.sh [fetch | build | gate]
set -euo pipefail
installed=$RUNNER_TEMP/stdiff
# cygpath is there on Windows alone, where the colon of a drive would split the PATH.
if command -v cygpath >/dev/null; then
  installed=$(cygpath --unix "$installed")
fi
PATH=$PATH:$installed/bin

# As the release workflow names its archives.
platform() {
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) echo linux-x86_64 ;;
    Linux-ARM64) echo linux-aarch64 ;;
    macOS-ARM64) echo macos-aarch64 ;;
    Windows-X64) echo windows-x86_64 ;;
    *) return 1 ;;
  esac
}

# Fails unless the action's ref is a release, with a binary that runs here.
download() {
  local name unpacked
  [ -n "${STDIFF_REPOSITORY:-}" ] && [ -n "${STDIFF_REF:-}" ] || return 1
  name=stdiff-$(platform) || return 1
  mkdir -p "$installed/bin"
  unpacked=$(mktemp -d "$installed/download-XXXXXX")
  curl --fail --silent --location --retry 3 --max-time 300 \
    "$GITHUB_SERVER_URL/$STDIFF_REPOSITORY/releases/download/$STDIFF_REF/$name.tar.gz" |
    tar -xz -C "$unpacked" 2>/dev/null || return 1
  "$unpacked/$name/stdiff" --version || return 1
  cp "$unpacked/$name"/stdiff* "$installed/bin"
}

# Of all that the binary is built from. A ref would not do, since a branch moves.
hash_of_sources() {
  cd "$GITHUB_ACTION_PATH"
  find Cargo.toml Cargo.lock src -type f | LC_ALL=C sort | while read -r file; do
    echo "$file"
    cat "$file"
  done | git hash-object --stdin
}

# Gives a key for the cache, unless there is a binary already or one can be downloaded.
fetch() {
  if command -v stdiff >/dev/null || download; then
    return
  fi
  local hash
  hash=$(hash_of_sources)
  echo "cache-key=stdiff-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$hash" >>"$GITHUB_OUTPUT"
}

build() {
  cargo install --locked --quiet --path "$GITHUB_ACTION_PATH" --root "$installed"
}

gate() {
  command -v stdiff >/dev/null || build

  local reports args line status=0
  reports=$(mktemp -d "$RUNNER_TEMP/stdiff-XXXXXX")
  args=(-o "$reports/report.md" -o "$reports/report.json")
  [ -z "$STDIFF_POLICY" ] || args+=("--policy=$STDIFF_POLICY")
  while read -r line; do
    line=${line%$'\r'}
    [ -z "$line" ] || args+=("$line")
  done <<<"$STDIFF_ARGS"

  stdiff diff "${args[@]}" -- "$STDIFF_BEFORE" "$STDIFF_AFTER" || status=$?
  if [ -f "$reports/report.md" ]; then
    cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
    printf 'markdown=%s\njson=%s\n' "$reports/report.md" "$reports/report.json" >>"$GITHUB_OUTPUT"
  else
    echo "## stdiff has no verdict; the log says why" >>"$GITHUB_STEP_SUMMARY"
  fi
  return $status
}

case ${1:-gate} in
  fetch) fetch ;;
  build) build ;;
  gate) gate ;;
  *) echo "usage: action.sh [fetch | build | gate]" >&2 && exit 2 ;;
esac
