#!/usr/bin/env bash
# Checks that a layer includes only itself and the layers before it, that only src/driver calls
# CUDA, that nothing synchronises a context, that python/ needs no private header, and that the
# public headers keep the library's dependencies to themselves.
# Usage: tools/check_layers.sh [CHECKOUT]

set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

layers=(core placement driver ordering diagnostics log upstream pools adaptors config containers
  interop testing c)
status=0

# forbid RULE PATTERN PATH...: fails the check if a line of code there matches.
forbid() {
  local rule=$1 pattern=$2 lines
  shift 2
  if lines=$(git grep --untracked -nP "^(?!\s*//).*($pattern)" -- "$@" ':!*.txt'); then
    printf '%s:\n%s\n\n' "$rule" "$lines" >&2
    status=1
  elif (($? != 1)); then
    exit 2
  fi
}

include='#\s*include\s*'
every_layer=$(IFS='|' && echo "${layers[*]}")
allowed=
for layer in "${layers[@]}"; do
  allowed+=${allowed:+|}$layer
  forbid "$layer may include only ${allowed//|/, }" \
    "$include(\"|<millpond/(?!millpond\.h>)|<(?=($every_layer)/))(?!($allowed)/)" \
    {include/millpond,src,resources}/"$layer/"
done

resource_layers=$(find resources -mindepth 1 -maxdepth 1 -printf '%f|')
forbid 'src may know resources only through the public headers' \
  "${include}[\"<](${resource_layers}resources)/" src
forbid 'python may include only the public headers' \
  "${include}[\"<]($every_layer|src|resources)/" python
forbid 'An include may not climb out of its layer' "${include}[\"<][^\">]*\.\./" \
  include src resources python

for entry in {include/millpond,src,resources}/*; do
  if [[ $entry != include/millpond/millpond.h?(pp) && ! ${entry##*/} =~ ^($every_layer)$ ]]; then
    echo "$entry is not one of the layers: ${layers[*]}" >&2
    status=1
  fi
done

# A kernel can be launched only through the runtime of the program that it was compiled into.
forbid 'Only src/driver may call CUDA' \
  "$include"'<cuda\w*\.h>|^[^"]*\b(?!cudaLaunchKernel\b)cu(da)?[A-Z]\w*(?<!_t)\(' \
  include src resources ':!src/driver'
# Each of these crashes the driver if another thread is capturing a graph.
forbid 'Nothing may synchronise or fence a whole context' \
  '\b(cuCtxRecordEvent|cuCtxSynchronize|cudaDeviceSynchronize)' \
  include src resources python tools ':!tools/check_layers*.sh'
forbid 'Placement takes no lock' "$include<((shared_)?mutex|atomic)>|spin_lock" src/placement
forbid 'Public headers may not include private ones' "$include(\"|<($every_layer)/)" include
forbid 'Public headers may not include Abseil' "$include<absl/" include
forbid 'Use hash_of, from core/hash.hpp: the Abseil of Ubuntu 22.04 lacks this' 'absl::HashOf' \
  src resources python tools ':!tools/check_layers*.sh'
forbid 'Only interop may include CCCL or Thrust' "$include<(cuda|cub|thrust)/" \
  include src resources ':!include/millpond/interop'

exit "$status"
