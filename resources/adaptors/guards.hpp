#pragma once

namespace millpond::detail {

/// Does what `guard_adaptor::check` does, on every living guard.
void check_guards() noexcept;

}  // namespace millpond::detail
