#!/usr/bin/env bash
# Usage: kmeans.sh build|run BUILD_FOLDER
# Builds docs/examples/kmeans against an install of that build. Or runs that on a GPU, and reads its
# log.

set -euo pipefail
work=$2/tests/install/kmeans

if [[ $1 == build ]]; then
  rm -rf "$work"
  cmake --install "$2" --prefix "$work/prefix" >/dev/null
  cmake -S "$(dirname "$0")/../../docs/examples/kmeans" -B "$work" \
    -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
  cmake --build "$work" --parallel "$(nproc)"
else
  cd "$work"
  ctest --verbose
  prefix/bin/millpond analyze kmeans.csv | grep kmeans/round
fi
