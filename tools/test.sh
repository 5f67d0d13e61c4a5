#!/usr/bin/env bash

usage='Usage: tools/test.sh [--gpu] [-DCMAKE_VARIABLE=VALUE...]

Builds everything and runs the tests. Installs what is missing.
Tests that need a GPU are skipped if there is none. With --gpu, they fail.'

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

preset=release
options=()
for argument; do
  case $argument in
    --gpu) preset=gpu ;;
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
ctest --preset "$preset" --parallel "$(nproc)" --no-tests=error
