#include "conformance/conformance.hpp"

#include <millpond/config/make_resource.hpp>

namespace millpond::test {

subject::subject(std::string text, conformance_traits limits)
    : description{std::move(text)},
      make{[text = description] {
        return detail::make_stack(text, check_description(text), std::nullopt);
      }},
      traits{limits} {}

}  // namespace millpond::test
