#pragma once

#include "bindings/gil.hpp"

#include <memory>
#include <stdexcept>

namespace millpond::python {

/// Holds a scoped object of the library's until Python's `with` block ends.
template <class Scoped>
class scope {
 public:
  template <class... Args>
  explicit scope(Args... args)
      : open_{without_gil([&] { return std::make_shared<Scoped>(args...); })} {}
  scope(scope const&) = delete;
  scope& operator=(scope const&) = delete;
  ~scope() { close(); }

  /// Calls a function on the object, without the GIL.
  template <class Call>
  auto use(Call call) const {
    if (!open_) throw std::logic_error{"the scope has ended"};
    std::shared_ptr<Scoped> const kept = open_;
    return without_gil([&] { return call(*kept); });
  }

  void close() noexcept {
    if (std::shared_ptr<Scoped> closing = std::move(open_)) drop_without_gil(closing);
  }

  template <class... Args>
  static nb::class_<scope> bind(nb::module_& module, char const* name) {
    return nb::class_<scope>(module, name).def(nb::init<Args...>()).def("close", &scope::close);
  }

 private:
  std::shared_ptr<Scoped> open_;
};

}  // namespace millpond::python
