#!/usr/bin/env bash
# Runs the C++ tests and examples of build/release under compute-sanitizer. `tools/test.sh
# --compute-sanitizer` builds them first. With arguments, runs only the programs that they name.

set -euo pipefail
cd "$(dirname "$0")/../build/release/bin"

# The tool makes a stream's end wait for its work, and these need work to outlive a stream.
skipped='*destroyed*:*reused_handle*:*thread_that_ended*:*takes_over_a_lane*:*each_thread_has*'
# It adds waits of its own.
skipped+=':*adds_no_wait*'
# These plant faults, or do their work in another process.
skipped+=':planted_fault.*:*_traps:compute_sanitizer.*:exit*:fork.*:full_disk.*:sticky_error.*'
export GTEST_FILTER=-$skipped GTEST_BRIEF=1 MILLPOND_DEVICE=gpu MILLPOND_REQUIRE_GPU=1

tool=$(sed -n 's/^MILLPOND_COMPUTE_SANITIZER:FILEPATH=//p' ../CMakeCache.txt)
if [[ ! -x $tool ]]; then
  echo 'The CUDA Toolkit of build/release has no compute-sanitizer.' >&2
  exit 1
fi
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
export tool folder bin=$PWD

# check PROGRAM SHARD SHARDS
check() {
  local output processes=application-only
  # Under the tool a pool is over "cuda" and has red zones. These test the sizes of the usual one.
  if [[ $1 =~ ^(pools|config|containers|diagnostics|process|soak)_tests$ ]]; then
    export MILLPOND_TEST_USUAL_POOLS=1
  fi
  # Both ends of a shared block must be under the tool.
  if [[ $1 == upstream_tests || $1 == example_share_a_block ]]; then processes=all; fi
  # Tests provoke failed calls on purpose, and failed kernels in child processes.
  if output=$(cd "$folder" && GTEST_SHARD_INDEX=$2 GTEST_TOTAL_SHARDS=$3 "$tool" --error-exitcode 1 \
    --report-api-errors no --target-processes "$processes" --require-cuda-init no \
    "$bin/$1" 2>&1); then
    echo "clean: $1, part $(($2 + 1)) of $3 $(grep -oP '\[  PASSED  \] \K\d+ tests?' <<<"$output" | tail -n 1)"
  else
    printf 'FAILED: %s, part %s of %s\n%s\n' "$1" $(($2 + 1)) "$3" "$output"
    return 1
  fi
}
export -f check

# A gpu.NAME test of CTest is the program NAME_tests, or an example.
if (($# == 0)); then
  mapfile -t programs < <(ctest --test-dir .. -N -R '^gpu\.' | sed -nE 's/.*: gpu\.(.*)/\1/p' |
    sed -E '/^example_/!s/$/_tests/')
  for program in "${programs[@]}"; do
    # The tool deadlocks in CUDA when a thread that has a per-thread stream ends beside busy ones.
    if [[ -x $program && $program != soak_per_thread_tests ]]; then set -- "$@" "$program"; fi
  done
fi
# shellcheck disable=SC2016
for program; do
  shards=1
  [[ $program =~ ^(conformance|pools)_tests$ ]] && shards=3
  for ((shard = 0; shard < shards; ++shard)); do echo "$program $shard $shards"; done
done | xargs -L 1 -P "${JOBS:-4}" bash -c 'check "$@"' check
