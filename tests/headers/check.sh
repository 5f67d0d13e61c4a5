#!/usr/bin/env bash
# Usage: tests/headers/check.sh COMPILER
# Checks what GCC, Clang or nvcc says of the public headers: nothing where they are used well, and
# the cause where they are not.

set -euo pipefail
cd "$(dirname "$0")"
include=$PWD/../../include
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  cat "$work/errors"
  echo "$1" >&2
  exit 1
}

compile=("$1" -I"$include")
if [[ $1 == *nvcc ]]; then
  compile+=(-x cu -c -o "$work/object")
  # With -Wpedantic, GCC warns of the line markers in nvcc's own output.
  warnings=(-Werror all-warnings -Xcompiler '-Wall,-Wextra,-Werror')
else
  compile+=(-fsyntax-only)
  warnings=(-Wall -Wextra -Wpedantic -Wshadow -Werror)
fi

"${compile[@]}" -std=c++20 "${warnings[@]}" ordinary_use.cpp

find "$include" -name '*.hpp' -printf '#include <%P>\n' >"$work/every_header.cpp"
"${compile[@]}" -std=c++17 "$work/every_header.cpp" 2>"$work/errors" || true
if [[ $(grep -c 'error: ' "$work/errors") != 1 ]] || ! grep -q 'millpond/millpond.h>' "$work/errors"; then
  fail 'C++17 must give one error. Is each header inside #ifndef MILLPOND_BEFORE_CXX20?'
fi

[[ $1 != *nvcc ]] || exit 0 # it stops at the first of these errors
"${compile[@]}" -std=c++20 refused.cpp 2>"$work/errors" || true
for cause in 'a device owns its resource' 'a temporary of your own type' 'delete'; do
  grep -q "$cause" "$work/errors" || fail "No error of refused.cpp says '$cause'."
done
