# shellcheck shell=bash
# Installs what the build needs on Debian or Ubuntu. The other scripts source this, which also
# takes them to the root of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "There is no sudo. Run this as root, then try again: $*" >&2
    return 1
  fi
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Assuming that these are installed: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}"
  # One unreachable source should not stop an install that the others can serve.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}"
}

# install_wheels FOLDER REQUIREMENT...: unpacks packages from PyPI into a folder, once.
install_wheels() {
  local folder=$1
  shift
  [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
  echo "Installing $* in $folder"
  rm -rf "$folder"
  make_virtual_environment
  build/venv/bin/pip install --quiet --disable-pip-version-check --target "$folder" "$@"
  echo "$*" >"$folder/installed"
}

# install_from_conda_forge FOLDER ARGUMENT...: once for each list of arguments.
install_from_conda_forge() {
  local folder=$1
  shift
  [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
  echo "Installing $* in $folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
  echo "$*" >"$folder/installed"
}

make_virtual_environment() {
  [[ -x build/venv/bin/pip ]] && return
  install_packages python3 python3-venv ca-certificates
  python3 -m venv --clear build/venv
}

install_in_virtual_environment() {
  make_virtual_environment
  build/venv/bin/pip install --quiet --disable-pip-version-check "$@"
}

is_recent_toolkit() {
  local version
  version=$("$1/bin/nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\),.*/\1/p')
  [[ -n $version ]] && printf '12.5\n%s\n' "$version" | sort --version-sort --check=quiet
}

# Sets `toolkit` to the folder of a CUDA Toolkit. Where the machine has none, NVIDIA's wheels make
# one under build/, which needs no root and leaves the driver alone.
find_or_install_toolkit() {
  local nvcc
  nvcc=$(readlink -f "$(command -v nvcc)") || nvcc=
  for toolkit in "${CUDAToolkit_ROOT:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
    [[ -n $toolkit ]] && is_recent_toolkit "$toolkit" && return
  done
  install_wheels build/cuda 'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,nvtx]==13.0.2'
  toolkit=$PWD/build/cuda/nvidia/cu13
  # Wheels cannot hold links, and nvcc and CMake look for these two.
  ln -sfn lib "$toolkit/lib64"
  ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
}

# configure PRESET [CMAKE_OPTION...]: installs what is missing and configures build/PRESET.
configure() {
  install_packages g++ cmake ninja-build libabsl-dev libdw-dev libunwind-dev zlib1g-dev \
    libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libbenchmark-dev pkg-config python3
  local toolkit
  find_or_install_toolkit
  cmake --preset "$@" -DCUDAToolkit_ROOT="$toolkit"
}

# The same, for the presets asan, tsan and fuzz. Unlike those of GCC 12 and Clang 14, Clang 19's
# sanitizers start however widely the kernel scatters addresses. llvm-19 names their stack frames.
configure_with_sanitizers() {
  install_packages clang-19 libclang-rt-19-dev llvm-19
  configure "$@"
}

# Configures build/release with the Python package. That is built for python3 if it has what the build
# and the tests need, since it may have PyTorch, CuPy and Numba too.
configure_with_python() {
  install_packages python3 python3-dev
  local python
  if ! python=$(python3 -c 'import nanobind, numpy, pytest, sys; print(sys.executable)' 2>/dev/null); then
    install_in_virtual_environment nanobind==3.1.0 numpy pytest
    python=$PWD/build/venv/bin/python
  fi
  configure release -DPython_EXECUTABLE="$python" -DMILLPOND_REQUIRE_PYTHON=ON "$@"
}
