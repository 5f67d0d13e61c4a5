#!/usr/bin/env bash
# Checks that a layer includes only itself and the layers before it, that only src/driver calls
# CUDA, and that the public headers keep the library's dependencies to themselves.

set -euo pipefail
cd "$(dirname "$0")/.."

layers=(core placement driver ordering log diagnostics upstream pools adaptors config containers
  interop testing python)
status=0

# forbid RULE PATTERN PATH...: fails the check if a line of code there matches.
forbid() {
  local rule=$1 pattern=$2 lines
  shift 2
  if lines=$(git grep --untracked -nP "^(?!\s*//).*($pattern)" -- "$@" ':!*.txt' ':!src/python'); then
    printf '%s:\n%s\n\n' "$rule" "$lines" >&2
    status=1
  elif (($? != 1)); then
    exit 2
  fi
}

allowed=
for layer in "${layers[@]}"; do
  allowed+=${allowed:+|}$layer
  forbid "$layer may include only ${allowed//|/, }" \
    "#\s*include\s*(\"|<millpond/)(?!($allowed)/)" {include/millpond,src,resources}/"$layer/"
done

for folder in {include/millpond,src,resources}/*/; do
  if [[ -d $folder && ! $(basename "$folder") =~ ^($allowed)$ ]]; then
    echo "$folder is not one of the layers: ${layers[*]}" >&2
    status=1
  fi
done

# A kernel can be launched only through the runtime of the program that it was compiled into.
forbid 'Only src/driver may call CUDA' \
  '#\s*include\s*<cuda\w*\.h>|^[^"]*\b(?!cudaLaunchKernel\b)cu(da)?[A-Z]\w*(?<!_t)\(' \
  include src resources ':!src/driver'
forbid 'Public headers may not include Abseil or spdlog' '#\s*include\s*<(absl|spdlog|fmt)/' include
forbid 'Only interop may include CCCL or Thrust' '#\s*include\s*<(cuda|cub|thrust)/' \
  include src resources ':!include/millpond/interop'

exit "$status"
