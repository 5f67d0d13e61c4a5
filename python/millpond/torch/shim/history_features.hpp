#pragma once

#include "history.hpp"
#include "native_features.hpp"

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace millpond::torch_shim {

/// The calls that set up the history. Each applies to ours and to that of PyTorch's own allocator.
class history_features : public native_features {
 public:
  using native_features::native_features;

  bool isHistoryEnabled() override { return history_.is_on(); }
#if MILLPOND_TORCH_MINOR >= 11
  void recordHistory(bool enabled, torch_api::CreateContextFn recorder, std::size_t entries,
                     torch_api::RecordContext when, bool clears,
                     std::vector<std::string> const& skipped) override {
    native().recordHistory(enabled, recorder, entries, when, clears, skipped);
    history_.configure({enabled, when, entries, skipped}, clears);
  }
#else
  void recordHistory(bool enabled, torch_api::CreateContextFn recorder, std::size_t entries,
                     torch_api::RecordContext when, bool clears) override {
    native().recordHistory(enabled, recorder, entries, when, clears);
    history_.configure({enabled, when, entries, {}}, clears);
  }
#endif
  void pushCompileContext(std::string& context) override {
    native().pushCompileContext(context);
    history::compile_contexts.push_back(std::make_shared<std::string>(context));
  }
  void popCompileContext() override {
    native().popCompileContext();
    if (!history::compile_contexts.empty()) history::compile_contexts.pop_back();
  }
#if MILLPOND_TORCH_MINOR >= 10
  void setUserMetadata(std::string const& metadata) override {
    native().setUserMetadata(metadata);
    history::user_metadata = std::make_shared<std::string>(metadata);
  }
  std::string getUserMetadata() override {
    return history::user_metadata ? *history::user_metadata : std::string{};
  }
#endif
  void choose_frames(call_stack::frames_of wanted) noexcept { history_.choose_frames(wanted); }

 protected:
  [[nodiscard]] history& calls() noexcept { return history_; }

 private:
  history history_;
};

}  // namespace millpond::torch_shim
