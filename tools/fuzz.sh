#!/usr/bin/env bash

usage='Usage: tools/fuzz.sh log_reader|description [-LIBFUZZER_OPTION=VALUE...]

Fuzzes a parser for ten minutes, under ASan and UBSan. Installs what is missing.
What it learns, and any input that fails, is kept in build/fuzz/NAME.'

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

name=${1:-}
if [[ ! -f tests/fuzz/$name/target.cpp ]]; then
  echo "$usage" >&2
  exit 2
fi
shift

configure_with_sanitizers fuzz
cmake --build --preset fuzz --target "fuzz_$name"

kept=$PWD/build/fuzz/$name
mkdir -p "$kept/corpus"
seeds=("tests/fuzz/$name/inputs")
[[ $name != log_reader ]] || seeds+=(tests/command/samples)
# A description may ask for more than any host has, and must then get out_of_memory.
ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256 UBSAN_OPTIONS=print_stacktrace=1 \
  "build/fuzz/bin/fuzz_$name" -max_total_time=600 -timeout=20 -max_len=2048 -print_final_stats=1 \
  -print_funcs=0 -malloc_limit_mb=2000000000 -dict="tests/fuzz/$name/words.dict" -artifact_prefix="$kept/" "$@" \
  "$kept/corpus" "${seeds[@]}"
