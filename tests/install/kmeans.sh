#!/usr/bin/env bash
# Usage: kmeans.sh BUILD_FOLDER
# Builds docs/examples/kmeans against an install of that build. On a GPU, it also runs it and reads
# its log.

set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --prefix "$work/prefix" >/dev/null
cmake -S "$(dirname "$0")/../../docs/examples/kmeans" -B "$work" \
  -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
cmake --build "$work" --parallel "$(nproc)"

if [[ $MILLPOND_DEVICE == gpu ]]; then
  cd "$work"
  ctest --verbose
  prefix/bin/millpond analyze kmeans.csv | grep kmeans/round
fi
