#include "support/validate_pools.hpp"

#include "pools/engine/pool_engine.hpp"

namespace millpond::test {

void validate_pools(resource_ref stack) {
  detail::layer_share const outermost = stack.share();
  if (auto* const engine = dynamic_cast<detail::pool_engine*>(outermost.get())) engine->validate();
  for (detail::layer* const upstream : outermost->upstreams()) {
    validate_pools(resource_ref{*upstream});
  }
}

}  // namespace millpond::test
