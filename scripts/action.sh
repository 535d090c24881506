#!/usr/bin/env bash
# The GitHub Action's one step. Its inputs come through the environment, and are never read as shell.
set -euo pipefail

if ! command -v stdiff >/dev/null; then
  cargo install --locked --quiet --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/stdiff"
  PATH="$RUNNER_TEMP/stdiff/bin:$PATH"
fi

reports=$(mktemp -d "$RUNNER_TEMP/stdiff-XXXXXX")
args=(-o "$reports/report.md" -o "$reports/report.json")
[ -z "$STDIFF_POLICY" ] || args+=("--policy=$STDIFF_POLICY")
while read -r line; do
  line=${line%$'\r'}
  [ -z "$line" ] || args+=("$line")
done <<<"$STDIFF_ARGS"

status=0
stdiff diff "${args[@]}" -- "$STDIFF_BEFORE" "$STDIFF_AFTER" || status=$?
if [ -f "$reports/report.md" ]; then
  cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
  printf 'markdown=%s\njson=%s\n' "$reports/report.md" "$reports/report.json" >>"$GITHUB_OUTPUT"
else
  echo "## stdiff has no verdict; the log says why" >>"$GITHUB_STEP_SUMMARY"
fi
exit $status
