#pragma once

#include <millpond/core/language.hpp>
#ifndef MILLPOND_BEFORE_CXX20

#include <millpond/containers/device_view.hpp>

#include <cstddef>

namespace millpond {

/// The views and viewers of a container. `Self` gives `whole()`, a mutable view of all of it.
template <class Self, class T, std::size_t Rank>
class view_owner {
 public:
  /// The second only reads.
  using view_type = device_view<T, Rank>;
  using const_view_type = device_view<T const, Rank>;

  /// All of the container, or a part. A bad range, an offset past the end included, is an
  /// `std::out_of_range`.
  [[nodiscard]] view_type view() noexcept { return all(); }
  [[nodiscard]] view_type view(shape<Rank> offset) { return all().subview(offset); }
  [[nodiscard]] view_type view(shape<Rank> offset, shape<Rank> count) {
    return all().subview(offset, count);
  }
  [[nodiscard]] const_view_type view() const noexcept { return all(); }
  [[nodiscard]] const_view_type view(shape<Rank> offset) const { return all().subview(offset); }
  [[nodiscard]] const_view_type view(shape<Rank> offset, shape<Rank> count) const {
    return all().subview(offset, count);
  }

  /// As `view()`.
  operator view_type() noexcept { return all(); }
  operator const_view_type() const noexcept { return all(); }
  /// To `cuda::std::mdspan` or `std::mdspan`, with `layout_stride`.
  template <detail::strided_mdspan<T, Rank> Mdspan>
  operator Mdspan() {
    return view();
  }
  template <detail::strided_mdspan<T const, Rank> Mdspan>
  operator Mdspan() const {
    return view();
  }

  /// What a kernel takes. A checked one prints `name` with a bad index.
  template <bool Checked = detail::compiled_checks>
  [[nodiscard]] basic_viewer<T, Rank, Checked> viewer(char const* name = nullptr) noexcept {
    return all().template viewer<Checked>(name);
  }
  template <bool Checked = detail::compiled_checks>
  [[nodiscard]] basic_viewer<T const, Rank, Checked> viewer(
      char const* name = nullptr) const noexcept {
    return cviewer<Checked>(name);
  }
  template <bool Checked = detail::compiled_checks>
  [[nodiscard]] basic_viewer<T const, Rank, Checked> cviewer(
      char const* name = nullptr) const noexcept {
    return all().template cviewer<Checked>(name);
  }

 private:
  friend Self;
  view_owner() = default;

  [[nodiscard]] view_type all() const noexcept { return static_cast<Self const&>(*this).whole(); }
};

}  // namespace millpond

#endif
