#!/usr/bin/env bash

usage='Usage: tools/sanitize.sh asan|tsan...

Builds the tests with sanitizers and runs them on the simulated device. Installs what is missing.
  asan  AddressSanitizer, LeakSanitizer and UndefinedBehaviorSanitizer, on the command too
  tsan  ThreadSanitizer'

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

if [[ ! "$* " =~ ^((asan|tsan)\ )+$ ]]; then
  echo "$usage" >&2
  exit 2
fi

for preset; do
  configure_with_sanitizers "$preset"
  cmake --build --preset "$preset"
  ctest --preset "$preset" --parallel "$(nproc)" --no-tests=error
done
