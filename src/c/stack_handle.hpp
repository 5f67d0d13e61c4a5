#pragma once

#include <millpond/core/layer.hpp>
#include <millpond/millpond.h>

struct millpond_stack {
  millpond::detail::layer_share share;
};
