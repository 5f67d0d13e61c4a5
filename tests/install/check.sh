#!/usr/bin/env bash

usage='Usage: tests/install/check.sh [WAY...]

Installs millpond outside the checkout in each way, or in all of them, and runs C and C++ programs with it.

  install   cmake --install, moved elsewhere, then find_package
  archive   CPack'\''s .tar.gz
  deb       CPack'\''s .deb
  fetch     FetchContent from a git URL, with none of the dependencies of the tests
  wheel     pip wheel, then pip install
  manylinux tools/wheel.sh, then pip install; also on glibc 2.28 with GCC 7'\''s C++ runtime
  git       pip install git+file://...
  clang     Clang, with warnings as errors, against the oldest CUDA that is supported
  oldest    GCC 11, CMake 3.22 and Abseil 20210324, as in Ubuntu 22.04; it needs micromamba

The first three take what is built in BUILD (build/release). Each of the others builds the library.
The programs run on the simulated device, unless MILLPOND_DEVICE names another.'

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"

build=${BUILD:-$PWD/build/release}
project=$PWD/tests/install/project
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export MILLPOND_DEVICE=${MILLPOND_DEVICE:-simulated} PIP_DISABLE_PIP_VERSION_CHECK=1
export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
unset PYTHONPATH

# Makes `here`/source a repository of the working tree, as a user would clone it.
copy_source() {
  mkdir "$here/source"
  git ls-files -z --cached --others --exclude-standard |
    tar --null --ignore-failed-read -T - -c | tar -x -C "$here/source"
  git -C "$here/source" init --quiet --initial-branch main
  git -C "$here/source" add --all
  git -C "$here/source" -c user.name=check -c user.email= commit --quiet --message 'Working tree'
}

# use_from_cmake CMAKE_OPTION...: builds and runs a project that knows only millpond's targets.
use_from_cmake() {
  cp -r "$project" "$here/user"
  cmake -S "$here/user" -B "$here/user/build" -DCMAKE_BUILD_TYPE=Release "$@"
  cmake --build "$here/user/build" --parallel "$(nproc)"
  (cd "$here" && user/build/app && user/build/c_app && user/build/static_app)
  if readelf --dynamic "$here/user/build/static_app" | grep libcudart; then
    echo 'A program that chose the static CUDA runtime got the shared one.' >&2
    return 1
  fi
}

use_with_pkg_config() {
  local -x PKG_CONFIG_PATH=$1/lib/pkgconfig
  # shellcheck disable=SC2046 # each flag is a word
  cc "$project/user.c" -o "$here/c_app" $(pkg-config --cflags --libs millpond) \
    -Wl,-rpath,"$(pkg-config --variable=libdir millpond)"
  "$here/c_app"
}

check_prefix_is_self_contained() {
  if ldd "$1/bin/millpond" "$1"/lib/libmillpond.so.* "$1"/lib/millpond/run/*.so |
    grep -E 'lib(absl|spdlog|fmt)' |
    grep -vF "=> $1/"; then
    echo 'The installed files need these from outside the prefix.' >&2
    return 1
  fi
}

# One call to a stub of the driver makes the preloaded library load the rest.
run_a_program() {
  mkdir -p "$here/stub"
  echo 'int cuMemFree_v2(long block) { return block != 0; }' |
    cc -shared -fPIC -xc - -o "$here/stub/libcuda.so.1"
  LD_LIBRARY_PATH=$here/stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    "$1/bin/millpond" run --leaks -- python3 -c 'import ctypes
ctypes.CDLL("libcuda.so.1").cuMemFree_v2(0)
assert "libmillpond_run.so" in open("/proc/self/maps").read()'
}

use_prefix() {
  check_prefix_is_self_contained "$1"
  use_with_pkg_config "$1"
  use_from_cmake -DCMAKE_PREFIX_PATH="$1"
  "$1/bin/millpond" replay "$here/run.csv" --resource pool
  run_a_program "$1"
}

# use_from_python REQUIREMENT [PYTHON]: the package also serves C++, as a prefix.
use_from_python() {
  "${2:-python3}" -m venv "$here/venv"
  "$here/venv/bin/pip" install --quiet pytest "$1"
  rm -rf "$here/source"
  cp "$project/user_test.py" "$here"
  (cd "$here" && PATH=$here/venv/bin:$PATH pytest user_test.py)
  use_prefix "$("$here/venv/bin/python" -c 'import millpond; print(millpond.include_dir().parent)')"
}

by_install() {
  cmake --install "$build" --prefix "$here/first"
  mv "$here/first" "$here/prefix"
  use_prefix "$here/prefix"
  mv "$here/prefix" "$here/with a space"
  run_a_program "$here/with a space"
}

by_archive() {
  cpack --config "$build/CPackConfig.cmake" -G TGZ -B "$here/package"
  tar -xzf "$here"/package/*.tar.gz -C "$here" --one-top-level=prefix --strip-components=1
  use_prefix "$here/prefix"
}

by_deb() {
  install_packages dpkg-dev file
  cpack --config "$build/CPackConfig.cmake" -G DEB -B "$here/package"
  dpkg --field "$here"/package/*.deb Depends | grep libdw
  dpkg --extract "$here"/package/*.deb "$here/root"
  use_prefix "$here/root/usr"
}

by_fetch() {
  local package absent=()
  for package in GTest benchmark Python Python3 CLI11 nlohmann_json ZLIB; do
    absent+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
  done
  copy_source
  use_from_cmake --no-warn-unused-cli -DMILLPOND_GIT_URL="file://$here/source" "${absent[@]}"
  test ! -e "$here/user/build/_deps/millpond-build/tests"
}

by_wheel() {
  copy_source
  make_virtual_environment
  build/venv/bin/pip wheel --quiet --wheel-dir "$here" "$here/source"
  use_from_python "$here"/millpond-*.whl
}

by_manylinux() {
  local built=$PWD/build/wheel tests=$PWD/tests/python
  local glibc=$built/env/x86_64-conda-linux-gnu/sysroot/lib64
  tools/wheel.sh "$here"
  use_from_python "$here"/millpond-*.whl "$built/env/bin/python"
  # Preloaded, since Python's own search path leads to a newer C++ runtime.
  LD_PRELOAD=$built/oldest/lib/libstdc++.so.6 "$glibc/ld-linux-x86-64.so.2" --inhibit-cache \
    --library-path "$glibc:$built/env/lib" "$here/venv/bin/python" -m pytest \
    -p no:cacheprovider "$tests"/{resources,layer_classes}_test.py
}

by_git() {
  copy_source
  use_from_python "git+file://$here/source"
}

by_clang() {
  install_packages clang-19
  install_wheels build/cuda12 nvidia-{cuda-runtime,cuda-nvcc,nvtx}-cu12==12.5.82 \
    nvidia-cuda-cccl-cu12==12.5.39.post1
  # The wheels have no nvcc. The library needs none, but CMake knows a toolkit by its nvcc's answer.
  local cuda=$PWD/build/cuda12/toolkit
  mkdir -p "$cuda"/{bin,lib64}
  cp -r build/cuda12/nvidia/*/include "$cuda"
  cp build/cuda12/nvidia/cuda_runtime/lib/libcudart.so.12 "$cuda/lib64"
  ln -sf libcudart.so.12 "$cuda/lib64/libcudart.so"
  printf '#!/bin/sh\necho "release 12.5, V12.5.82"\n' >"$cuda/bin/nvcc"
  chmod +x "$cuda/bin/nvcc"
  # Clang warns of a deprecated call within libstdc++ 12's own stable_sort.
  local -x CXX=clang++-19 CXXFLAGS=-Wno-deprecated-declarations CUDAToolkit_ROOT=$cuda
  cmake -S . -B "$here/build" -DCMAKE_BUILD_TYPE=Release -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
    -DMILLPOND_BUILD_TESTS=OFF -DMILLPOND_BUILD_PYTHON=OFF | tee "$here/configure.log"
  grep -q "Found CUDAToolkit: $cuda" "$here/configure.log"
  cmake --build "$here/build" --parallel "$(nproc)"
  build=$here/build by_install
}

by_oldest() {
  local oldest=$PWD/build/oldest
  install_from_conda_forge "$oldest" gxx_linux-64=11 cmake=3.22 abseil-cpp=20210324 elfutils \
    libunwind zlib cli11=2 nlohmann_json=3
  rm -f "$oldest/include/iconv.h" # it would hide glibc's
  local -x CXX=$oldest/bin/x86_64-conda-linux-gnu-g++ LDFLAGS=-Wl,-rpath-link,$oldest/lib
  "$oldest/bin/cmake" -S . -B "$here/build" -DCMAKE_PREFIX_PATH="$oldest" \
    -DMILLPOND_BUILD_TESTS=OFF -DMILLPOND_BUILD_PYTHON=OFF -DMILLPOND_PRECOMPILE_HEADERS=ON
  "$oldest/bin/cmake" --build "$here/build" --parallel "$(nproc)"
  "$here/build/bin/millpond" replay bench/logs/gnn_train.csv.gz --resource 'tracking | pool'
}

(($# > 0)) || set -- install archive deb fetch wheel manylinux git clang oldest
for way; do
  if ! declare -F "by_$way" >/dev/null; then
    echo "$usage"
    [[ $way == -h || $way == --help ]] && exit
    exit 2
  fi
done

find_or_install_toolkit
export CUDAToolkit_ROOT=$toolkit
for way; do
  echo "-- $way"
  here=$work/$way
  mkdir "$here"
  "by_$way"
done
echo "Passed: $*"
