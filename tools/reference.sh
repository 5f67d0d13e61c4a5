#!/usr/bin/env bash
# Writes the API reference to build/reference. Fails if a public name has no contract in its header.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages doxygen
mkdir -p build
doxygen docs/reference/Doxyfile
echo 'The API reference is at build/reference/index.html'
