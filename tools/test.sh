#!/usr/bin/env bash

usage='Usage: tools/test.sh [--gpu | --compute-sanitizer] [-DCMAKE_VARIABLE=VALUE...]

Builds everything and runs the tests. Installs what is missing.
Tests that need a GPU are skipped if there is none. With --gpu, they fail.
With --compute-sanitizer, only the C++ tests and examples run, on the GPU under that tool.'

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

preset=release
sanitized=0
options=()
for argument; do
  case $argument in
    --gpu) preset=gpu ;;
    --compute-sanitizer) preset=gpu sanitized=1 ;;
    -D*) options+=("$argument") ;;
    -h | --help)
      echo "$usage"
      exit
      ;;
    *)
      printf 'Unknown argument: %s\n\n%s\n' "$argument" "$usage" >&2
      exit 2
      ;;
  esac
done

configure_with_python "${options[@]}"
if [[ $preset == gpu ]]; then
  # Says that there is no GPU before the long part of the build.
  cmake --build --preset release --target with_gpu
  MILLPOND_REQUIRE_GPU=1 build/release/bin/with_gpu /bin/true
fi
cmake --build --preset release
if ((sanitized)); then exec tools/compute_sanitizer.sh; fi
ctest --preset "$preset" --parallel "$(nproc)" --no-tests=error
