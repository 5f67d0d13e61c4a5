#!/usr/bin/env bash

usage='Usage: tools/wheel.sh [FOLDER]

Builds one wheel for Python 3.12 and later on any x86-64 Linux with glibc 2.28, checks it with
auditwheel and abi3audit, and puts it in FOLDER (build/dist). It needs micromamba, with which it
installs a compiler and the libraries from conda-forge in build/wheel.'

caller=$PWD
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

if (($# > 1)) || [[ ${1:-} == -* ]]; then
  echo "$usage"
  [[ $1 == -h || $1 == --help ]] && exit
  exit 2
fi
if ! command -v micromamba >/dev/null; then
  echo 'This needs micromamba on the PATH.' >&2
  exit 1
fi

root=$PWD
destination=$(cd "$caller" && realpath -m "${1:-$root/build/dist}")
work=$root/build/wheel
environment=$work/env
tools=$environment/bin/x86_64-conda-linux-gnu

# A process must have one C++ runtime, the system's, and manylinux_2_28 promises only that of GCC 7.
# So the wheel links that one, and takes from the compiler's archive only the symbols that it lacks.
make_cxx_runtime() {
  local oldest=$work/oldest/lib/libstdc++.so.6 runtime=$work/runtime archive
  archive=$("$tools-g++" -print-file-name=libstdc++.a)
  mkdir -p "$runtime"
  "$tools-nm" --dynamic --defined-only --just-symbols --without-symbol-versions "$oldest" \
    >"$runtime/in_oldest.txt"
  # A local symbol cannot be in a section group, and without groups, unique symbols would clash.
  "$tools-nm" --quiet "$archive" | awk '$2 == "u" { print $3 }' >"$runtime/unique.txt"
  "$tools-objcopy" --remove-section=.group --weaken-symbols="$runtime/unique.txt" "$archive" \
    "$runtime/libnewer.a"
  "$tools-objcopy" --localize-symbols="$runtime/in_oldest.txt" "$runtime/libnewer.a"
  echo "INPUT(\"$oldest\" \"$runtime/libnewer.a\")" >"$runtime/libstdc++.so"
}

# add_licenses UNPACKED_WHEEL: those of what is compiled in, and of the libraries that it carries.
add_licenses() {
  local licenses package record
  licenses=$(echo "$1"/*.dist-info/licenses)
  for package in bzip2 cli11 elfutils libabseil-static liblzma libunwind nlohmann_json zstd; do
    record=$(echo "$environment/conda-meta/$package"-[0-9]*.json)
    cp -r "$(python -c 'import json, sys; print(json.load(sys.stdin)["extracted_package_dir"])' \
      <"$record")/info/licenses" "$licenses/$(basename "$record" .json)"
  done
  cp -r "$environment"/lib/python3.12/site-packages/nanobind-*.dist-info/licenses "$licenses/nanobind"
}

install_from_conda_forge "$environment" gxx_linux-64=12 sysroot_linux-64=2.28 python=3.12 pip \
  libabseil-static=20220623 elfutils=0.194 libunwind=1.8 zlib cli11=2 nlohmann_json=3
rm -f "$environment/include/iconv.h" # it would hide glibc's
install_from_conda_forge "$work/oldest" --no-deps libstdcxx-ng=7.5
find_or_install_toolkit
PATH=$environment/bin:$PATH
pip install --quiet --disable-pip-version-check --root-user-action=ignore \
  abi3audit auditwheel cmake nanobind==3.1.0 ninja patchelf scikit-build-core wheel
make_cxx_runtime

rm -rf "$work/steps"
export CXX=$tools-g++ CMAKE_PREFIX_PATH=$environment CUDAToolkit_ROOT=$toolkit
export LDFLAGS="-L$work/runtime -Wl,--exclude-libs,ALL,--gc-sections,-rpath-link,$environment/lib"
export LD_LIBRARY_PATH=$environment/lib
pip wheel --verbose --no-build-isolation --no-deps --wheel-dir "$work/steps/built" \
  -Cbuild-dir="$work/build" -Ccmake.define.MILLPOND_PRECOMPILE_HEADERS=ON .

# These hold state that a process must have only once.
"$tools-nm" --demangle --defined-only "$work"/build/{bin/millpond,lib/*.so,lib/*/run/*.so} \
  >"$work/steps/symbols"
if grep -E ' (__cxa_get_globals|__cxxabiv1::__terminate_handler|std::locale::_S_global)$' \
  "$work/steps/symbols"; then
  echo 'The wheel has a second copy of the state of the C++ runtime.' >&2
  exit 1
fi

wheel unpack --dest "$work/steps/unpacked" "$work"/steps/built/*.whl
add_licenses "$work"/steps/unpacked/*
# The compiler gives it the path of its own libraries, and auditwheel has no reason to touch it.
patchelf --remove-rpath "$work"/steps/unpacked/*/millpond/lib/millpond/run/libmillpond_preload.so
wheel pack --dest-dir "$work/steps" "$work"/steps/unpacked/*

# It copies in and renames the other libraries. libmillpond is inside already, and keeps its soname.
auditwheel repair --plat manylinux_2_28_x86_64 --only-plat \
  --wheel-dir "$work/steps/repaired" "$work"/steps/*.whl
auditwheel show "$work"/steps/repaired/*.whl
abi3audit --strict --summary "$work"/steps/repaired/*.whl

mkdir -p "$destination"
cp --verbose "$work"/steps/repaired/*.whl "$destination"
