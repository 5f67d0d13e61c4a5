#!/usr/bin/env bash
# Builds the millpond command and replays a real allocation log through several stacks: on the GPU,
# or on the simulated device if there is none. Installs what is missing.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

configure release "$@"
cmake --build --preset release --target millpond_command

build/release/bin/millpond replay bench/logs/llama_generate.csv.gz \
  --resource 'pool' \
  --resource 'pool(max=2900MiB)' \
  --resource 'pool | cuda' \
  --resource 'arena(3GiB)' \
  --resource 'statistics | limiting(3GiB) | pool' \
  --resource 'async'
