#include "c/status.hpp"

#include "c/per_thread.hpp"

#include <millpond/core/attempt.hpp>
#include <millpond/core/errors.hpp>
#include <millpond/testing/leak_check.hpp>

namespace millpond::detail {
namespace {

struct last_error {
  std::string message;
};

thread_local constinit bool has_failed = false;

millpond_status fail(millpond_status status, char const* message) noexcept {
  has_failed = true;
  attempt([&] {
    std::string& kept = per_thread<last_error>().message;
    kept.clear();
    kept = message;
  });
  return status;
}

}  // namespace

millpond_status status_of_current_exception() noexcept {
  try {
    throw;
  } catch (std::bad_alloc const& error) {
    return fail(MILLPOND_ERROR_OUT_OF_MEMORY, error.what());
  } catch (std::invalid_argument const& error) {
    return fail(MILLPOND_ERROR_INVALID_ARGUMENT, error.what());
  } catch (bad_free const& error) {
    return fail(MILLPOND_ERROR_BAD_FREE, error.what());
  } catch (cuda_error const& error) {
    return fail(MILLPOND_ERROR_CUDA, error.what());
  } catch (testing::check_failed const& error) {
    return fail(MILLPOND_ERROR_CHECK_FAILED, error.what());
  } catch (std::exception const& error) {
    return fail(MILLPOND_ERROR_OTHER, error.what());
  } catch (...) {
    return fail(MILLPOND_ERROR_OTHER, "a callback threw something that is no std::exception");
  }
}

}  // namespace millpond::detail

char const* millpond_last_error() {
  using namespace millpond::detail;
  if (!has_failed) return "";
  char const* text = "";
  attempt([&] { text = per_thread<last_error>().message.c_str(); });
  return *text != '\0' ? text : "a call failed, and its message could not be kept";
}
