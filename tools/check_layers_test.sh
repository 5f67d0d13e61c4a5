#!/usr/bin/env bash
# Plants a breach of each rule of check_layers.sh in a small tree, and sees that it is refused.

set -euo pipefail
check=$(readlink -f "$(dirname "$0")/check_layers.sh")
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cd "$tree"
git init --quiet --initial-branch=main

plant() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }

# refused FILE LINE COMPLAINT
refused() {
  local told
  plant "$1" "$2"
  if told=$("$check" . 2>&1) || [[ $told != *"$3"* ]]; then
    printf 'check_layers.sh did not say "%s" of this line in %s:\n%s\n%s\n' "$3" "$1" "$2" "$told" >&2
    exit 1
  fi
  rm "$1"
}

plant include/millpond/pools/good.hpp '#include <millpond/core/layer.hpp>'
plant resources/pools/good.cpp '#include "upstream/block_source.hpp"'
plant src/driver/good.cpp '#include <cuda.h>'
plant src/containers/good.cpp '#include <millpond/config/device_resource.hpp>'
plant python/bindings/good.cpp '#include "bindings/stream.hpp"'
"$check" .

order=(src/{core,placement,driver,ordering,diagnostics,log} resources/{upstream,pools,adaptors,config}
  src/{containers,interop} resources/testing)
for ((place = 1; place < ${#order[@]}; ++place)); do
  layer=${order[place - 1]}
  refused "$layer/bad.cpp" "#include \"${order[place]#*/}/x.hpp\"" "${layer#*/} may include only"
done

refused src/core/bad.cpp '#include <pools/engine/pool_engine.hpp>' 'core may include only'
refused src/core/bad.cpp '#include "core/../driver/driver.hpp"' 'climb'
refused include/millpond/core/bad.hpp '#  include <millpond/millpond.hpp>' 'core may include only'
refused src/containers/bad.cpp '#include "pools/pool_engine.hpp"' 'only through the public headers'
refused python/bindings/bad.cpp '#include "core/address.hpp"' 'python may include only'
refused python/bindings/bad.cpp '#include "../../src/core/address.hpp"' 'climb'
refused src/driver/bad.cpp '  MILLPOND_CUDA(cuCtxRecordEvent, 12050)(context, event);' 'whole context'
refused python/bindings/bad.cpp '  cuCtxSynchronize_v2(context);' 'whole context'
refused tools/command/bad.cpp '  cudaDeviceSynchronize();' 'whole context'
refused src/bad.cpp '' 'not one of the layers'
refused resources/pools/bad.cpp '  cuMemUnmap(page, bytes);' 'Only src/driver'
refused resources/pools/bad.cpp '#include <cuda_runtime.h>' 'Only src/driver'
refused src/placement/bad.cpp '#include <mutex>' 'no lock'
refused include/millpond/pools/bad.hpp '#include "core/address.hpp"' 'private ones'
refused include/millpond/pools/bad.hpp '#include <absl/hash/hash.h>' 'Abseil'
refused src/containers/bad.cpp '#include <thrust/copy.h>' 'Only interop'
refused src/core/bad.cpp '  return absl::HashOf(key);' 'hash_of'
