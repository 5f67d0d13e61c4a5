#!/usr/bin/env bash
# Checks the layers, the exports, the format and the lint rules. Installs the pinned tools.
# clang-tidy sees the .cpp files that build/release is configured to build, and their headers.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages git shellcheck
install_in_virtual_environment clang-format==21.1.2 clang-tidy==22.1.8 ruff==0.17.8 mypy==2.5.0 pytest
[[ -d build/release/python ]] || configure_with_python -DMILLPOND_BUILD_BENCH=ON
PATH=$PWD/build/venv/bin:$PATH

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

echo '-- layers'
tools/check_layers_test.sh
tools/check_layers.sh

echo '-- exports'
cmake --build --preset release --target millpond millpond_internal
tools/check_exports.py build/release/lib/libmillpond{,_internal}.so

echo '-- clang-format'
files '*.[ch]' '*.[ch]pp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror

echo '-- shellcheck'
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources

echo '-- doxygen'
tools/reference.sh

echo '-- ruff'
files '*.py' | xargs -0 -r ruff check --no-cache
files '*.py' | xargs -0 -r ruff format --no-cache --check

echo '-- mypy'
# The types of the compiled module come from the module itself.
cmake --build --preset release --target millpond_python_stub
MYPYPATH=build/release/python mypy --cache-dir build/mypy --package millpond
mypy --cache-dir build/mypy tools/preload/sitecustomize.py

echo '-- clang-tidy'
# It cannot read GCC's precompiled headers, and without them it sees that no include is missing.
mkdir -p build/tidy
sed -E 's/ -Winvalid-pch -include [^ ]*cmake_pch[.]hxx//' build/release/compile_commands.json \
  >build/tidy/compile_commands.json
# The build also compiles nanobind's sources, which are not ours to lint.
sed -n 's/^ *"file": "\(.*\.cpp\)",\?$/\1/p' build/tidy/compile_commands.json | sort -u |
  grep -v /nanobind/src/ |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p build/tidy --extra-arg=-Wno-error

echo '-- the allocator for PyTorch'
find_or_install_toolkit
PYTHONPATH=build/release/python "$(sed -n 's/^Python_EXECUTABLE:[A-Z]*=//p' build/release/CMakeCache.txt)" \
  tools/check_torch_versions.py --ends --toolkit "$toolkit"
newest=$(find build/torch -maxdepth 1 -name '2.*' | sort --version-sort | tail -n 1)
printf '%s\n' python/millpond/torch/shim/*.cpp tests/python/torch_programs/use_allocator.cpp |
  xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- -std=c++20 -Iinclude -isystem "$newest/include" \
    -isystem "$toolkit/include" -DMILLPOND_TORCH_MINOR="${newest##*.}"

echo '-- clang-tidy, on the resource for RMM'
install_wheels build/rmm/newest --no-compile rmm-cu13==26.10.0
clang-tidy --quiet python/millpond/rmm/resource.cpp -- -std=c++20 -Iinclude \
  -isystem build/rmm/newest/librmm/include/rapids -isystem build/rmm/newest/librmm/include \
  -isystem "$toolkit/include"
