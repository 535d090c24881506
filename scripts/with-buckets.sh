#!/usr/bin/env bash
# Runs a command while SeaweedFS (s3) or Azurite (az) serves an empty bucket `runs` on loopback.
# Usage: scripts/with-buckets.sh s3|az COMMAND...
#
# The command gets that server's endpoint and static keys, an empty HOME, and no other variables but PATH.
# scripts/upload.py fills the bucket. BUCKET_TOOLS says where .ci/run has installed the servers.
# They listen at BUCKET_PORT (8333). SeaweedFS takes the next three too, and all four plus 10000.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
tools=${BUCKET_TOOLS:-$scripts/../target/ci-tools}
port=${BUCKET_PORT:-8333}
scheme=$1
shift

scratch=$(mktemp -d)
mkdir "$scratch/home" "$scratch/data"
stop() {
  # Its data is thrown away, so the server need not wind down.
  [ -z "${server:-}" ] || { kill -9 "$server" && wait "$server"; } 2>/dev/null || true
  rm -rf "$scratch"
}
trap stop EXIT

settings=(PATH="$PATH" HOME="$scratch/home" STDIFF_NO_INSTANCE_METADATA=1 AWS_EC2_METADATA_DISABLED=true)
case $scheme in
  s3)
    # SeaweedFS takes these keys for its account.
    settings+=(AWS_ENDPOINT_URL="http://127.0.0.1:$port" AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=testsecret)
    start=("$tools/seaweedfs/bin/weed" server -dir="$scratch/data" -ip=127.0.0.1 -ip.bind=127.0.0.1
      -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=100 -s3 -s3.port="$port" -s3.port.iceberg=0
      -master.port=$((port + 1)) -volume.port=$((port + 2)) -filer.port=$((port + 3)))
    ;;
  az)
    key=$(printf testsecret | base64)
    settings+=(AZURE_STORAGE_SERVICE_ENDPOINT="http://127.0.0.1:$port/test" AZURE_STORAGE_ACCOUNT=test
      AZURE_STORAGE_KEY="$key" AZURITE_ACCOUNTS="test:$key")
    start=("$tools/azurite/node_modules/.bin/azurite-blob" --blobHost 127.0.0.1 --blobPort "$port"
      --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent)
    ;;
  *)
    echo "usage: $0 s3|az COMMAND..." >&2
    exit 2
    ;;
esac

if (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
  echo "port $port is taken; set BUCKET_PORT" >&2
  exit 2
fi
env -i "${settings[@]}" "${start[@]}" >"$scratch/log" 2>&1 &
server=$!

# The interpreter itself, since a version manager's shim may need the real HOME.
python=$(python3 -c 'import sys; print(sys.executable)')
deadline=$((SECONDS + 120))
until env -i "${settings[@]}" "$python" "$scripts/upload.py" --create "$scheme://runs" 2>"$scratch/attempt"; do
  if [ $SECONDS -gt $deadline ] || ! kill -0 "$server" 2>/dev/null; then
    tail -n 20 "$scratch/log" "$scratch/attempt" >&2
    exit 2
  fi
  sleep 0.5
done

env -i "${settings[@]}" PATH="$(dirname "$python"):$PATH" "$@"
