#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/core/layer.hpp>

namespace millpond::detail {

/// For a stack that the library makes for the program, such as the default pinned one: puts it in
/// the `tracking` layer that the environment puts around the device's stack, if there is one.
[[nodiscard]] layer_share with_environment_tracking(layer_share stack, int device);

}  // namespace millpond::detail

#endif
