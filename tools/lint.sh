#!/usr/bin/env bash
# Checks the layers, the format and the lint rules of all the code. Installs the pinned tools.
# clang-tidy sees the .cpp files that build/release is configured to build, and their headers.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages git shellcheck
install_in_virtual_environment clang-format==21.1.2 clang-tidy==22.1.8 ruff==0.17.8 mypy==2.5.0 pytest
[[ -d build/release/python ]] || configure_with_python -DMILLPOND_BUILD_BENCH=ON
PATH=$PWD/build/venv/bin:$PATH

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

echo '-- layers'
tools/check_layers.sh

echo '-- clang-format'
files '*.[ch]pp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror

echo '-- shellcheck'
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources

echo '-- ruff'
files '*.py' | xargs -0 -r ruff check --no-cache
files '*.py' | xargs -0 -r ruff format --no-cache --check

echo '-- mypy'
# The types of the compiled module come from the module itself.
cmake --build --preset release --target millpond_python_stub
MYPYPATH=build/release/python mypy --cache-dir build/mypy --package millpond

echo '-- clang-tidy'
# The build also compiles nanobind's sources, which are not ours to lint.
sed -n 's/^ *"file": "\(.*\.cpp\)",\?$/\1/p' build/release/compile_commands.json | sort -u |
  grep -v /nanobind/src/ |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p build/release --extra-arg=-Wno-error
