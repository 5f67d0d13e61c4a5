#!/usr/bin/env bash
# Runs the test cases of cases.hpp, and checks what the framework makes of them.
# Usage: check.sh PROGRAM OPTION_THAT_SELECTS_A_TEST_CASE

set -euo pipefail
program=$1 select=${2:-}

fail() {
  printf '%s\n\n%s\n' "$1" "$output" >&2
  exit 1
}

output=$("$program" "${select}is clean" 2>&1) || fail 'A clean test failed'
output=$("$program" "${select}leaks" 2>&1) && fail 'A leak did not fail the run'
output=$("$program" 2>&1) && fail 'The whole run did not fail'
for expected in 'test cases: +4 \| +1 passed \| +3 failed' 'leaked 100 B in 1 block' \
  'leaked 200 B in 1 block' 'ignored a free' '#0 take_block' 'cases\.hpp:19'; do
  grep -qE "$expected" <<<"$output" || fail "Nothing matches: $expected"
done
# A leak's stack is the helper and the test case.
if sed -n '/leaked [12]00 B/,/^\(---\|===\)/p' <<<"$output" | grep -q '#2 '; then
  fail "The framework's own frames are shown"
fi
